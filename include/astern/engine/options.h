#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>

#include "astern/core/device.h"
#include "astern/core/dtype.h"

#pragma GCC visibility push(default)
namespace astern {

/// The order of a tensor's dimensions in memory: row-major; that of the tensor it is made from; or, for
/// `[batch, channels, height, width]`, with the channels varying fastest.
enum class MemoryFormat : uint8_t { Contiguous, Preserve, ChannelsLast };

/// The only way in which tensors are stored.
struct Strided {
  friend constexpr bool operator==(Strided, Strided) = default;
};
inline constexpr Strided kStrided;

/// How to make a tensor. What is not set takes the factory's default. Each setter returns a changed copy.
class TensorOptions {
 public:
  /// Nothing set, or one thing, so that `kFloat64`, `kCUDA` or `"cuda:1"` can stand where options are wanted.
  TensorOptions() = default;
  TensorOptions(Dtype dtype) : dtype_(dtype) {}
  TensorOptions(Device device) : device_(device) {}
  TensorOptions(DeviceType device) : device_(device) {}
  template <class Name>
    requires std::is_convertible_v<const Name&, std::string>
  TensorOptions(const Name& device) : device_(Device(device)) {}
  TensorOptions(Strided) {}

  /// The setters. There is only one layout, so `layout` changes nothing. Nor does `pinned_memory`: copies to a GPU are
  /// staged by the library.
  [[nodiscard]] TensorOptions dtype(Dtype dtype) const { return {dtype, device_, requires_grad_}; }
  [[nodiscard]] TensorOptions device(Device device) const { return {dtype_, device, requires_grad_}; }
  [[nodiscard]] TensorOptions device(DeviceType type, DeviceIndex index) const { return device(Device(type, index)); }
  [[nodiscard]] TensorOptions requires_grad(bool on) const { return {dtype_, device_, on}; }
  [[nodiscard]] TensorOptions layout(Strided) const { return *this; }
  [[nodiscard]] TensorOptions pinned_memory(bool) const { return *this; }

  /// What is set, or else the default dtype, the CPU and false.
  Dtype dtype() const { return dtype_.value_or(get_default_dtype()); }
  Device device() const { return device_.value_or(kCPU); }
  bool requires_grad() const { return requires_grad_; }
  Strided layout() const { return kStrided; }
  bool pinned_memory() const { return false; }
  DeviceIndex device_index() const { return device().index(); }
  /// These tell what was set from what is only a default.
  bool has_dtype() const { return dtype_.has_value(); }
  bool has_device() const { return device_.has_value(); }
  std::optional<Dtype> dtype_opt() const { return dtype_; }
  std::optional<Device> device_opt() const { return device_; }

 private:
  TensorOptions(std::optional<Dtype> dtype, std::optional<Device> device, bool requires_grad)
      : dtype_(dtype), device_(device), requires_grad_(requires_grad) {}

  std::optional<Dtype> dtype_;
  std::optional<Device> device_;
  bool requires_grad_ = false;
};

/// Options with one thing set.
inline TensorOptions dtype(Dtype dtype) { return dtype; }
inline TensorOptions device(Device device) { return device; }
inline TensorOptions requires_grad(bool on = true) { return TensorOptions().requires_grad(on); }

}  // namespace astern
#pragma GCC visibility pop
