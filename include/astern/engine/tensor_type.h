#pragma once

#include <iosfwd>
#include <string>

#include "astern/engine/options.h"

#pragma GCC visibility push(default)
namespace astern {

/// A dtype and a kind of device: what LibTorch's old `Tensor::type()` gives.
class DeprecatedTypeProperties {
 public:
  /// `Tensor::type` makes one.
  DeprecatedTypeProperties(DeviceType device, Dtype dtype) : device_(device), dtype_(dtype) {}

  /// Its parts, and its name, such as `CPUFloatType`.
  Dtype scalarType() const { return dtype_; }
  DeviceType device_type() const { return device_; }
  bool is_cuda() const { return device_ == kCUDA; }
  std::string toString() const;

  /// It can stand where options are wanted.
  TensorOptions options() const { return TensorOptions(dtype_).device(device_); }
  operator TensorOptions() const { return options(); }

  bool operator==(const DeprecatedTypeProperties&) const = default;

 private:
  DeviceType device_;
  Dtype dtype_;
};

/// Prints its name.
std::ostream& operator<<(std::ostream& out, const DeprecatedTypeProperties& type);

}  // namespace astern
#pragma GCC visibility pop
