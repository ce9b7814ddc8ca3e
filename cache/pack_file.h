// The file of a kernel pack: a header, and then a list of texts.
//
// The header has a signature, the length of the list in bytes, and its checksum. Each text follows its own length. All
// numbers have 64 bits, with the low byte first. The checksum is the XXH3 of each text in turn, seeded with that of the
// text before. Bytes beyond the list are from a write that was cut off, and are ignored.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "astern/core/array_ref.h"
#include "core/descriptor.h"

namespace astern::cache {

// These throw a `std::runtime_error` that holds just the cause.

std::vector<std::string> read_pack_file(const std::string& path);

/// Keeps a file that is whole after each addition, so a program that records may end in any way.
class PackWriter {
 public:
  /// Replaces an earlier pack whose writer has ended, but no other file. The new one is read-only.
  explicit PackWriter(const std::string& path);

  /// One thread at a time may add texts, in this process and in each of its forks.
  void add(ArrayRef<std::string_view> texts) const;

 private:
  Descriptor file_;
};

}  // namespace astern::cache
