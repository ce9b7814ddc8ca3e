#include "astern/nn/data/samplers.h"

#include <algorithm>
#include <random>

#include "astern/nn/files/archive.h"
#include "core/checked.h"
#include "core/layout.h"
#include "dispatch/prim.h"
#include "engine/access.h"

namespace astern::data::samplers {
namespace {

using serialize::InputArchive;
using serialize::OutputArchive;
using Request = std::optional<std::vector<size_t>>;

// The next batch from a pass whose indices are `index_at(0)` to `index_at(size - 1)`, of which `given` have been
// returned already.
template <class IndexAt>
Request take(size_t batch_size, size_t size, size_t& given, const IndexAt& index_at) {
  if (given == size) return std::nullopt;
  std::vector<size_t> indices = host_list<size_t>("Sampler", std::min(batch_size, size - given));
  for (size_t& index : indices) index = index_at(given++);
  return indices;
}

// Shares are worked out from the sum of the size and the replicas, which must not wrap. The check also catches a
// negative int converted to `size_t`.
size_t checked_term(std::string_view what, size_t count) {
  if (count > size_t{kMostElements}) fail("DistributedSampler: {} must be at most 2^56, but is {}", what, count);
  return count;
}

void write_count(OutputArchive& archive, const std::string& key, size_t count) {
  archive.write(key, tensor(static_cast<int64_t>(count)), /*is_buffer=*/true);
}

size_t read_count(InputArchive& archive, const std::string& key) {
  Tensor count;
  archive.read(key, count, /*is_buffer=*/true);
  return count.item<int64_t>();
}

size_t read_place(InputArchive& archive, size_t size) {
  const size_t given = read_count(archive, "index");
  if (given > size) fail("load: the saved sampler had given {} indices, but this one has only {}", given, size);
  return given;
}

}  // namespace

void detail::check_rank(size_t rank, size_t num_replicas) {
  if (rank >= checked_term("num_replicas", num_replicas)) {
    fail("DistributedSampler: rank must be below num_replicas, but they are {} and {}", rank, num_replicas);
  }
}

void SequentialSampler::reset(std::optional<size_t> new_size) {
  size_ = new_size.value_or(size_);
  index_ = 0;
}

Request SequentialSampler::next(size_t batch_size) {
  return take(batch_size, size_, index_, [](size_t i) { return i; });
}

void SequentialSampler::save(OutputArchive& archive) const { write_count(archive, "index", index_); }
void SequentialSampler::load(InputArchive& archive) { index_ = read_place(archive, size_); }

RandomSampler::RandomSampler(int64_t size, Dtype index_dtype) : order_(randperm(size, index_dtype)) {}

void RandomSampler::reset(std::optional<size_t> new_size) {
  order_ = randperm(static_cast<int64_t>(new_size.value_or(order_.numel())), order_.dtype());
  index_ = 0;
}

Request RandomSampler::next(size_t batch_size) {
  const size_t count = std::min<size_t>(batch_size, order_.numel() - index_), first = index_;
  const Tensor part = order_.narrow(0, static_cast<int64_t>(first), static_cast<int64_t>(count)).to(kInt64);
  const auto* indices = static_cast<const int64_t*>(prim::read_data(engine::array_of(part), "a sampler"));
  return take(batch_size, order_.numel(), index_, [&](size_t i) { return indices[i - first]; });
}

void RandomSampler::save(OutputArchive& archive) const {
  write_count(archive, "index", index_);
  archive.write("indices", order_, /*is_buffer=*/true);
}

void RandomSampler::load(InputArchive& archive) {
  Tensor order;
  archive.read("indices", order, /*is_buffer=*/true);
  if (order.dim() != 1) fail("load: the saved sampler's order has shape {}, but must be a vector", order.sizes());
  index_ = read_place(archive, order.numel());
  order_ = order.contiguous();
}

void DistributedSequentialSampler::reset(std::optional<size_t> new_size) {
  size_ = new_size.value_or(size_);
  given_ = 0;
}

Request DistributedSequentialSampler::next(size_t batch_size) {
  checked_term("the size", size_);
  const size_t count = local_sample_count();
  return take(batch_size, count, given_, [&](size_t i) { return (rank_ * count + i) % size_; });
}

void DistributedSequentialSampler::save(OutputArchive& archive) const { write_count(archive, "index", given_); }
void DistributedSequentialSampler::load(InputArchive& archive) { given_ = read_place(archive, local_sample_count()); }

DistributedRandomSampler::DistributedRandomSampler(size_t size, size_t num_replicas, size_t rank, bool allow_duplicates)
    : DistributedSampler(size, num_replicas, rank, allow_duplicates) {
  DistributedRandomSampler::reset();
}

void DistributedRandomSampler::reset(std::optional<size_t> new_size) {
  size_ = checked_term("the size", new_size.value_or(size_));
  const size_t count = local_sample_count();
  std::vector<size_t> all = host_list<size_t>("DistributedSampler", count * num_replicas_);
  for (size_t i = 0; i < all.size(); ++i) all[i] = i % size_;
  // The standard library's shuffle gives LibTorch's order.
  std::shuffle(all.begin(), all.end(), std::mt19937(epoch_));
  share_ = ArrayRef<size_t>(all).slice(rank_ * count, count).vec();
  shuffled_epoch_ = epoch_;
  given_ = 0;
}

Request DistributedRandomSampler::next(size_t batch_size) {
  return take(batch_size, share_.size(), given_, [&](size_t i) { return share_[i]; });
}

void DistributedRandomSampler::save(OutputArchive& archive) const {
  write_count(archive, "index", given_);
  write_count(archive, "shuffled_epoch", shuffled_epoch_);
  write_count(archive, "epoch", epoch_);
}

void DistributedRandomSampler::load(InputArchive& archive) {
  const size_t given = read_place(archive, share_.size()), epoch = read_count(archive, "epoch");
  epoch_ = read_count(archive, "shuffled_epoch");
  reset();
  epoch_ = epoch;
  given_ = given;
}

void StreamSampler::reset(std::optional<size_t> new_size) {
  epoch_size_ = new_size.value_or(epoch_size_);
  given_ = 0;
}

std::optional<BatchSize> StreamSampler::next(size_t batch_size) {
  if (given_ == epoch_size_) return std::nullopt;
  BatchSize request(std::min(batch_size, epoch_size_ - given_));
  given_ += request.size();
  return request;
}

void StreamSampler::save(OutputArchive& archive) const { write_count(archive, "index", given_); }
void StreamSampler::load(InputArchive& archive) { given_ = read_place(archive, epoch_size_); }

}  // namespace astern::data::samplers
