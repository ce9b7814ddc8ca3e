#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

#pragma GCC visibility push(default)
namespace astern {

/// Host memory, or an NVIDIA GPU's. Apple's GPUs can be named, but are never there.
enum class DeviceType : uint8_t { CPU, CUDA, MPS };
inline constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA, kMPS = DeviceType::MPS;

/// A GPU's number, counting from 0. The value -1 means that no index was given.
using DeviceIndex = int8_t;

/// Where a tensor's elements are. Any device can be named; making a tensor on one that is not there throws. A GPU
/// with no index is `cuda:0`.
class Device {
 public:
  /// Does not check that the device exists.
  constexpr Device(DeviceType type, DeviceIndex index = -1) : type_(type), index_(index) {}
  /// Parses a name such as `cpu`, `cuda` or `cuda:1`. Throws on a name of any other form.
  Device(const std::string& name);
  Device(const char* name) : Device(std::string(name)) {}

  /// These describe the device as it was named, so `index()` is -1 if no index was given.
  constexpr DeviceType type() const { return type_; }
  constexpr DeviceIndex index() const { return index_; }
  constexpr bool has_index() const { return index_ >= 0; }
  constexpr bool is_cpu() const { return type_ == kCPU; }
  constexpr bool is_cuda() const { return type_ == kCUDA; }
  constexpr bool is_mps() const { return type_ == kMPS; }
  /// The name that the constructor would take.
  std::string str() const;

  /// Compares the index too, so `cuda` differs from `cuda:0`.
  friend constexpr bool operator==(Device, Device) = default;

 private:
  DeviceType type_;
  DeviceIndex index_ = -1;
};

/// Prints as `cpu`, `cuda` or `cuda:1`.
std::ostream& operator<<(std::ostream& out, Device device);
std::ostream& operator<<(std::ostream& out, DeviceType type);

}  // namespace astern
#pragma GCC visibility pop
