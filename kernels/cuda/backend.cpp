#include "kernels/backend.h"

#include <limits>

#include "core/check.h"
#include "kernels/cuda/calls.h"
#include "kernels/cuda/graph.h"
#include "kernels/cuda/nest.h"

namespace astern::kernels {
namespace cuda {
namespace {

class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(Device device) : device_(device) {}

  std::unique_ptr<const Kernel> prepare(const LoopNest& nest) override { return make_kernel(gpu(), nest); }

  std::unique_ptr<const Kernel> prepare(const LibraryCall& call) override {
    return std::visit([&](const auto& work) { return make_kernel(gpu(), work); }, call);
  }

  std::vector<std::unique_ptr<const Kernel>> prepare_all(ArrayRef<const Work*> works) override {
    std::vector<const LoopNest*> nests;
    for (const Work* work : works) {
      if (const auto* nest = std::get_if<LoopNest>(work)) nests.push_back(nest);
    }
    std::vector<std::unique_ptr<const GpuKernel>> generated = make_kernels(gpu(), nests);
    std::vector<std::unique_ptr<const Kernel>> kernels;
    kernels.reserve(works.size());
    for (size_t next = 0; const Work* work : works) {
      const auto* call = std::get_if<LibraryCall>(work);
      kernels.push_back(call != nullptr ? prepare(*call) : std::move(generated[next++]));
    }
    return kernels;
  }

  void run_each(LoopNest nest, IntArrayRef lengths, ArrayRef<Buffer> table) override {
    cuda::run_each(gpu(), nest, lengths, table);
  }

  std::unique_ptr<const LaunchGraph> record(ArrayRef<BoundKernel> launches) override {
    return cuda::record(gpu(), launches);
  }

 private:
  // The GPU is opened only when it is needed, since a context takes much of its memory.
  const Gpu& gpu() const { return gpu_of(device_); }

  Device device_;
};

}  // namespace
}  // namespace cuda

Backend& gpu_backend(Device device) {
  static std::vector<cuda::GpuBackend>& backends = *[] {
    auto* all = new std::vector<cuda::GpuBackend>;
    // This does not stop at `gpu::count()`, which is 0 in a forked child. Ops on the child's inherited tensors must
    // reach a back end, to get the error that says why they fail.
    for (DeviceIndex index = 0; index < std::numeric_limits<DeviceIndex>::max(); ++index) {
      all->emplace_back(Device(kCUDA, index));
    }
    return all;
  }();
  return backends.at(device.index());
}

}  // namespace astern::kernels
