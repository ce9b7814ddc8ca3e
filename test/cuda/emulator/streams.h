// Streams. Work runs as late as the rules allow: when the host waits for it, or for something that depends on it, or
// when its queue is full. So a missing synchronisation reads poison or stale values.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "test/cuda/emulator/stand_in.h"

namespace emulator {

struct Stream;
using StreamPointer = std::shared_ptr<Stream>;

/// The first `count` items of a stream.
struct Position {
  StreamPointer stream;
  uint64_t count = 0;
};

/// For each stream in a capture, how many of its nodes come before some point.
using Ancestors = std::map<const Stream*, size_t>;

struct Capture {
  CUstreamCaptureMode mode;
  std::thread::id thread;
  std::vector<StreamPointer> streams;  // The first began it, and the others joined through events.
  std::vector<Work> nodes = {};
  bool invalidated = false;
  bool ended = false;
};

struct Stream {
  static constexpr const char* kName = "stream";
  enum class Kind { kLegacy, kBlocking, kNonBlocking };
  struct Item {
    Work work;
    std::vector<Position> after;
  };

  int device;
  Kind kind;
  std::deque<Item> queue = {};
  uint64_t finished = 0;
  std::shared_ptr<Capture> capture = {};
  Ancestors ancestors = {};
};

StreamPointer legacy_stream(int device);
/// A stream of any context. Null stands for the legacy stream of the current one.
StreamPointer any_stream(CUstream handle);
/// Refuses a stream of another context than the current one.
StreamPointer own_stream(CUstream handle);

void submit(const StreamPointer& stream, Work work);
void wait(const StreamPointer& stream, const Position& position);

Position end_of(const StreamPointer& stream);
/// Like `end_of`, but it also covers the streams with which this one synchronises implicitly.
Position mark(const StreamPointer& stream);

bool is_finished(const Position& position);
void finish(const Position& position);
void finish_device(int device);

/// Ends the capture's hope of a graph, and refuses.
[[noreturn]] void invalidate(Capture& capture, CUresult status, const char* reason);
void require_valid(const Capture& capture);

/// For the calls that the documentation names "potentially unsafe", which only a relaxed capture allows.
void require_safe_during_capture();

}  // namespace emulator
