#include "astern/nn/data/transforms.h"

#include "engine/fused.h"

namespace astern::data::transforms {
namespace {

template <class Item>
Tensor stack_member(std::vector<Item>& examples, Tensor Item::* member) {
  std::vector<Tensor> parts;
  parts.reserve(examples.size());
  for (Item& example : examples) parts.push_back(std::move(example.*member));
  return stack(parts);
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
