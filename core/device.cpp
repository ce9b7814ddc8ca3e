#include "astern/core/device.h"

#include <charconv>
#include <ostream>

#include "core/check.h"

namespace astern {

Device::Device(const std::string& name)
    : type_(name.starts_with("cuda")  ? kCUDA
            : name.starts_with("mps") ? kMPS
                                      : kCPU) {
  if (const size_t colon = name.find(':'); colon != std::string::npos) {
    std::from_chars(name.data() + colon + 1, name.data() + name.size(), index_);
  }
  if (str() != name) fail("Device: \"{}\" is not a device; write cpu, cuda or cuda:N", name);
}

std::string Device::str() const {
  const std::string type = is_cpu() ? "cpu" : is_cuda() ? "cuda" : "mps";
  return has_index() ? type + ":" + std::to_string(index_) : type;
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << device.str(); }
std::ostream& operator<<(std::ostream& out, DeviceType type) { return out << Device(type); }

}  // namespace astern
