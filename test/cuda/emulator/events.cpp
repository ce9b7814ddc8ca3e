// Events, which order streams and let other streams join a capture.
#include <algorithm>
#include <utility>

#include "test/cuda/emulator/entry.h"
#include "test/cuda/emulator/handles.h"
#include "test/cuda/emulator/streams.h"

namespace emulator {
namespace {

struct Event {
  static constexpr const char* kName = "event";
  int device;
  Position position = {};
  bool queried = false;
  std::shared_ptr<Capture> capture = {};  // If it was last recorded in one.
  Ancestors ancestors = {};
};
using Events = Handles<CUevent, Event>;

std::shared_ptr<Event> event_of(CUevent handle) {
  require(handle != nullptr, CUDA_ERROR_INVALID_HANDLE, "the event is null");
  return Events::get(handle);
}

void require_host_may_ask(const Event& event) {
  if (event.capture) invalidate(*event.capture, CUDA_ERROR_CAPTURED_EVENT, "the event was recorded in a capture");
  require_safe_during_capture();
}

void join(const StreamPointer& stream, const Event& event) {
  require(!event.capture->ended, CUDA_ERROR_CAPTURED_EVENT, "the event was recorded in a capture that has ended");
  require_valid(*event.capture);
  if (stream->kind == Stream::Kind::kLegacy) {
    invalidate(*event.capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream cannot join a capture");
  }
  if (!stream->capture) {
    stream->capture = event.capture;
    event.capture->streams.push_back(stream);
  } else if (stream->capture != event.capture) {
    invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE, "the event was recorded in another capture");
  }
  for (const auto& [other, count] : event.ancestors)
    stream->ancestors[other] = std::max(stream->ancestors[other], count);
}

}  // namespace

extern "C" {

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return driver_call(__func__, [&] {
    require(handle && (flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) == 0, CUDA_ERROR_INVALID_VALUE,
            "unknown flags, or a null pointer");
    *handle = Events::add(std::make_shared<Event>(Event{context()}));
  });
}

CUresult cuEventDestroy(CUevent handle) {
  return driver_call(__func__, [&] {
    context();
    event_of(handle);
    Events::remove(handle);
  });
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  return driver_call(__func__, [&] {
    const auto event = event_of(handle);
    const StreamPointer stream = own_stream(stream_handle);
    require(event->device == stream->device, CUDA_ERROR_INVALID_HANDLE, "the event belongs to another context");
    if (stream->capture) require_valid(*stream->capture);
    *event = {event->device, stream->capture ? Position{} : mark(stream), false, stream->capture, stream->ancestors};
  });
}

// Pending work is not ready the first time that it is asked about, and is the second time, so that polling ends.
CUresult cuEventQuery(CUevent handle) {
  return driver_call(__func__, [&] {
    const auto event = event_of(handle);
    require_host_may_ask(*event);
    if (!is_finished(event->position) && !std::exchange(event->queried, true)) refuse(CUDA_ERROR_NOT_READY);
    finish(event->position);
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return driver_call(__func__, [&] {
    context();
    const auto event = event_of(handle);
    require_host_may_ask(*event);
    finish(event->position);
    ++counts.synchronizations;
  });
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
  return driver_call(__func__, [&] {
    const StreamPointer stream = own_stream(stream_handle);
    const auto event = event_of(handle);
    if (flags != CU_EVENT_WAIT_DEFAULT) misuse("cuStreamWaitEvent: flags are not emulated");
    if (event->capture) return join(stream, *event);
    if (stream->capture && event->position.stream) {
      invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "the event was recorded outside the capture");
    }
    wait(stream, event->position);
  });
}

}  // extern "C"
}  // namespace emulator
