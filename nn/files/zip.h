// The zip archives in which PyTorch and LibTorch keep a pickle and its tensors. All their files are in one folder.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

struct zip;

namespace astern::files {

inline constexpr std::string_view kZipSignature = "PK\3\4";

/// Its functions throw an `Error` that holds just the cause.
class ZipReader {
 public:
  /// The bytes are borrowed. Throws if the files would expand beyond the limit in core/limits.h.
  explicit ZipReader(std::string_view bytes);

  /// Names count from within the folder.
  std::optional<int64_t> size_of(const std::string& name) const;
  /// Reads a file that has that size, and verifies its checksum.
  void read(const std::string& name, void* target, int64_t size) const;
  std::string read(const std::string& name) const;

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::string folder_;
};

/// An archive of these names and contents, uncompressed.
std::vector<char> make_zip(const std::vector<std::pair<std::string, std::string_view>>& files);

}  // namespace astern::files
