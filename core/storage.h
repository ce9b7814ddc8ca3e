#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "astern/core/device.h"
#include "astern/core/scalar.h"
#include "core/allocator.h"
#include "core/small_objects.h"

namespace astern {

namespace dispatch {
class PendingWriter;
}

/// What a fake storage has in place of memory: the value that it holds now, in the trace that it belongs to.
struct Placeholder {
  uint64_t trace = 0;  // Traces count from 1, so 0 describes a tensor that no trace can use.
  int32_t value = -1;
};

/// The memory that an array and its views share. Its device is resolved; see core/gpu.h.
class Storage {
 public:
  /// The deferred work that concerns a storage. It belongs to dispatch/; see dispatch/pending.h.
  struct Pending {
    std::atomic<dispatch::PendingWriter*> writer = nullptr;  // What is still to write the storage.
    std::atomic<int32_t> readers = 0;                        // How many tapes hold it.
    /// Until the storage has memory, its slot on the writer's tape. For a number, the mark that a frozen call gave it.
    int32_t slot = -1;
    std::atomic<int32_t> saves = 0;  // How many of its owners are tensors that a node has saved.
    std::shared_ptr<dispatch::PendingWriter> rematerialisation;  // Set at most once, before it becomes the writer.
  };
  struct WithoutMemory {};

  /// Takes uninitialised memory from the caching allocator.
  Storage(int64_t bytes, Device device) : block_(bytes, device), data_(block_.data()), bytes_(bytes), device_(device) {}
  /// Makes a storage that gets its memory later, from `adopt`.
  Storage(WithoutMemory /*tag*/, int64_t bytes, Device device) : bytes_(bytes), device_(device) {}
  /// Borrows memory that someone else owns. The destructor calls `release`, if there is one, with `data`.
  Storage(void* data, int64_t bytes, Device device, std::function<void(void*)> release)
      : data_(data),
        bytes_(bytes),
        release_(std::move(release)),
        device_(device),
        is_borrowed_(true),
        is_exposed_(true) {}
  /// Holds one number, of `value.type()`, which never changes.
  explicit Storage(const Scalar& value);
  /// Makes a fake storage, which has no memory.
  Storage(Placeholder placeholder, int64_t bytes, Device device)
      : bytes_(bytes), placeholder_(placeholder), device_(device) {}

  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage() {
    if (release_) release_(data_);
  }

  /// Null if it is fake or empty, or has no memory yet. The contents may be out of date; see dispatch/pending.h.
  void* data() const { return data_; }
  int64_t bytes() const { return bytes_; }
  Device device() const { return device_; }
  bool is_borrowed() const { return is_borrowed_; }
  bool is_number() const { return is_number_; }
  /// A number's bytes, as the first of a word's.
  int64_t number_bits() const { return number_; }
  bool is_fake() const { return placeholder_.has_value(); }

  /// Whether code outside the library may have a pointer to the memory, and so may read or write it unseen.
  bool is_exposed() const { return is_exposed_.load(std::memory_order_relaxed); }
  void expose() { is_exposed_.store(true, std::memory_order_relaxed); }

  Pending& pending() { return pending_; }
  /// Gives memory to a storage that has none. Both overloads leave `pending()` to the caller.
  void adopt(memory::Block block) { block_ = std::move(block), data_ = block_.data(); }
  void adopt(Storage&& donor) { adopt(std::move(donor.block_)); }

  /// How often a tensor that lies in it has been given other data, another shape or another autograd state.
  int32_t restructurings() const { return restructurings_.load(std::memory_order_relaxed); }
  void count_restructuring() {
    restructurings_.fetch_add(1, std::memory_order_relaxed);
    if (is_pinned_.exchange(false, std::memory_order_relaxed)) ++restructurings_of_pinned;
  }
  /// Makes its next restructuring count here too, where that can be seen after the storage has gone.
  void pin() { is_pinned_.store(true, std::memory_order_relaxed); }
  static inline std::atomic<int64_t> restructurings_of_pinned = 0;

  /// How often the library has written to it. Unlike a tensor's version, this counts writes through `data()` too.
  int64_t writes() const { return writes_.load(std::memory_order_relaxed); }
  /// Counts a write. Writes by several threads at once may be counted as one.
  void count_write() { writes_.store(writes() + 1, std::memory_order_relaxed); }

  /// Null unless it is fake.
  Placeholder* placeholder() { return placeholder_ ? &*placeholder_ : nullptr; }

 private:
  memory::Block block_;
  void* data_ = nullptr;
  int64_t bytes_;
  int64_t number_ = 0;
  std::atomic<int64_t> writes_ = 0;
  std::function<void(void*)> release_;
  std::optional<Placeholder> placeholder_;
  Pending pending_;
  std::atomic<int32_t> restructurings_ = 0;
  Device device_ = kCPU;
  bool is_borrowed_ = false, is_number_ = false;
  std::atomic<bool> is_exposed_ = false, is_pinned_ = false;
};

}  // namespace astern
