// Mixed precision. While autocast is on for a kind of device, products and convolutions there convert their operands to
// a narrow dtype, and ops that need the range or the digits convert theirs to float32. All of it is for this thread.
#pragma once

#include "astern/core/device.h"
#include "astern/core/dtype.h"

#pragma GCC visibility push(default)
namespace astern {

namespace autocast {

/// It starts off. A setting lasts until the next; `Autocast` undoes its own.
bool is_autocast_enabled(DeviceType device);
void set_autocast_enabled(DeviceType device, bool enabled);

/// It starts as `kBFloat16` on the CPU and `kHalf` on a GPU. Setting it to any but those two throws.
Dtype get_autocast_dtype(DeviceType device);
void set_autocast_dtype(DeviceType device, Dtype dtype);

/// The cache keeps each parameter's narrow copy, until the parameter changes or the cache is cleared. It starts on.
bool is_autocast_cache_enabled();
void set_autocast_cache_enabled(bool enabled);
void clear_cache();

/// For guards of your own, which clear the cache as the outermost ends. Each returns the new depth.
int increment_nesting();
int decrement_nesting();

/// LibTorch's older names. Those that name no device mean CUDA.
inline bool is_enabled() { return is_autocast_enabled(kCUDA); }
inline void set_enabled(bool enabled) { set_autocast_enabled(kCUDA, enabled); }
inline bool is_cpu_enabled() { return is_autocast_enabled(kCPU); }
inline void set_cpu_enabled(bool enabled) { set_autocast_enabled(kCPU, enabled); }
inline Dtype get_autocast_gpu_dtype() { return get_autocast_dtype(kCUDA); }
inline void set_autocast_gpu_dtype(Dtype dtype) { set_autocast_dtype(kCUDA, dtype); }
inline Dtype get_autocast_cpu_dtype() { return get_autocast_dtype(kCPU); }
inline void set_autocast_cpu_dtype(Dtype dtype) { set_autocast_dtype(kCPU, dtype); }

}  // namespace autocast

namespace detail {

/// A thread's settings.
struct AutocastModes {
  struct OfDevice {
    bool operator==(const OfDevice&) const = default;

    bool is_enabled;
    Dtype dtype;
  };
  bool operator==(const AutocastModes&) const = default;

  OfDevice cpu{false, kBFloat16}, gpu{false, kHalf};
};

}  // namespace detail

/// Sets autocast until it is destroyed, which must happen on the same thread. The outermost then clears the cache.
class Autocast {
 public:
  /// For every kind of device, or for one. With `enabled` false, the scope is one in which nothing is converted.
  [[nodiscard]] explicit Autocast(Dtype dtype, bool enabled = true);
  [[nodiscard]] Autocast(DeviceType device, Dtype dtype, bool enabled = true);
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

 private:
  detail::AutocastModes before_;
};

}  // namespace astern
#pragma GCC visibility pop
