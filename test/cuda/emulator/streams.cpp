#include "test/cuda/emulator/streams.h"

#include "test/cuda/emulator/entry.h"
#include "test/cuda/emulator/handles.h"
#include "test/cuda/emulator/heap.h"

namespace emulator {
namespace {

using Streams = Handles<CUstream, Stream>;

constexpr size_t kLongestQueue = 1024;
constexpr size_t kLibraryBytes = 1 << 20;

// A destroyed stream stays here until its work is done.
auto& streams = *new std::vector<StreamPointer>;
auto& destroyed = *new std::vector<StreamPointer>;

bool synchronize_implicitly(const Stream& a, const Stream& b) {
  using enum Stream::Kind;
  return a.device == b.device &&
         ((a.kind == kLegacy && b.kind == kBlocking) || (a.kind == kBlocking && b.kind == kLegacy));
}

void run_until(const Position& position) {
  Stream& stream = *position.stream;
  while (stream.finished < position.count) {
    const Stream::Item& item = stream.queue.front();
    for (const Position& earlier : item.after) run_until(earlier);
    heap::close_all_but(stream.device);
    if (item.work) item.work();
    stream.queue.pop_front();
    ++stream.finished;
  }
}

void push(const StreamPointer& stream, Stream::Item item) {
  for (const StreamPointer& other : streams) {
    if (!synchronize_implicitly(*stream, *other)) continue;
    if (other->capture) {
      invalidate(*other->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                 "the legacy stream was used while a blocking stream is capturing");
    }
    if (!other->queue.empty()) item.after.push_back(end_of(other));
  }
  stream->queue.push_back(std::move(item));
  if (stream->queue.size() > kLongestQueue) finish({stream, stream->finished + kLongestQueue / 2});
}

void forget_destroyed_streams() {
  std::erase_if(destroyed,
                [](const StreamPointer& stream) { return stream->queue.empty() && std::erase(streams, stream); });
}

}  // namespace

StreamPointer legacy_stream(int device) {
  for (const StreamPointer& stream : streams) {
    if (stream->device == device && stream->kind == Stream::Kind::kLegacy) return stream;
  }
  return streams.emplace_back(std::make_shared<Stream>(Stream{device, Stream::Kind::kLegacy}));
}

StreamPointer any_stream(CUstream handle) {
  if (handle == CU_STREAM_PER_THREAD) misuse("the per-thread default stream is not emulated");
  return !handle || handle == CU_STREAM_LEGACY ? legacy_stream(context()) : Streams::get(handle);
}

StreamPointer own_stream(CUstream handle) {
  StreamPointer stream = any_stream(handle);
  require(stream->device == context(), CUDA_ERROR_INVALID_HANDLE, "the stream belongs to another context");
  return stream;
}

void submit(const StreamPointer& stream, Work work) {
  if (!stream->capture) return push(stream, {std::move(work), {}});
  require_valid(*stream->capture);
  stream->capture->nodes.push_back(std::move(work));
  ++stream->ancestors[stream.get()];
}

void wait(const StreamPointer& stream, const Position& position) {
  if (!is_finished(position)) push(stream, {nullptr, {position}});
}

Position end_of(const StreamPointer& stream) { return {stream, stream->finished + stream->queue.size()}; }

Position mark(const StreamPointer& stream) {
  push(stream, {});
  return end_of(stream);
}

bool is_finished(const Position& position) { return !position.stream || position.stream->finished >= position.count; }

void finish(const Position& position) {
  if (is_finished(position)) return;
  run_until(position);
  heap::close_all();
}

void finish_device(int device) {
  for (const StreamPointer& stream : streams) {
    if (stream->device == device) finish(end_of(stream));
  }
}

void invalidate(Capture& capture, CUresult status, const char* reason) {
  capture.invalidated = true;
  refuse(status, reason);
}

void require_valid(const Capture& capture) {
  require(!capture.invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error invalidated the capture");
}

void require_safe_during_capture() {
  for (const StreamPointer& stream : streams) {
    Capture* capture = stream->capture.get();
    if (!capture || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    if (capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL || capture->thread == std::this_thread::get_id()) {
      invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "only a relaxed capture allows this call");
    }
  }
}

bool has_room_for_a_library() {
  const std::lock_guard lock(driver_mutex());
  return capacity_of_device() - heap::bytes_in_use(context()) >= kLibraryBytes;
}

CUresult enqueue(const char* function, CUstream stream, Work work) {
  return driver_call(function, [&] {
    require(has_room_for_a_library(), CUDA_ERROR_OUT_OF_MEMORY, "the device has no room to load the kernel");
    submit(own_stream(stream), std::move(work));
  });
}

extern "C" {

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return driver_call(__func__, [&] {
    require(handle && flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE, "unknown flags, or a null pointer");
    const auto kind = flags == CU_STREAM_NON_BLOCKING ? Stream::Kind::kNonBlocking : Stream::Kind::kBlocking;
    *handle = Streams::add(streams.emplace_back(std::make_shared<Stream>(Stream{context(), kind})));
  });
}

CUresult cuStreamDestroy(CUstream handle) {
  return driver_call(__func__, [&] {
    context();
    const StreamPointer stream = any_stream(handle);
    require(stream->kind != Stream::Kind::kLegacy, CUDA_ERROR_INVALID_HANDLE, "the legacy stream cannot be destroyed");
    if (stream->capture) misuse("cuStreamDestroy: the stream is capturing");
    destroyed.push_back(Streams::remove(handle));
    forget_destroyed_streams();
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return driver_call(__func__, [&] {
    context();
    const StreamPointer stream = any_stream(handle);
    if (stream->capture) invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream is capturing");
    require_safe_during_capture();
    finish(stream->kind == Stream::Kind::kLegacy ? mark(stream) : end_of(stream));
    ++counts.synchronizations;
  });
}

}  // extern "C"
}  // namespace emulator
