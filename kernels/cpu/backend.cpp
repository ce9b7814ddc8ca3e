#include "kernels/cpu/backend.h"

#include <algorithm>
#include <deque>

#include "kernels/cpu/attention/attention.h"
#include "kernels/cpu/convolution/convolution.h"
#include "kernels/cpu/launch.h"
#include "kernels/cpu/library_code.h"
#include "kernels/cpu/lines.h"
#include "kernels/cpu/matmul.h"
#include "kernels/cpu/matrix_routines.h"
#include "kernels/cpu/pack.h"
#include "kernels/cpu/stopgap.h"
#include "kernels/policy.h"

namespace astern::kernels {
namespace cpu {
namespace {

// The reference back end runs a nest with no points, which at most stores a reduction's identity.
bool is_native(const LoopNest& nest) { return std::ranges::count(nest.extents, 0) == 0; }

void run_natively(const Matmul& matmul, ArrayRef<Buffer> buffers, Target target) {
  if (has_deadline && should_interpret(matmul, target)) return reference_backend().run(LibraryCall(matmul), buffers);
  multiply(matmul, matmul.dtype, buffers, target);
}
void run_natively(const Convolution& work, ArrayRef<Buffer> buffers, Target target) { convolve(work, buffers, target); }
void run_natively(const Attention& work, ArrayRef<Buffer> buffers, Target target) { attend(work, buffers, target); }
void run_natively(const MatrixCall& call, ArrayRef<Buffer> buffers, Target target) {
  run_matrix_routine(call, buffers, target);
}
void run_natively(const Sort& sort, ArrayRef<Buffer> buffers, Target /*target*/) { sort_lines(sort, buffers); }
void run_natively(const Scan& scan, ArrayRef<Buffer> buffers, Target /*target*/) { scan_lines(scan, buffers); }

void run_call(const LibraryCall& call, ArrayRef<Buffer> buffers, Target target) {
  for (const Target level : recorded_targets()) obtain_code_for(call, level);
  std::visit([&](const auto& work) { run_natively(work, buffers, target); }, call);
}

class NestKernel final : public Kernel {
 public:
  NestKernel(Arrangement arrangement, std::shared_ptr<const NestCode> code)
      : arrangement_(std::move(arrangement)), code_(std::move(code)) {}

  void run(ArrayRef<Buffer> buffers) const override { launch(*code_, arrangement_, buffers); }

 private:
  Arrangement arrangement_;
  std::shared_ptr<const NestCode> code_;
};

// A kernel that finds its code as an eager op does, on each run.
class LateKernel final : public Kernel {
 public:
  LateKernel(Backend& backend, LoopNest nest) : backend_(backend), nest_(std::move(nest)) {}

  void run(ArrayRef<Buffer> buffers) const override { backend_.run(nest_, buffers); }

 private:
  Backend& backend_;
  LoopNest nest_;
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
    if (!is_native(nest)) return reference_backend().prepare(nest);
    const Arrangement arrangement = arrange(nest);
    return std::make_unique<NestKernel>(arrangement, find_code(nest, arrangement.structure, target_));
  }

  std::unique_ptr<const Kernel> prepare(const LibraryCall& call) override {
    if (is_strict && (has_loaded_pack() || must_recheck_code())) obtain_code_for(call, target_);
    return std::make_unique<CallKernel>(call, target_);
  }

  void run(const LoopNest& nest, ArrayRef<Buffer> buffers) override {
    if (!is_native(nest)) return Backend::run(nest, buffers);
    const Arrangement arrangement = arrange(nest);
    if (has_deadline && should_interpret(nest, arrangement.structure, target_))
      return reference_backend().run(nest, buffers);
    launch(borrow_code(nest, arrangement.structure, target_), arrangement, buffers);
  }

  void run(const LibraryCall& call, ArrayRef<Buffer> buffers) override { run_call(call, buffers, target_); }

  void run_each(LoopNest nest, IntArrayRef lengths, ArrayRef<Buffer> table) override {
    nest.extents[0] = 2;  // A loop of one point would lose its strides.
    if (!is_native(nest)) return Backend::run_each(nest, lengths, table);
    const Arrangement arrangement = arrange(nest);
    if (has_deadline && !has_code_at_hand(nest, arrangement.structure, target_))
      return Backend::run_each(nest, lengths, table);
    launch_each(*find_code(nest, arrangement.structure, target_), arrangement, lengths, table);
  }

  std::vector<std::unique_ptr<const Kernel>> prepare_all(ArrayRef<const Work*> works) override {
    std::vector<std::unique_ptr<const Kernel>> kernels;
    std::deque<Arrangement> arrangements;
    std::vector<CodeRequest> requests;
    for (const Work* work : works) {
      if (const auto* nest = std::get_if<LoopNest>(work); nest != nullptr && is_native(*nest)) {
        requests.push_back({nest, &arrangements.emplace_back(arrange(*nest)).structure});
        kernels.emplace_back();
      } else {
        kernels.push_back(std::visit([&](const auto& one) { return prepare(one); }, *work));
      }
    }
    std::vector<std::shared_ptr<const NestCode>> codes =
        share_code(requests, target_, has_deadline ? IfMissing::kGiveNull : IfMissing::kCompile);
    for (size_t next = 0; std::unique_ptr<const Kernel> & kernel : kernels) {
      if (kernel) continue;
      if (codes[next]) {
        kernel = std::make_unique<NestKernel>(std::move(arrangements[next]), std::move(codes[next]));
      } else {
        kernel = std::make_unique<LateKernel>(*this, *requests[next].nest);
      }
      ++next;
    }
    return kernels;
  }

 private:
  Target target_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Target target) { return std::make_unique<CpuBackend>(target); }

}  // namespace cpu

Backend& cpu_backend() {
  static Backend& instance = *cpu::make_backend(cpu::settle_target()).release();
  return instance;
}

}  // namespace astern::kernels
