#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

namespace astern {

enum class DeviceType : uint8_t { CPU, CUDA };
inline constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA;

using DeviceIndex = int8_t;

/// Where a tensor's elements are. Any device can be named; making a tensor on one that is not there throws. A GPU
/// with no index is `cuda:0`.
class Device {
 public:
  constexpr Device(DeviceType type, DeviceIndex index = -1) : type_(type), index_(index) {}
  /// From `cpu`, `cuda` or `cuda:1`.
  Device(const std::string& name);
  Device(const char* name) : Device(std::string(name)) {}

  constexpr DeviceType type() const { return type_; }
  constexpr DeviceIndex index() const { return index_; }
  constexpr bool has_index() const { return index_ >= 0; }
  constexpr bool is_cpu() const { return type_ == kCPU; }
  constexpr bool is_cuda() const { return type_ == kCUDA; }
  std::string str() const;

  friend constexpr bool operator==(Device, Device) = default;

 private:
  DeviceType type_;
  DeviceIndex index_ = -1;
};

std::ostream& operator<<(std::ostream& out, Device device);
std::ostream& operator<<(std::ostream& out, DeviceType type);

}  // namespace astern
