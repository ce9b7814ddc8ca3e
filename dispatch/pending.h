// A storage may have work on a tape that is still to write it, or to read it. Whatever touches its memory other than
// through this thread's tape calls `before_reading` or `before_writing` first.
#pragma once

#include "core/storage.h"

namespace astern::dispatch {

/// Why a tape is flushed.
struct Cut {
  const char* cause;     // For the log, such as "item()". It is null at the end of the call.
  bool is_read = false;  // Whether the calling code has asked for a tensor's values or memory.
};
inline constexpr Cut kEndOfCall{nullptr}, kOpAtOnce{"an op that is not deferred"},
    kOperandCheck{"the check of an index or a divisor"};

/// What is to give a storage its contents.
class PendingWriter {
 public:
  /// Does that work, unless another thread has done it meanwhile. The storage may have another writer afterwards.
  virtual void finish(Storage& storage, const Cut& cut) = 0;

 protected:
  ~PendingWriter() = default;
};

void finish_writes(Storage& storage, const Cut& cut);
/// Flushes each tape that reads the storage, other than `except`.
void finish_reads(Storage& storage, const Cut& cut, const PendingWriter* except = nullptr);

inline void before_reading(Storage& storage, const Cut& cut) {
  if (storage.pending().writer.load(std::memory_order_acquire) != nullptr) [[unlikely]]
    finish_writes(storage, cut);
}

inline void before_writing(Storage& storage, const Cut& cut) {
  before_reading(storage, cut);
  if (storage.pending().readers.load(std::memory_order_acquire) != 0) [[unlikely]]
    finish_reads(storage, cut);
}

/// Ends the wait of a storage that has had no memory, by giving it the donor's.
void fulfil(Storage& storage, Storage&& donor);

/// The writer of a storage whose tape failed to run. It throws.
PendingWriter& lost_writer();

}  // namespace astern::dispatch
