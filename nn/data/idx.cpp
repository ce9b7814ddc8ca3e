#include "nn/data/idx.h"

#include <zlib.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "core/check.h"
#include "core/layout.h"
#include "dispatch/prim.h"
#include "engine/access.h"

namespace astern::data {
namespace {

constexpr int64_t kBytesMagic = 0x800;      // The number of dimensions is added to this.
constexpr int64_t kMostCompression = 1032;  // Deflate's highest possible compression ratio.

// A plain or gzipped file.
class IdxFile {
 public:
  explicit IdxFile(std::string path) : path_(std::move(path)) {
    std::error_code error;
    bytes_ = static_cast<int64_t>(std::filesystem::file_size(path_, error));
    if (error) refuse(error.message());
    file_ = gzopen(path_.c_str(), "rbe");
    if (file_ == nullptr) refuse(std::generic_category().message(errno));
  }
  IdxFile(const IdxFile&) = delete;
  IdxFile& operator=(const IdxFile&) = delete;
  ~IdxFile() { gzclose(file_); }

  [[noreturn]] void refuse(std::string_view cause) const { fail("cannot read {}: {}", path_, cause); }

  int64_t most_content() const { return gzdirect(file_) != 0 ? bytes_ : bytes_ * kMostCompression; }

  // Gives fewer bytes than `count` only at the end.
  int64_t read(void* target, int64_t count) {
    const auto got = static_cast<int64_t>(gzfread(target, 1, count, file_));
    int status = Z_OK;
    gzerror(file_, &status);
    if (status == Z_BUF_ERROR) refuse("the file is cut off inside its gzip stream");
    if (status == Z_ERRNO) refuse(std::generic_category().message(errno));
    if (status != Z_OK) refuse("its gzip stream is corrupt");
    return got;
  }

  int64_t read_header_word() {
    std::array<uint8_t, 4> bytes{};
    if (read(bytes.data(), bytes.size()) < std::ssize(bytes)) refuse("the file is cut off inside its header");
    int64_t word = 0;
    for (const uint8_t byte : bytes) word = word << 8 | byte;
    return word;
  }

 private:
  std::string path_;
  int64_t bytes_ = 0;
  gzFile file_ = nullptr;
};

Dims read_shape(IdxFile& input, IntArrayRef item_sizes) {
  Dims sizes(item_sizes.size() + 1);
  const int64_t magic = input.read_header_word(), expected = kBytesMagic + std::ssize(sizes);
  if (magic != expected) {
    input.refuse(fmt::format("it is not an IDX file of bytes in {} dimensions: it starts with {:#010x}, not {:#010x}",
                             sizes.size(), magic, expected));
  }
  for (int64_t& size : sizes) size = input.read_header_word();
  const IntArrayRef found = IntArrayRef(sizes).slice(1);
  if (found != item_sizes) input.refuse(fmt::format("its items are {}, not {}", found, item_sizes));
  if (sizes[0] == 0) input.refuse("it holds no items");
  return sizes;
}

}  // namespace

Tensor read_idx(const std::string& path, IntArrayRef item_sizes) {
  IdxFile input(path);
  const Dims sizes = read_shape(input, item_sizes);
  const int64_t bytes = checked_numel(sizes, path);
  const auto cut_off = fmt::format("the file is cut off: it is too short for the shape {} in its header", sizes);
  if (bytes > input.most_content()) input.refuse(cut_off);

  Tensor items = empty(sizes, kUInt8);
  if (input.read(prim::write_data(engine::array_of(items), "a file"), bytes) < bytes) input.refuse(cut_off);
  // Reading on to the end also makes zlib check the stream's checksum.
  if (char more = 0; input.read(&more, 1) > 0) {
    input.refuse(fmt::format("it is too long for the shape {} in its header", sizes));
  }
  return items;
}

}  // namespace astern::data
