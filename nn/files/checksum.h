// The checksums that a file's metadata holds. docs/files.md defines them.
//
// They cover what the file means and not how it is laid out, so they still hold after another program has written the
// same tensors and metadata in an order of its own.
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

/// The header as it is stored: its metadata has gained its items' checksums, and its own.
Header with_checksums(Header header);

/// The reverse: moves any checksums from the metadata to the items. Throws just the cause if the header does not match.
void take_checksums(Header& header);

/// Why a file is refused whose `part` does not match its checksum, and what to do about it.
std::string describe_damage(std::string_view part);

}  // namespace astern::files
