// Graphs made by capture. Their nodes run in the order in which they were captured.
#include "test/cuda/emulator/entry.h"
#include "test/cuda/emulator/handles.h"
#include "test/cuda/emulator/streams.h"

namespace emulator {
namespace {

struct Graph {
  static constexpr const char* kName = "graph";
  int device;
  std::vector<Work> nodes;
};
using Graphs = Handles<CUgraph, Graph>;

struct Executable {
  static constexpr const char* kName = "executable graph";
  std::shared_ptr<const Graph> graph;
  Position last_launch = {};
};
using Executables = Handles<CUgraphExec, Executable>;

// Returns whether all the work of the streams that joined leads back to the first.
bool release_streams(Capture& capture) {
  Ancestors joined = capture.streams.front()->ancestors;
  bool complete = true;
  for (const StreamPointer& stream : capture.streams) {
    complete &= joined[stream.get()] == stream->ancestors[stream.get()];
    stream->capture = nullptr;
    stream->ancestors.clear();
  }
  capture.ended = true;
  return complete;
}

}  // namespace

extern "C" {

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return driver_call(__func__, [&] {
    const StreamPointer stream = own_stream(handle);
    require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_INVALID_VALUE, "there is no such mode");
    require(stream->kind != Stream::Kind::kLegacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "the legacy stream cannot be captured");
    require(!stream->capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing already");
    stream->capture = std::make_shared<Capture>(Capture{mode, std::this_thread::get_id(), {stream}});
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  const std::lock_guard lock(driver_mutex());
  return status_of<CUresult>(__func__, [&] {
    require_initialized();
    output(graph) = nullptr;
    const StreamPointer stream = own_stream(handle);
    const std::shared_ptr<Capture> capture = stream->capture;
    require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    if (capture->streams.front() != stream) {
      invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began in another stream");
    }
    require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == std::this_thread::get_id(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began in another thread");
    const bool joined = release_streams(*capture);
    // Only now, because a capture that fails is over all the same.
    inject_failure("cuStreamEndCapture");
    require_valid(*capture);
    require(joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a stream that joined the capture has not been waited for");
    *graph = Graphs::add(std::make_shared<Graph>(Graph{stream->device, std::move(capture->nodes)}));
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph handle, unsigned long long flags) {
  return driver_call(__func__, [&] {
    require(executable && handle, CUDA_ERROR_INVALID_VALUE, "the graph or the pointer for the result is null");
    if (flags & ~CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) misuse("cuGraphInstantiate: flags are not emulated");
    const auto graph = Graphs::get(handle);
    require(graph->device == context(), CUDA_ERROR_INVALID_VALUE, "the graph belongs to another context");
    *executable = Executables::add(std::make_shared<Executable>(Executable{graph}));
    ++counts.graph_instantiations;
  });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  return driver_call(__func__, [&] {
    require(handle != nullptr, CUDA_ERROR_INVALID_VALUE, "the graph is null");
    const auto executable = Executables::get(handle);
    const StreamPointer stream = own_stream(stream_handle);
    require(executable->graph->device == stream->device, CUDA_ERROR_INVALID_VALUE,
            "the graph belongs to another context");
    if (stream->capture) invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream is capturing");
    if (executable->last_launch.stream != stream) wait(stream, executable->last_launch);
    submit(stream, [graph = executable->graph] {
      for (const Work& node : graph->nodes) node();
    });
    executable->last_launch = end_of(stream);
    ++counts.graph_launches;
  });
}

CUresult cuGraphDestroy(CUgraph handle) {
  return driver_call(__func__, [&] {
    require(handle != nullptr, CUDA_ERROR_INVALID_VALUE, "the graph is null");
    Graphs::remove(handle);
  });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  return driver_call(__func__, [&] {
    require(handle != nullptr, CUDA_ERROR_INVALID_VALUE, "the graph is null");
    Executables::remove(handle);
  });
}

}  // extern "C"
}  // namespace emulator
