// Where a GPU's machine code comes from: memory, the disk, or else NVRTC, on all threads.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cache/signature.h"
#include "core/cuda/driver.h"

namespace astern::kernels::cuda {

using namespace astern::cuda;

/// A kernel that is loaded on one GPU.
class Function {
 public:
  Function(const Gpu& gpu, const std::string& cubin);
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;
  ~Function();

  CUfunction handle() const { return handle_; }

 private:
  void unload() const;

  const Gpu& gpu_;
  CUmodule module_ = nullptr;
  CUfunction handle_ = nullptr;
};

struct Recipe {
  cache::Signature key;  // All that the source depends on.
  /// CUDA C++ that includes nothing. Its one kernel is `extern "C"`, is named `run`, and takes one struct.
  std::function<std::string()> source;
  std::function<std::string()> description;  // For the log.
};

/// Returns the kernel for each recipe, which a cache of bounded size keeps. A kernel that has to be loaded or compiled
/// is counted in `cache::stats()`, and logged on the calling thread.
std::vector<std::shared_ptr<const Function>> find_functions(const Gpu& gpu, ArrayRef<Recipe> recipes);
std::shared_ptr<const Function> find_function(const Gpu& gpu, const Recipe& recipe);

}  // namespace astern::kernels::cuda
