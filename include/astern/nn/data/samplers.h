// Samplers choose which examples go into each batch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "astern/core/dtype.h"
#include "astern/nn/data/datasets.h"

#pragma GCC visibility push(default)
namespace astern::data::samplers {

/// The base of all. A loader calls its sampler only on the thread of the loop, so it needs no lock.
template <class BatchRequest = std::vector<size_t>>
class Sampler {
 public:
  /// What the data set's `get_batch` is given. For a loader, it must have a `size()`.
  using BatchRequestType = BatchRequest;

  virtual ~Sampler() = default;

  /// Starts a pass, over a data set of `new_size` examples if that is given.
  virtual void reset(std::optional<size_t> new_size = std::nullopt) = 0;
  /// A request for at most `batch_size` examples, or nothing at the end of the pass.
  virtual std::optional<BatchRequest> next(size_t batch_size) = 0;

  /// These keep the place in the pass.
  virtual void save(serialize::OutputArchive& archive) const = 0;
  virtual void load(serialize::InputArchive& archive) = 0;

  /// By `save` and `load`.
  friend serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const Sampler& sampler) {
    sampler.save(archive);
    return archive;
  }
  friend serialize::InputArchive& operator>>(serialize::InputArchive& archive, Sampler& sampler) {
    sampler.load(archive);
    return archive;
  }
};

/// Every index, in order.
class SequentialSampler : public Sampler<> {
 public:
  explicit SequentialSampler(size_t size) : size_(size) {}

  void reset(std::optional<size_t> new_size = std::nullopt) override;
  std::optional<std::vector<size_t>> next(size_t batch_size) override;
  void save(serialize::OutputArchive& archive) const override;
  void load(serialize::InputArchive& archive) override;

  /// How many indices this pass has given.
  size_t index() const noexcept { return index_; }

 private:
  size_t size_;
  size_t index_ = 0;
};

/// Every index, in an order that each pass draws anew from the default generator.
class RandomSampler : public Sampler<> {
 public:
  /// `index_dtype` is what the order is stored in, and must hold every index.
  explicit RandomSampler(int64_t size, Dtype index_dtype = kInt64);

  void reset(std::optional<size_t> new_size = std::nullopt) override;
  std::optional<std::vector<size_t>> next(size_t batch_size) override;
  void save(serialize::OutputArchive& archive) const override;
  void load(serialize::InputArchive& archive) override;

  /// How many indices this pass has given.
  size_t index() const noexcept { return index_; }

 private:
  Tensor order_;
  size_t index_ = 0;
};

namespace detail {
void check_rank(size_t rank, size_t num_replicas);
}

/// Gives one of `num_replicas` processes its share of the indices. The shares are equal: with `allow_duplicates` the
/// first few indices are repeated to make them so, and otherwise the last few are left out.
template <class BatchRequest = std::vector<size_t>>
class DistributedSampler : public Sampler<BatchRequest> {
 public:
  /// `size` is that of the whole data set. Throws unless `rank < num_replicas`.
  DistributedSampler(size_t size, size_t num_replicas = 1, size_t rank = 0, bool allow_duplicates = true)
      : size_(size), num_replicas_(num_replicas), rank_(rank), allow_duplicates_(allow_duplicates) {
    detail::check_rank(rank, num_replicas);
  }

  /// Takes effect at the next `reset`.
  void set_epoch(size_t epoch) { epoch_ = epoch; }
  size_t epoch() const { return epoch_; }

 protected:
  /// How many indices each share has.
  size_t local_sample_count() const { return (size_ + (allow_duplicates_ ? num_replicas_ - 1 : 0)) / num_replicas_; }

  size_t size_;
  size_t num_replicas_;
  size_t rank_;
  size_t epoch_ = 0;
  bool allow_duplicates_;
};

/// Each share is a run of consecutive indices.
class DistributedSequentialSampler : public DistributedSampler<> {
 public:
  using DistributedSampler::DistributedSampler;

  void reset(std::optional<size_t> new_size = std::nullopt) override;
  std::optional<std::vector<size_t>> next(size_t batch_size) override;
  void save(serialize::OutputArchive& archive) const override;
  void load(serialize::InputArchive& archive) override;

  /// The place in all the shares, laid end to end.
  size_t index() const noexcept { return rank_ * local_sample_count() + given_; }

 private:
  size_t given_ = 0;
};

/// The shares are cut from one shuffle. That depends on the epoch alone, so the processes agree whatever their seeds.
class DistributedRandomSampler : public DistributedSampler<> {
 public:
  /// Starts with the shuffle of epoch 0. Call `set_epoch` before each pass, or all have one order.
  DistributedRandomSampler(size_t size, size_t num_replicas = 1, size_t rank = 0, bool allow_duplicates = true);

  void reset(std::optional<size_t> new_size = std::nullopt) override;
  std::optional<std::vector<size_t>> next(size_t batch_size) override;
  void save(serialize::OutputArchive& archive) const override;
  void load(serialize::InputArchive& archive) override;

  /// The place in all the shares, laid end to end.
  size_t index() const noexcept { return rank_ * share_.size() + given_; }

 private:
  std::vector<size_t> share_;
  size_t shuffled_epoch_ = 0;
  size_t given_ = 0;
};

/// A base for requests that are not lists of indices.
struct CustomBatchRequest {
  virtual ~CustomBatchRequest() = default;

  /// The number of examples.
  virtual size_t size() const = 0;
};

/// A request for any examples, of a given number.
class BatchSize : public CustomBatchRequest {
 public:
  explicit BatchSize(size_t size) : size_(size) {}

  size_t size() const noexcept override { return size_; }
  operator size_t() const noexcept { return size_; }

 private:
  size_t size_;
};

/// Asks a `StreamDataset` for `epoch_size` examples in each pass.
class StreamSampler : public Sampler<BatchSize> {
 public:
  explicit StreamSampler(size_t epoch_size) : epoch_size_(epoch_size) {}

  void reset(std::optional<size_t> new_size = std::nullopt) override;
  std::optional<BatchSize> next(size_t batch_size) override;
  void save(serialize::OutputArchive& archive) const override;
  void load(serialize::InputArchive& archive) override;

 private:
  size_t epoch_size_;
  size_t given_ = 0;
};

}  // namespace astern::data::samplers
#pragma GCC visibility pop
