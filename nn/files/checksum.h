// The checksums that a file's metadata holds. docs/files.md defines them.
//
// The checksums cover what the file means and not how it is laid out, so they still hold after another program has
// written the same tensors and metadata in an order of its own.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "nn/files/header.h"

struct XXH3_state_s;

namespace astern::files {

/// The checksum of bytes that come in pieces.
class Checksum {
 public:
  Checksum();

  void add(std::string_view bytes);
  /// Always 16 hexadecimal digits.
  std::string text() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

/// Returns the header as it is stored, with the items' checksums and the header's own checksum added to its metadata.
Header with_checksums(Header header);

/// Undoes `with_checksums`: moves any checksums from the metadata to the items. If the header does not match its
/// checksum, throws an error that states only the cause, so that the caller can add the file's name.
void take_checksums(Header& header);

/// The reason to give for refusing a file whose `part` does not match its checksum, with the remedy.
std::string describe_damage(std::string_view part);

}  // namespace astern::files
