#include "kernels/cpu/backend.h"

#include <algorithm>

#include "kernels/cpu/convolution.h"
#include "kernels/cpu/launch.h"
#include "kernels/cpu/lines.h"
#include "kernels/cpu/matmul.h"

namespace astern::kernels {
namespace cpu {
namespace {

// The reference back end takes what these refuse: work from destructors at exit, and nests with no points, which at
// most store a reduction's identity.
bool is_native(const LoopNest& nest) { return can_generate() && std::ranges::count(nest.extents, 0) == 0; }

void run_natively(const Matmul& matmul, ArrayRef<Buffer> buffers, Target target) { multiply(matmul, buffers, target); }
void run_natively(const Convolution& work, ArrayRef<Buffer> buffers, Target target) { convolve(work, buffers, target); }
void run_natively(const Sort& sort, ArrayRef<Buffer> buffers, Target /*target*/) { sort_lines(sort, buffers); }
void run_natively(const Scan& scan, ArrayRef<Buffer> buffers, Target /*target*/) { scan_lines(scan, buffers); }

void run_call(const LibraryCall& call, ArrayRef<Buffer> buffers, Target target) {
  if (!can_generate()) return reference_backend().run(call, buffers);
  std::visit([&](const auto& work) { run_natively(work, buffers, target); }, call);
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

class CallKernel final : public Kernel {
 public:
  CallKernel(LibraryCall call, Target target) : call_(std::move(call)), target_(target) {}

  void run(ArrayRef<Buffer> buffers) const override { run_call(call_, buffers, target_); }

 private:
  LibraryCall call_;
  Target target_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(Target target) : target_(target) {}

  std::unique_ptr<const Kernel> prepare(const LoopNest& nest) override {
    return is_native(nest) ? std::make_unique<NestKernel>(nest, target_) : reference_backend().prepare(nest);
  }

  std::unique_ptr<const Kernel> prepare(const LibraryCall& call) override {
    return std::make_unique<CallKernel>(call, target_);
  }

  void run(const LoopNest& nest, ArrayRef<Buffer> buffers) override {
    if (is_native(nest)) {
      const Arrangement arrangement = arrange(nest);
      const NestCode* code = borrow_code(nest, arrangement.structure, target_);
      if (code) return launch(*code, arrangement, buffers);
    }
    Backend::run(nest, buffers);
  }

  void run(const LibraryCall& call, ArrayRef<Buffer> buffers) override { run_call(call, buffers, target_); }

  void run_each(LoopNest nest, IntArrayRef lengths, ArrayRef<Buffer> table) override {
    if (!is_native(nest)) return Backend::run_each(std::move(nest), lengths, table);
    const Arrangement arrangement = arrange(nest);
    launch_each(*find_code(nest, arrangement.structure, target_), arrangement, lengths, table);
  }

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
