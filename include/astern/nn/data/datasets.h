// Sources of examples. In each base class, `Self` is the class that derives from it.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "astern/nn/data/example.h"

#pragma GCC visibility push(default)
namespace astern::serialize {
class InputArchive;
class OutputArchive;
}  // namespace astern::serialize

namespace astern::data {

namespace detail {

template <class T>
inline constexpr bool kIsOptional = false;
template <class T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

template <class Source, class Transform>
using MappedBatch = std::conditional_t<Source::is_stateful, std::optional<typename Transform::OutputBatchType>,
                                       typename Transform::OutputBatchType>;

}  // namespace detail

namespace datasets {

template <class SourceDataset, class AppliedTransform>
class MapDataset;

/// A data set that makes a whole batch at a time.
template <class Self, class Batch = std::vector<Example<>>, class BatchRequest = ArrayRef<size_t>>
class BatchDataset {
 public:
  /// The template's arguments, for loaders and transforms to read.
  using SelfType = Self;
  using BatchType = Batch;
  using BatchRequestType = BatchRequest;
  /// Whether it needs no sampler, and ends a pass itself by giving an empty optional.
  static constexpr bool is_stateful = detail::kIsOptional<Batch>;

  virtual ~BatchDataset() = default;

  /// `request` is what the sampler chose. A loader with workers calls this on their threads.
  virtual Batch get_batch(BatchRequest request) = 0;
  /// The number of examples, if it is known.
  virtual std::optional<size_t> size() const = 0;

  /// A data set that owns a copy of this one, and passes its batches through `transform`.
  template <class Transform>
  MapDataset<Self, Transform> map(Transform transform) & {
    return {static_cast<Self&>(*this), std::move(transform)};
  }
  template <class Transform>
  MapDataset<Self, Transform> map(Transform transform) && {
    return {std::move(static_cast<Self&>(*this)), std::move(transform)};
  }
};

/// A data set that gives any one example by its index.
template <class Self, class SingleExample = Example<>>
class Dataset : public BatchDataset<Self, std::vector<SingleExample>> {
 public:
  /// What `get` gives. A batch is a vector of them, in the order of the indices.
  using ExampleType = SingleExample;

  /// A loader with workers calls this on their threads, each on its own copy of the data set.
  virtual ExampleType get(size_t index) = 0;

  std::vector<ExampleType> get_batch(ArrayRef<size_t> indices) override {
    std::vector<ExampleType> examples;
    examples.reserve(indices.size());
    for (const size_t index : indices) examples.push_back(get(index));
    return examples;
  }
};

/// A data set that is asked only for a number of examples. It goes with `StreamSampler`.
template <class Self, class Batch = std::vector<Example<>>>
using StreamDataset = BatchDataset<Self, Batch, size_t>;

/// A data set that keeps its own place. A loader's workers share one, so with several, `get_batch` needs a lock.
template <class Self, class Batch = std::vector<Example<>>, class BatchRequest = size_t>
class StatefulDataset : public BatchDataset<Self, std::optional<Batch>, BatchRequest> {
 public:
  /// Starts a pass.
  virtual void reset() = 0;
  /// These keep the place in the pass.
  virtual void save(serialize::OutputArchive& archive) const = 0;
  virtual void load(serialize::InputArchive& archive) = 0;

  /// By `save` and `load`.
  friend serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const StatefulDataset& dataset) {
    dataset.save(archive);
    return archive;
  }
  friend serialize::InputArchive& operator>>(serialize::InputArchive& archive, StatefulDataset& dataset) {
    dataset.load(archive);
    return archive;
  }
};

/// What `map` gives.
template <class SourceDataset, class AppliedTransform>
class MapDataset : public BatchDataset<MapDataset<SourceDataset, AppliedTransform>,
                                       detail::MappedBatch<SourceDataset, AppliedTransform>,
                                       typename SourceDataset::BatchRequestType> {
 public:
  /// The template's arguments, the source's request, and the transform's result, which is optional if the source is
  /// stateful.
  using DatasetType = SourceDataset;
  using TransformType = AppliedTransform;
  using BatchRequestType = typename SourceDataset::BatchRequestType;
  using OutputBatchType = detail::MappedBatch<SourceDataset, AppliedTransform>;

  /// Owns both.
  MapDataset(SourceDataset source, AppliedTransform applied)
      : dataset_(std::move(source)), transform_(std::move(applied)) {}

  OutputBatchType get_batch(BatchRequestType request) override {
    auto batch = dataset_.get_batch(std::move(request));
    if constexpr (SourceDataset::is_stateful) {
      if (!batch) return std::nullopt;
      return transform_.apply_batch(std::move(*batch));
    } else {
      return transform_.apply_batch(std::move(batch));
    }
  }
  std::optional<size_t> size() const override { return dataset_.size(); }
  /// For a stateful source.
  void reset() { dataset_.reset(); }

  /// Its own copies.
  const SourceDataset& dataset() const { return dataset_; }
  const AppliedTransform& transform() const { return transform_; }

 private:
  SourceDataset dataset_;
  AppliedTransform transform_;
};

/// The same as `dataset.map(transform)`.
template <class Source, class Transform>
MapDataset<Source, Transform> map(Source dataset, Transform transform) {
  return {std::move(dataset), std::move(transform)};
}

/// A handle to a data set, so that a loader's workers share it rather than copy it. It takes no lock, so with several
/// workers, the data set's `get_batch` must be thread-safe.
template <class Underlying>
class SharedBatchDataset : public BatchDataset<SharedBatchDataset<Underlying>, typename Underlying::BatchType,
                                               typename Underlying::BatchRequestType> {
 public:
  /// Those of the shared data set.
  using BatchType = typename Underlying::BatchType;
  using BatchRequestType = typename Underlying::BatchRequestType;

  /// Throws if it is null.
  SharedBatchDataset(std::shared_ptr<Underlying> dataset) : dataset_(std::move(dataset)) {
    if (!dataset_) throw Error("SharedBatchDataset: the data set is null");
  }

  BatchType get_batch(BatchRequestType request) override { return dataset_->get_batch(std::move(request)); }
  std::optional<size_t> size() const override { return dataset_->size(); }
  /// For a stateful data set.
  void reset() { dataset_->reset(); }

  /// The data set that all copies of this handle share.
  Underlying& operator*() { return *dataset_; }
  const Underlying& operator*() const { return *dataset_; }
  Underlying* operator->() { return dataset_.get(); }
  const Underlying* operator->() const { return dataset_.get(); }

 private:
  std::shared_ptr<Underlying> dataset_;
};

/// A handle to a new `Underlying(args...)`.
template <class Underlying, class... Args>
SharedBatchDataset<Underlying> make_shared_dataset(Args&&... args) {
  return std::make_shared<Underlying>(std::forward<Args>(args)...);
}

/// The rows of one tensor.
struct TensorDataset : Dataset<TensorDataset, TensorExample> {
  /// Shares the tensor. Each example is a view of one row.
  explicit TensorDataset(Tensor rows) : tensor(std::move(rows)) {}
  /// Stacks them, so they must have one shape.
  explicit TensorDataset(const std::vector<Tensor>& rows) : tensor(stack(rows)) {}

  TensorExample get(size_t index) override;
  std::optional<size_t> size() const override;

  Tensor tensor;  ///< `[examples, ...]`.
};

}  // namespace datasets

/// The two usual bases, also without `datasets::`.
using datasets::BatchDataset;
using datasets::Dataset;

}  // namespace astern::data
#pragma GCC visibility pop
