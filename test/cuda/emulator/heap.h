// Device memory. It is one reservation that cannot be read or written, so host code that follows a device pointer
// crashes. Work opens the chunks that it touches, and they are closed before the driver returns. No address is given
// out twice, so a stale pointer never becomes good again. The driver's mutex guards all of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace emulator::heap {

/// NaN as a float and, twice over, as a double. As an integer it is too large to be an index.
constexpr uint32_t kPoison = 0x7ffc'dead;
void poison(void* start, size_t bytes);

/// Refuses if the device is full.
uintptr_t allocate(int device, size_t bytes);
/// The device of the allocation that starts at `address`, or -1.
int owner_of(uintptr_t address);
/// The same for the allocation that is nearest.
int device_at(uintptr_t address);
void release(uintptr_t address);
size_t bytes_in_use(int device);

/// What is wrong with the device's use of a range, in words that follow "which". Empty if nothing is.
std::string fault_in(int device, uintptr_t start, size_t bytes);

/// The range must have no fault. Opening one device's memory closes that of the others.
void open(int device, uintptr_t start, size_t bytes);
void close_all_but(int device);
inline void close_all() { close_all_but(-1); }

// The rest is here so that the check of each load and store in a kernel is a few instructions.

constexpr int kChunkBits = 20;
constexpr uintptr_t kReservedBytes = uintptr_t{1} << 41;

/// The allocation to which a chunk belongs while it is open, and empty while it is closed.
struct Window {
  uintptr_t start, end;
};
extern const uintptr_t base;
extern Window* const windows;

inline bool contains(uintptr_t address) { return address - base < kReservedBytes; }

inline bool is_open(uintptr_t start, size_t bytes) {
  const uintptr_t last = start + bytes - 1;
  if (!contains(start) || (start ^ last) >> kChunkBits) return false;
  const Window& window = windows[(start - base) >> kChunkBits];
  return start >= window.start && last < window.end;
}

}  // namespace emulator::heap
