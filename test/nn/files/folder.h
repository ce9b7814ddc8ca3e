#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "astern/astern.h"
#include "test/support/catch.h"

namespace astern::test {

namespace fs = std::filesystem;

/// A scratch folder, and the path of a file in it that does not exist yet.
struct Folder {
  Folder() {
    REQUIRE(mkdtemp(root.data()) != nullptr);
    path = root + "/saved";
  }
  ~Folder() { fs::remove_all(root); }

  std::string root = fs::temp_directory_path() / "astern-XXXXXX";
  std::string path;
};

/// The build puts the fixtures beside the test program.
inline std::string fixture(const std::string& name) {
  return fs::read_symlink("/proc/self/exe").parent_path() / "nn/files" / (name + ".safetensors");
}

inline std::string bytes_of(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

/// In dtype, shape and every bit.
inline bool identical(const Tensor& a, const Tensor& b) {
  const auto bits = [](const Tensor& tensor) {
    const Tensor dense = tensor.detach().contiguous();
    const auto* data = static_cast<const char*>(dense.data_ptr());
    return std::string(data, data + dense.nbytes());
  };
  return a.dtype() == b.dtype() && a.sizes() == b.sizes() && bits(a) == bits(b);
}

}  // namespace astern::test
