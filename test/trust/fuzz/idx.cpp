// A plain file that loads must give exactly the bytes after its header.
#include "nn/data/idx.h"

#include <sys/mman.h>
#include <zlib.h>

#include <fstream>
#include <sstream>

#include "astern/core/error.h"
#include "test/trust/fuzz/targets.h"

namespace astern::fuzz {
namespace {

using namespace std::string_literals;

const std::string& path() {
  static const std::string name = "/proc/self/fd/" + std::to_string(memfd_create("idx", 0));
  return name;
}

std::string gzipped(const std::string& bytes) {
  gzFile file = gzopen(path().c_str(), "wb");
  gzfwrite(bytes.data(), 1, bytes.size(), file);
  gzclose(file);
  return (std::ostringstream() << std::ifstream(path(), std::ios::binary).rdbuf()).str();
}

std::vector<std::string> seeds() {
  const std::string labels = "\0\0\x08\x01\0\0\0\x03xyz"s,
                    images = "\0\0\x08\x03\0\0\0\x02\0\0\0\x02\0\0\0\x03"s + "abcdefghijkl";
  return {labels, images, gzipped(labels), gzipped(images)};
}

bool loads(std::string_view bytes, IntArrayRef item_sizes) try {
  const Tensor items = data::read_idx(path(), item_sizes);
  const std::string_view elements(static_cast<const char*>(items.data_ptr()), items.numel());
  expect(items.sizes().slice(1) == item_sizes, "the items have another shape");
  expect(bytes[0] != 0 || bytes.substr(4 + 4 * items.dim()) == elements, "the elements are not the file's");
  return true;
} catch (const Error&) {
  return false;
}

bool run(std::string_view bytes) {
  std::ofstream(path(), std::ios::binary) << bytes;
  return loads(bytes, {}) || loads(bytes, {2, 3});
}

}  // namespace

const Target idx{seeds, run};

}  // namespace astern::fuzz
