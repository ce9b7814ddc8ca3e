#include "tracing/tensor_fields.h"

#include <utility>

#include "core/check.h"
#include "core/words.h"
#include "engine/tensor_impl.h"

namespace astern::tracing {
namespace {

// An entry is one word of flags, dtype and device, then the sizes, then the strides.
constexpr int64_t kUndefined = 1 << 5, kNumber = 1 << 6, kInference = 1 << 7;
constexpr int kDtypeShift = 8, kDeviceShift = 16;

constexpr std::pair<int64_t, const char*> kRemarks[] = {
    {kNumber, "a scalar"},
    {kInference, "an inference tensor"},
    {kRequiresGrad, "requires grad"},
    {kHasHistory, "has a history"},
    {kChangedSinceSaved, "changed since it was saved"},
    {kDonated, "held by nothing else"},
};

}  // namespace

void add_tensor(cache::Signature& signature, const cache::Field& field, const Tensor& tensor, int64_t notes) {
  if (!tensor.defined()) return signature.add(field, notes | kUndefined);
  const engine::TensorImpl& impl = *tensor.impl();
  const Array& array = impl.array;
  signature.add(field, notes | (impl.is_number ? kNumber : 0) | (impl.is_inference ? kInference : 0) |
                           static_cast<int64_t>(array.dtype()) << kDtypeShift |
                           word_of(array.device()) << kDeviceShift);
  signature.extend(array.sizes());
  signature.extend(array.strides());
}

std::string describe_tensor(IntArrayRef values) {
  const int64_t head = values[0];
  if ((head & kUndefined) != 0) return (head & kReleased) != 0 ? "freed" : "undefined";
  const IntArrayRef sizes = values.slice(1, values.size() / 2);
  const IntArrayRef strides = values.slice(1 + sizes.size());
  const Device device = device_in(head >> kDeviceShift);

  std::string text = fmt::format("{} {}", static_cast<Dtype>(head >> kDtypeShift), sizes);
  if (strides != Layout::contiguous(sizes).strides) text += fmt::format(" with strides {}", strides);
  if (!device.is_cpu()) text += " on " + device.str();
  for (const auto& [flag, remark] : kRemarks) {
    if ((head & flag) != 0) text += fmt::format(" ({})", remark);
  }
  return text;
}

}  // namespace astern::tracing
