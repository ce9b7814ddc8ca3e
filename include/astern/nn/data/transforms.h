// What a data set's `map` takes.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "astern/nn/data/example.h"

#pragma GCC visibility push(default)
namespace astern::data::transforms {

/// Changes a whole batch.
template <class InputBatch, class OutputBatch>
class BatchTransform {
 public:
  /// What the data set gives, and what the mapped one gives instead.
  using InputBatchType = InputBatch;
  using OutputBatchType = OutputBatch;

  virtual ~BatchTransform() = default;

  /// A loader with workers calls this on their threads.
  virtual OutputBatch apply_batch(InputBatch batch) = 0;
};

/// Changes each example of a batch.
template <class Input, class Output>
class Transform : public BatchTransform<std::vector<Input>, std::vector<Output>> {
 public:
  /// One example, before and after.
  using InputType = Input;
  using OutputType = Output;

  /// Called for each example of a batch, in order.
  virtual Output apply(Input input) = 0;

  std::vector<Output> apply_batch(std::vector<Input> inputs) override {
    std::vector<Output> outputs;
    outputs.reserve(inputs.size());
    for (auto&& input : inputs) outputs.push_back(apply(std::move(input)));
    return outputs;
  }
};

/// Changes each example's `data`, and leaves its target.
template <class Target = Tensor>
class TensorTransform : public Transform<Example<Tensor, Target>, Example<Tensor, Target>> {
 public:
  /// An example has one type before and after.
  using E = Example<Tensor, Target>;
  using InputType = E;
  using OutputType = E;

  /// Gives the new `data`. `input` may be a view of the data set's own tensor, so do not change it in place.
  virtual Tensor operator()(Tensor input) = 0;

  E apply(E example) override {
    example.data = (*this)(std::move(example.data));
    return example;
  }
};

// Each of those three, from a function.

/// Calls the function on each batch.
template <class Input, class Output = Input>
class BatchLambda : public BatchTransform<Input, Output> {
 public:
  using FunctionType = std::function<Output(Input)>;

  explicit BatchLambda(FunctionType function) : function_(std::move(function)) {}

  Output apply_batch(Input batch) override { return function_(std::move(batch)); }

 private:
  FunctionType function_;
};

/// Calls the function on each example.
template <class Input, class Output = Input>
class Lambda : public Transform<Input, Output> {
 public:
  using FunctionType = std::function<Output(Input)>;

  explicit Lambda(FunctionType function) : function_(std::move(function)) {}

  Output apply(Input input) override { return function_(std::move(input)); }

 private:
  FunctionType function_;
};

/// Calls the function on each example's `data`.
template <class Target = Tensor>
class TensorLambda : public TensorTransform<Target> {
 public:
  using FunctionType = std::function<Tensor(Tensor)>;

  explicit TensorLambda(FunctionType function) : function_(std::move(function)) {}

  Tensor operator()(Tensor input) override { return function_(std::move(input)); }

 private:
  FunctionType function_;
};

namespace detail {
Tensor per_channel(ArrayRef<double> values);
Tensor normalized(const Tensor& input, const Tensor& mean, const Tensor& stddev);
}  // namespace detail

/// `(data - mean) / stddev` for images of shape `[channels, height, width]`, with one value or one for each channel.
template <class Target = Tensor>
struct Normalize : TensorTransform<Target> {
  Normalize(ArrayRef<double> means, ArrayRef<double> stddevs)
      : mean(detail::per_channel(means)), stddev(detail::per_channel(stddevs)) {}

  Tensor operator()(Tensor input) override { return detail::normalized(input, mean, stddev); }

  /// float32, `[channels, 1, 1]`.
  Tensor mean, stddev;
};

/// Joins a batch's examples into one value: by deriving from this, or from a function.
template <class T, class Batch = std::vector<T>>
using Collation = BatchTransform<Batch, T>;
template <class T, class Batch = std::vector<T>>
using Collate = BatchLambda<Batch, T>;

/// Stacks the examples' data, and their targets, along a new first dimension.
template <class T = Example<>>
struct Stack;

/// The data must have one shape, and so must the targets.
template <>
struct Stack<Example<>> : Collation<Example<>> {
  Example<> apply_batch(std::vector<Example<>> examples) override;
};

/// For examples with no target.
template <>
struct Stack<TensorExample> : Collation<TensorExample> {
  TensorExample apply_batch(std::vector<TensorExample> examples) override;
};

}  // namespace astern::data::transforms
#pragma GCC visibility pop
