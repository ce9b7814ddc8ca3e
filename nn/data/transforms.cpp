#include "astern/nn/data/transforms.h"

#include <algorithm>
#include <cstring>

#include "dispatch/prim.h"
#include "dispatch/recorder.h"
#include "engine/access.h"
#include "engine/fused.h"

namespace astern::data::transforms {
namespace {

// Whether stacking is just laying bytes end to end, with no history to record.
bool are_plain_and_alike(const std::vector<Tensor>& parts) {
  return !parts.empty() && std::ranges::all_of(parts, [&](const Tensor& part) {
    if (!part.defined() || part.requires_grad()) return false;
    const Array &array = engine::array_of(part), &first = engine::array_of(parts[0]);
    return array.numel() > 0 && !array.is_fake() && array.device().is_cpu() && array.dtype() == first.dtype() &&
           array.sizes() == first.sizes() && array.layout().is_contiguous();
  });
}

// An example is often so small that launching a kernel for it would cost several times the copy.
Tensor stack_bytes(const std::vector<Tensor>& parts) {
  constexpr const char* kCause = "a data loader";
  Dims sizes = parts[0].sizes();
  sizes.insert_at(0, std::ssize(parts));
  Tensor batch = empty(sizes, parts[0].options());
  auto* target = static_cast<char*>(prim::write_data(engine::array_of(batch), kCause));
  const size_t bytes = parts[0].nbytes();
  for (size_t i = 0; i < parts.size(); ++i)
    std::memcpy(target + i * bytes, prim::read_data(engine::array_of(parts[i]), kCause), bytes);
  return batch;
}

template <class Item>
Tensor stack_member(std::vector<Item>& examples, Tensor Item::* member) {
  std::vector<Tensor> parts;
  parts.reserve(examples.size());
  for (Item& example : examples) parts.push_back(std::move(example.*member));
  return dispatch::Recorder::active() == nullptr && are_plain_and_alike(parts) ? stack_bytes(parts) : stack(parts);
}

}  // namespace

Tensor detail::per_channel(ArrayRef<double> values) { return tensor(values, kFloat32).view({-1, 1, 1}); }

Tensor detail::normalized(const Tensor& input, const Tensor& mean, const Tensor& stddev) {
  return engine::fused([](const Tensor& x, const Tensor& mean, const Tensor& stddev) { return (x - mean) / stddev; },
                       input, mean, stddev);
}

Example<> Stack<Example<>>::apply_batch(std::vector<Example<>> examples) {
  return {stack_member(examples, &Example<>::data), stack_member(examples, &Example<>::target)};
}

TensorExample Stack<TensorExample>::apply_batch(std::vector<TensorExample> examples) {
  return stack_member(examples, &TensorExample::data);
}

}  // namespace astern::data::transforms
