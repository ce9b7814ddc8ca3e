// What the emulated driver offers to the stand-ins for libraries (cuBLAS, cuDNN). Any thread may call these.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <functional>

namespace emulator {

/// Prints a line and aborts. It is for what real hardware would let pass, or report only by chance.
[[noreturn, gnu::format(printf, 1, 2)]] void misuse(const char* format, ...);

/// Prints why `function` is about to return an error, which a status alone does not say.
void explain(const char* function, const char* reason);

/// The device of this thread's current context, or -1.
int current_device();

/// The status with which `emulator_fail` has asked this call to fail, or 0.
int injected_status(const char* function);

/// Whether the current device has the memory that a library takes for itself, as when it loads a kernel.
bool has_room_for_a_library();

using Work = std::function<void()>;

/// Runs `work` when something waits for the stream, or adds it to the graph that the stream is capturing. The stream
/// must belong to the current context. No two pieces of work run at once. It fails if a library has no room.
CUresult enqueue(const char* function, CUstream stream, Work work);

/// Bytes of a device's memory that a call is going to use.
class DeviceRange {
 public:
  /// It is misuse unless the range is empty, or aligned and within one live allocation of the device.
  DeviceRange(const char* function, const char* operand, int device, const void* start, size_t bytes,
              size_t alignment = 1);

  /// Checks the range again, and lets the calling `Work`, and only that, read and write it.
  template <class T = char>
  T* open() const {
    return static_cast<T*>(open_bytes());
  }

  /// Opens the range and fills it with NaN.
  void scribble() const;

  bool overlaps(const DeviceRange& other) const;
  size_t bytes() const { return bytes_; }

 private:
  void check() const;
  void* open_bytes() const;

  const char* function_;
  const char* operand_;
  int device_;
  const char* start_;
  size_t bytes_;
};

}  // namespace emulator
