#include "kernels/cuda/graph.h"

#include <algorithm>
#include <optional>

#include "core/check.h"
#include "core/cuda/low_memory.h"

namespace astern::kernels::cuda {
namespace {

const GpuKernel& kernel_of(const BoundKernel& launch) { return static_cast<const GpuKernel&>(*launch.kernel); }

// Captures launches on a stream of its own, since the default stream cannot capture. That stream does not synchronise
// with the default one, so other threads can go on using the default.
class StreamCapture {
 public:
  explicit StreamCapture(const Gpu& gpu) : gpu_(gpu) {
    astern::cuda::retry_with_empty_cache(
        [&] { ASTERN_CALL(driver(), cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING); });
  }
  StreamCapture(const StreamCapture&) = delete;
  StreamCapture& operator=(const StreamCapture&) = delete;
  ~StreamCapture() {
    clean_up(gpu_, [&] {
      // After a failure this only reports that the capture is spoilt.
      if (is_open_ && driver().cuStreamEndCapture(stream_, &graph_) != CUDA_SUCCESS) graph_ = nullptr;
      if (graph_ != nullptr) ASTERN_CALL(driver(), cuGraphDestroy, graph_);
      ASTERN_CALL(driver(), cuStreamDestroy, stream_);
    });
  }

  // The mode is relaxed, since scratch memory is allocated during the capture.
  CUstream begin() {
    ASTERN_CALL(driver(), cuStreamBeginCapture, stream_, CU_STREAM_CAPTURE_MODE_RELAXED);
    is_open_ = true;
    return stream_;
  }

  CUgraph end() {
    is_open_ = false;
    ASTERN_CALL(driver(), cuStreamEndCapture, stream_, &graph_);
    return graph_;
  }

 private:
  const Gpu& gpu_;
  CUstream stream_ = nullptr;
  CUgraph graph_ = nullptr;
  bool is_open_ = false;
};

class GraphExec {
 public:
  GraphExec(Queue& queue, ArrayRef<BoundKernel> launches) : gpu_(queue.gpu()) {
    StreamCapture capture(gpu_);
    queue.capture_on(capture.begin());
    for (const BoundKernel& launch : launches) {
      kernel_of(launch).enqueue(queue, launch.buffers);
      queue.end_kernel();
    }
    CUgraph graph = capture.end();
    astern::cuda::retry_with_empty_cache(
        [&] { ASTERN_CALL(driver(), cuGraphInstantiateWithFlags, &handle_, graph, 0); });
  }
  GraphExec(const GraphExec&) = delete;
  GraphExec& operator=(const GraphExec&) = delete;
  ~GraphExec() {
    // The driver keeps the graph until its queued launches have run.
    clean_up(gpu_, [&] { ASTERN_CALL(driver(), cuGraphExecDestroy, handle_); });
  }

  // The first launch uploads the graph, and so may need memory.
  void launch() const {
    astern::cuda::retry_with_empty_cache([&] { ASTERN_CALL(driver(), cuGraphLaunch, handle_, kStream); });
  }

 private:
  const Gpu& gpu_;
  CUgraphExec handle_ = nullptr;
};

// Up to two graphs, cut after the last kernel that can fault. The host checks for a fault once, between them.
class CudaLaunchGraph final : public LaunchGraph {
 public:
  CudaLaunchGraph(const Gpu& gpu, ArrayRef<BoundKernel> launches) : queue_(gpu) {
    size_t count = launches.size();
    while (count > 0 && !kernel_of(launches[count - 1]).can_fault()) --count;
    if (count > 0) checked_.emplace(queue_, launches.slice(0, count));
    if (count < launches.size()) rest_.emplace(queue_, launches.slice(count));
  }

  void replay() const override {
    const OnGpu on(queue_.gpu());
    if (checked_) checked_->launch();
    queue_.check_fault();
    if (rest_) rest_->launch();
  }

 private:
  Queue queue_;
  std::optional<GraphExec> checked_, rest_;
};

}  // namespace

std::unique_ptr<const LaunchGraph> record(const Gpu& gpu, ArrayRef<BoundKernel> launches) {
  const OnGpu on(gpu);
  return std::make_unique<CudaLaunchGraph>(gpu, launches);
}

}  // namespace astern::kernels::cuda
