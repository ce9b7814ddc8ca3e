#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>

#include "astern/core/device.h"
#include "astern/core/scalar.h"
#include "core/allocator.h"

namespace astern {

/// What a fake storage has in place of memory: the value that it holds now, in the trace that it belongs to.
struct Placeholder {
  uint64_t trace = 0;  // Traces count from 1, so 0 describes a tensor that no trace can use.
  int32_t value = -1;
  int32_t part = 0;           // The part of the trace whose dataflow holds `value`; see dispatch/recorder.h.
  bool is_in_memory = false;  // Whether the storage is an input or an output of that part.
};

/// The memory that an array and its views share. Its device is resolved; see core/gpu.h.
class Storage {
 public:
  /// Takes uninitialised memory from the caching allocator.
  Storage(int64_t bytes, Device device) : block_(bytes, device), data_(block_.data()), bytes_(bytes), device_(device) {}
  /// Borrows memory that someone else owns. The destructor calls `release`, if there is one, with `data`.
  Storage(void* data, int64_t bytes, Device device, std::function<void(void*)> release)
      : data_(data), bytes_(bytes), release_(std::move(release)), device_(device), is_borrowed_(true) {}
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

  /// Null if it is fake or empty.
  void* data() const { return data_; }
  int64_t bytes() const { return bytes_; }
  Device device() const { return device_; }
  bool is_borrowed() const { return is_borrowed_; }
  bool is_number() const { return data_ == &number_; }
  bool is_fake() const { return placeholder_.has_value(); }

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
  Device device_ = kCPU;
  bool is_borrowed_ = false;
};

}  // namespace astern
