#pragma once

#include <string>

#include "astern/astern.h"
#include "test/support/folder.h"

namespace astern::test {

/// The build puts the fixtures beside the test program.
inline std::string fixture(const std::string& name) {
  return fs::read_symlink("/proc/self/exe").parent_path() / "nn/files" / (name + ".safetensors");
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
