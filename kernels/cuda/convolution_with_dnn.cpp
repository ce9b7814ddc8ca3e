// Remembers cuDNN's choice for each problem, and copies the arrays that it cannot take where they are.
#include "cache/lru.h"
#include "core/check.h"
#include "core/gpu.h"
#include "kernels/cuda/convolution.h"
#include "kernels/cuda/copy_nest.h"
#include "kernels/cuda/dnn.h"
#include "kernels/cuda/nest.h"

namespace astern::kernels::cuda {
namespace {

constexpr int64_t kMostProblems = 4096;

using Algorithms = std::vector<dnn::Algorithm>;

std::shared_ptr<const Algorithms> algorithms_for(const Gpu& gpu, const Convolution& work) {
  static cache::Lru& known = *new cache::Lru(kMostProblems);
  static constexpr cache::Field kProblem{"convolution"};
  cache::Signature key;
  key.add(kProblem,
          {gpu.device.index(), static_cast<int64_t>(work.dtype), work.result, gpu::tf32_in_convolutions.load()});
  for (const Layout& layout : work.layouts) key.extend(layout.sizes);
  for (const Dims* list : {&work.geometry.stride, &work.geometry.padding, &work.geometry.dilation}) key.extend(*list);
  cache::Lru::Item item = known.find(key);
  if (item == nullptr) item = known.insert(key, std::make_shared<const Algorithms>(dnn::find_algorithms(gpu, work)));
  return std::static_pointer_cast<const Algorithms>(item);
}

bool is_aligned(const Buffer& buffer) { return reinterpret_cast<uintptr_t>(buffer.data) % dnn::kAlignment == 0; }

class DnnKernel final : public GpuKernel {
 public:
  DnnKernel(const Gpu& gpu, const Convolution& work, std::shared_ptr<const Algorithms> algorithms)
      : GpuKernel(gpu), work_(work), algorithms_(std::move(algorithms)) {
    dnn::start(gpu);
    for (const conv::Role role : conv::operands_of(work.result)) {
      if (!work.layouts[role].is_contiguous()) gatherers_[role] = make_copier(gpu, role);
    }
  }

  // The kernels that this makes on demand, for misaligned buffers or when cuDNN refuses, are seldom needed, and not
  // worth compiling beforehand.
  void enqueue(Queue& queue, ArrayRef<Buffer> buffers) const override {
    ASTERN_ASSERT(buffers.size() == 3);
    const auto [first, second] = conv::operands_of(work_.result);
    const Buffer result = is_aligned(buffers[2]) ? buffers[2] : scratch(queue, work_.result);
    std::array<void*, 3> data{};
    data[first] = operand(queue, first, buffers[0]);
    data[second] = operand(queue, second, buffers[1]);
    data[work_.result] = result.data;
    for (const dnn::Algorithm& algorithm : *algorithms_) {
      if (!dnn::convolve(queue, work_, algorithm, data)) continue;
      if (result.data != buffers[2].data) make_copier(queue.gpu(), work_.result)->enqueue(queue, {result, buffers[2]});
      return;
    }
    make_plain_kernel(queue.gpu(), work_)->enqueue(queue, buffers);
  }

 private:
  std::unique_ptr<const GpuKernel> make_copier(const Gpu& gpu, conv::Role role) const {
    const Layout& from = work_.layouts[role];
    return make_kernel(gpu, copy_nest(work_.dtype, from.sizes, from.strides, Layout::contiguous(from.sizes).strides));
  }

  Buffer scratch(Queue& queue, conv::Role role) const {
    const int64_t size = work_.layouts[role].numel();
    return {queue.scratch(size * static_cast<int64_t>(elementSize(work_.dtype))), size};
  }

  void* operand(Queue& queue, conv::Role role, const Buffer& given) const {
    if (gatherers_[role] == nullptr && is_aligned(given)) return given.data;
    const Buffer copy = scratch(queue, role);
    if (gatherers_[role] != nullptr) {
      gatherers_[role]->enqueue(queue, {given, copy});
    } else {
      make_copier(queue.gpu(), role)->enqueue(queue, {given, copy});
    }
    return copy.data;
  }

  Convolution work_;
  std::shared_ptr<const Algorithms> algorithms_;
  // For each role, the kernel that makes a contiguous copy of that operand. Null if it needs none.
  std::array<std::unique_ptr<const GpuKernel>, 3> gatherers_;
};

}  // namespace

std::unique_ptr<const GpuKernel> make_dnn_kernel(const Gpu& gpu, const Convolution& work) {
  std::shared_ptr<const Algorithms> algorithms = algorithms_for(gpu, work);
  if (algorithms->empty()) return nullptr;
  return std::make_unique<DnnKernel>(gpu, work, std::move(algorithms));
}

}  // namespace astern::kernels::cuda
