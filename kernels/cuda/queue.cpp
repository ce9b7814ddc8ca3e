#include "kernels/cuda/queue.h"

#include <algorithm>

#include "core/cuda/low_memory.h"
#include "core/gpu.h"
#include "kernels/fault.h"
#include "kernels/profiling.h"

namespace astern::kernels::cuda {

void Queue::launch(const std::shared_ptr<const Function>& function, Grid blocks, Grid threads, const void* arguments) {
  if (stream_ != kStream) captured_.push_back(function);
  void* parameters[] = {const_cast<void*>(arguments)};
  astern::cuda::retry_with_empty_cache([&] {
    ASTERN_CALL(driver(), cuLaunchKernel, function->handle(), blocks.x, blocks.y, blocks.z, threads.x, threads.y,
                threads.z, 0, stream_, parameters, nullptr);
  });
}

memory::Block Queue::allocate(int64_t bytes) const {
  return stream_ == kStream ? memory::Block(bytes, gpu_.device) : memory::Block::fresh(bytes, gpu_.device);
}

void* Queue::scratch(int64_t bytes) {
  if (bytes == 0) return nullptr;
  const auto fits = [&](const memory::Block& block) { return block.bytes() >= bytes; };
  auto found = std::find_if(scratch_.begin() + static_cast<ptrdiff_t>(num_lent_), scratch_.end(), fits);
  if (found == scratch_.end()) found = scratch_.insert(found, allocate(bytes));
  std::swap(*found, scratch_[num_lent_]);
  return scratch_[num_lent_++].data();
}

Fault* Queue::fault() {
  if (fault_.data() == nullptr) {
    fault_ = allocate(sizeof(Fault));
    ASTERN_CALL(driver(), cuMemsetD8Async, address_of(fault_.data()), 0, sizeof(Fault), stream_);
  }
  return static_cast<Fault*>(fault_.data());
}

void Queue::check_fault() const {
  if (fault_.data() == nullptr) return;
  Fault fault{};
  gpu::copy(kCPU, &fault, gpu_.device, fault_.data(), sizeof fault);
  if (fault.op != 0) throw_fault(static_cast<Op>(fault.op), fault.first, fault.second);
}

void GpuKernel::run(ArrayRef<Buffer> buffers) const {
  const OnGpu on(gpu_);
  Queue queue(gpu_);
  enqueue(queue, buffers);
  queue.check_fault();
  if (is_profiling()) gpu::synchronize(gpu_.device);
}

}  // namespace astern::kernels::cuda
