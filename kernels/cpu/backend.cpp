#include "kernels/cpu/backend.h"

#include <algorithm>

#include "kernels/cpu/launch.h"
#include "kernels/cpu/matmul.h"

namespace astern::kernels {
namespace cpu {
namespace {

// The reference back end takes what these refuse: work from destructors at exit, and nests with no points, which at
// most store a reduction's identity.
bool is_native(const LoopNest& nest) { return can_generate() && std::ranges::count(nest.extents, 0) == 0; }

void run_matmul(const Matmul& matmul, ArrayRef<Buffer> buffers, Target target) {
  can_generate() ? multiply(matmul, buffers, target) : reference_backend().run(matmul, buffers);
}

class NestKernel final : public Kernel {
 public:
  NestKernel(const LoopNest& nest, Target target)
      : arrangement_(arrange(nest)), code_(find_code(nest, arrangement_.structure, target)) {}

  void run(ArrayRef<Buffer> buffers) const override { launch(*code_, arrangement_, buffers); }

 private:
  Arrangement arrangement_;
  std::shared_ptr<const NestCode> code_;
};

class MatmulKernel final : public Kernel {
 public:
  MatmulKernel(Matmul matmul, Target target) : matmul_(std::move(matmul)), target_(target) {}

  void run(ArrayRef<Buffer> buffers) const override { run_matmul(matmul_, buffers, target_); }

 private:
  Matmul matmul_;
  Target target_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(Target target) : target_(target) {}

  std::unique_ptr<const Kernel> prepare(const LoopNest& nest) override {
    return is_native(nest) ? std::make_unique<NestKernel>(nest, target_) : reference_backend().prepare(nest);
  }

  std::unique_ptr<const Kernel> prepare(const Matmul& matmul) override {
    return std::make_unique<MatmulKernel>(matmul, target_);
  }

  void run(const LoopNest& nest, ArrayRef<Buffer> buffers) override {
    if (is_native(nest)) {
      const Arrangement arrangement = arrange(nest);
      const NestCode* code = borrow_code(nest, arrangement.structure, target_);
      if (code) return launch(*code, arrangement, buffers);
    }
    Backend::run(nest, buffers);
  }

  void run(const Matmul& matmul, ArrayRef<Buffer> buffers) override { run_matmul(matmul, buffers, target_); }

 private:
  Target target_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Target target) { return std::make_unique<CpuBackend>(target); }

}  // namespace cpu

Backend& cpu_backend() {
  static Backend& instance = *cpu::make_backend(cpu::Target::host()).release();
  return instance;
}

}  // namespace astern::kernels
