// Products: cuBLAS for floating dtypes, with loop nests for what it cannot do.
#include <array>
#include <atomic>

#include "core/check.h"
#include "core/cuda/low_memory.h"
#include "kernels/cuda/calls.h"
#include "kernels/cuda/matmul_plan.h"
#include "kernels/cuda/nest.h"

namespace astern::kernels::cuda {
namespace {

using enum Instruction::Kind;

// Builds a nest whose first loops are the batch.
class BatchNestBuilder {
 public:
  BatchNestBuilder(const Matmul& matmul, IntArrayRef inner_extents) : matmul_(matmul) {
    nest_.extents = for_batch(matmul.batch);
    nest_.extents.append(inner_extents);
  }

  int16_t load(const Dims& batch_strides, IntArrayRef inner_strides) {
    Dims strides = for_batch(batch_strides);
    strides.append(inner_strides);
    return nest_.add({.kind = kLoad, .dtype = matmul_.dtype, .access = nest_.add_access(strides)});
  }
  int16_t load_scalar(Dtype dtype) {
    const int16_t value = nest_.add({.kind = kLoad, .dtype = dtype, .access = nest_.add_access(Dims(rank()))});
    return dtype == matmul_.dtype ? value : map(Op::kCopy, value);
  }
  int16_t map(Op op, int16_t a, int16_t b = -1) {
    return nest_.add({.dtype = matmul_.dtype, .op = op, .args = {a, b, -1}});
  }
  int16_t sum_over_last_loop(int16_t value) {
    nest_.reduced = DimSet{1} << (rank() - 1);
    return nest_.add({.kind = kReduce, .dtype = matmul_.dtype, .args = {value, -1, -1}});
  }
  LoopNest store(int16_t value, const Dims& batch_strides, IntArrayRef inner_strides) {
    Dims strides = for_batch(batch_strides);
    strides.append(inner_strides);
    nest_.add({.kind = kStore, .dtype = matmul_.dtype, .access = nest_.add_access(strides), .args = {value, -1, -1}});
    return nest_;
  }

 private:
  size_t rank() const { return nest_.extents.size(); }

  // Returns the entries of `list` for the batch's dimensions. Those of size 1 are left out, which makes room for
  // another loop.
  Dims for_batch(const Dims& list) const {
    Dims kept;
    for (size_t d = 0; d < matmul_.batch.size(); ++d) {
      if (matmul_.batch[d] != 1) kept.push_back(list[d]);
    }
    return kept;
  }

  const Matmul& matmul_;
  LoopNest nest_;
};

Layout result_of(const Matmul& matmul) {
  Dims sizes = matmul.batch;
  sizes.append({matmul.m, matmul.n});
  return Layout::contiguous(sizes);
}

LoopNest whole_product(const Matmul& matmul) {
  const Dims &a = matmul.a_strides, &b = matmul.b_strides;
  BatchNestBuilder builder(matmul, {matmul.m, matmul.n, matmul.k});
  const int16_t left = builder.load(a, {a.end()[-2], 0, a.back()});
  const int16_t right = builder.load(b, {0, b.back(), b.end()[-2]});
  const int16_t sum = builder.sum_over_last_loop(builder.map(Op::kMul, left, right));
  return builder.store(sum, result_of(matmul).strides, {matmul.n, 1, 0});
}

// The nest that scales a product and adds the addend. Its buffers are the product, the addend, the scale if there is
// one, and c.
LoopNest epilogue(const Matmul& matmul) {
  const Dims strides = result_of(matmul).strides;
  BatchNestBuilder builder(matmul, {matmul.m, matmul.n});
  int16_t product = builder.load(strides, {matmul.n, 1});
  const int16_t addend = builder.load(matmul.addend_strides, {matmul.addend_strides.end()[-2], 1});
  if (matmul.scale_dtype) product = builder.map(Op::kMul, product, builder.load_scalar(*matmul.scale_dtype));
  return builder.store(builder.map(Op::kAdd, product, addend), strides, {matmul.n, 1});
}

class BlasKernel final : public GpuKernel {
 public:
  BlasKernel(const Gpu& gpu, const Matmul& matmul) : GpuKernel(gpu), scale_dtype_(matmul.scale_dtype) {
    start_blas(gpu);
    const MatmulPlan plan = plan_matmul(matmul);
    gemm_ = plan.gemm;
    for (size_t i = 0; i < 2; ++i) {
      if (plan.copies[i]) copies_[i] = {make_kernel(gpu, plan.copies[i]->nest), plan.copies[i]->size};
    }
    if (matmul.has_addend()) epilogue_ = make_kernel(gpu, epilogue(matmul));
  }

