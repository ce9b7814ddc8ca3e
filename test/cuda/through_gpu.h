// The GPU's back end, for tests whose buffers are on the host.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/check.h"
#include "core/gpu.h"
#include "kernels/backend.h"

namespace astern::kernels::test {

inline Device first_gpu() { return gpu::resolve("through_gpu", Device(kCUDA, 0)); }

/// Copies of some buffers on the GPU. They overlap as the originals do, and have the same addresses modulo 16. Those
/// that are `is_on_host` stay where they are.
class Uploaded {
 public:
  /// `widths` are the sizes of the elements in bytes. They repeat if there are more buffers.
  Uploaded(ArrayRef<Buffer> buffers, IntArrayRef widths) : buffers_(buffers.begin(), buffers.end()) {
    std::vector<size_t> order;
    for (size_t i = 0; i < buffers.size(); ++i) {
      if (!buffers[i].is_on_host) order.push_back(i);
    }
    std::ranges::sort(order, {}, [&](size_t i) { return buffers[i].data; });
    std::vector<size_t> region_of(buffers.size());
    for (const size_t i : order) {
      char* first = static_cast<char*>(buffers[i].data);
      if (regions_.empty() || first >= regions_.back().last) regions_.push_back({first, first});
      regions_.back().last = std::max(regions_.back().last, first + buffers[i].size * widths[i % widths.size()]);
      region_of[i] = regions_.size() - 1;
    }
    for (Region& region : regions_) upload(region);
    for (const size_t i : order) {
      const Region& region = regions_[region_of[i]];
      buffers_[i].data = region.copy + (static_cast<char*>(buffers[i].data) - region.first);
    }
  }

  ArrayRef<Buffer> buffers() const { return buffers_; }

  void download() const {
    for (const Region& region : regions_) {
      if (region.copy != nullptr) gpu::copy(kCPU, region.first, first_gpu(), region.copy, region.last - region.first);
    }
  }

 private:
  struct Region {
    char *first, *last;
    char* copy = nullptr;  // Null if there are no bytes.
    std::shared_ptr<void> memory = nullptr;
  };

  // Not from the pool, whose large blocks would hide an access past the end.
  static void upload(Region& region) {
    if (region.first == region.last) return;
    const auto lead = static_cast<int64_t>(reinterpret_cast<uintptr_t>(region.first) % 16);
    void* memory = gpu::allocate(first_gpu(), lead + (region.last - region.first));
    ASTERN_ASSERT(memory != nullptr);
    region.memory.reset(memory, [](void* data) { gpu::release(first_gpu(), data); });
    region.copy = static_cast<char*>(memory) + lead;
    gpu::copy(first_gpu(), region.copy, kCPU, region.first, region.last - region.first);
  }

  std::vector<Buffer> buffers_;
  std::vector<Region> regions_;
};

class ThroughGpu final : public Backend {
 public:
  std::unique_ptr<const Kernel> prepare(const LoopNest& nest) override {
    return std::make_unique<Copying>(gpu_backend(first_gpu()).prepare(nest), widths_of(nest));
  }
  std::unique_ptr<const Kernel> prepare(const LibraryCall& call) override {
    return std::make_unique<Copying>(gpu_backend(first_gpu()).prepare(call),
                                     std::visit([](const auto& work) { return widths_of(work); }, call));
  }
  void run_each(LoopNest nest, IntArrayRef lengths, ArrayRef<Buffer> table) override {
    const Uploaded uploaded(table, widths_of(nest));
    gpu_backend(first_gpu()).run_each(std::move(nest), lengths, uploaded.buffers());
    uploaded.download();
  }

 private:
  class Copying final : public Kernel {
   public:
    Copying(std::unique_ptr<const Kernel> kernel, Dims widths)
        : kernel_(std::move(kernel)), widths_(std::move(widths)) {}

    void run(ArrayRef<Buffer> buffers) const override {
      const Uploaded uploaded(buffers, widths_);
      kernel_->run(uploaded.buffers());
      uploaded.download();
    }

   private:
    std::unique_ptr<const Kernel> kernel_;
    Dims widths_;
  };

  static int64_t width(Dtype dtype) { return static_cast<int64_t>(elementSize(dtype)); }

  static Dims widths_of(const LoopNest& nest) {
    Dims widths(nest.num_accesses);
    for (const Instruction& instruction : nest.body) {
      if (instruction.access < 0 || instruction.kind == Instruction::Kind::kPosition) continue;
      widths[instruction.access] = width(instruction.dtype);
    }
    return widths;
  }
  static Dims widths_of(const Matmul& matmul) {
    Dims widths(matmul.num_buffers(), width(matmul.dtype));
    if (matmul.scale_dtype) widths[3] = width(*matmul.scale_dtype);
    return widths;
  }
  static Dims widths_of(const Convolution& convolution) { return {width(convolution.dtype)}; }
  static Dims widths_of(const Attention& attention) { return {width(attention.dtype)}; }
  static Dims widths_of(const Sort& sort) { return {width(sort.dtype), width(kInt64)}; }
  static Dims widths_of(const MatrixCall& call) { return {width(call.routine.dtype)}; }
  static Dims widths_of(const Scan& scan) { return {width(scan.dtype)}; }
};

/// Uploads the buffers, runs the work on the first GPU, and downloads them.
inline Backend& through_gpu() {
  static ThroughGpu instance;
  return instance;
}

}  // namespace astern::kernels::test