  void enqueue(Queue& queue, ArrayRef<Buffer> buffers) const override {
    ASTERN_ASSERT(buffers.size() == size_t{3} + (epilogue_ != nullptr) + scale_dtype_.has_value());
    const Blas blas(queue);
    const void* a = operand(queue, 0, buffers[0]);
    const void* b = operand(queue, 1, buffers[1]);
    const Buffer& c = buffers.back();
    if (epilogue_ == nullptr) return blas.multiply(gemm_, 1, a, b, 0, c.data);

    const bool accumulates = buffers[2].data == c.data;
    if (const std::optional<double> alpha = alpha_for(buffers); accumulates && alpha) {
      if (!has_accumulated_.exchange(true)) astern::cuda::empty_cache_if_low(queue.gpu());
      return blas.multiply(gemm_, *alpha, a, b, 1, c.data);
    }
    // One pass after the product costs no more than copying the addend to c before it.
    const Buffer product = accumulates ? scratch(queue, gemm_.count * gemm_.m * gemm_.n) : c;
    blas.multiply(gemm_, 1, a, b, 0, product.data);
    SmallVector<Buffer, 4> accesses{product};
    accesses.append(buffers.slice(2));
    epilogue_->enqueue(queue, accesses);
  }

 private:
  struct Copier {
    std::unique_ptr<const GpuKernel> kernel;  // Null if the operand needs no copy.
    int64_t size = 0;
  };

  Buffer scratch(Queue& queue, int64_t size) const {
    return {queue.scratch(size * static_cast<int64_t>(elementSize(gemm_.dtype))), size};
  }

  const void* operand(Queue& queue, size_t which, const Buffer& given) const {
    const Copier& copier = copies_[which];
    if (copier.kernel == nullptr) return given.data;
    const Buffer copy = scratch(queue, copier.size);
    copier.kernel->enqueue(queue, {given, copy});
    return copy.data;
  }

  // Returns the scale as cuBLAS's alpha. Returns nothing if the scale is 0, or is on the GPU and so might be 0, since
  // cuBLAS would then skip the product and lose its NaNs.
  std::optional<double> alpha_for(ArrayRef<Buffer> buffers) const {
    if (!scale_dtype_) return 1;
    const Buffer& scale = buffers[3];
    if (!scale.is_on_host) return std::nullopt;
    double alpha =
        *scale_dtype_ == kFloat32 ? *static_cast<const float*>(scale.data) : *static_cast<const double*>(scale.data);
    if (gemm_.dtype == kFloat32) alpha = static_cast<float>(alpha);
    return alpha == 0 ? std::nullopt : std::optional(alpha);
  }

  Gemm gemm_{};
  std::optional<Dtype> scale_dtype_;
  std::array<Copier, 2> copies_;
  std::unique_ptr<const GpuKernel> epilogue_;  // Null if there is no addend.
  mutable std::atomic<bool> has_accumulated_ = false;
};

}  // namespace

std::unique_ptr<const GpuKernel> make_kernel(const Gpu& gpu, const Matmul& matmul) {
  ASTERN_ASSERT(matmul.dtype != kBool);
  ASTERN_ASSERT(matmul.a_strides.size() == matmul.batch.size() + 2);
  ASTERN_ASSERT(matmul.b_strides.size() == matmul.batch.size() + 2);
  if (checked_numel(matmul.batch, "matmul") == 0 || matmul.m == 0 || matmul.n == 0) {
    return std::make_unique<NoOpKernel>(gpu);
  }
  ASTERN_ASSERT(!is_narrow(matmul.dtype) || (matmul.k > 0 && !matmul.has_addend()));
  if (isFloatingType(matmul.dtype) && matmul.k > 0) return std::make_unique<BlasKernel>(gpu, matmul);
  ASTERN_ASSERT(!matmul.has_addend());
  return make_kernel(gpu, whole_product(matmul));
}

}  // namespace astern::kernels::cuda
