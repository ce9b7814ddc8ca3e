#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "astern/nn/data/loader_base.h"
#include "astern/nn/data/samplers.h"

#pragma GCC visibility push(default)
namespace astern::data {

/// Goes once through a loader's batches. Copies share their place. It must not outlive the loader.
template <class Batch>
class Iterator {
 public:
  /// What `std::iterator_traits` reads.
  using iterator_category = std::input_iterator_tag;
  using difference_type = std::ptrdiff_t;
  using value_type = Batch;
  using pointer = Batch*;
  using reference = Batch&;

  /// Past the end.
  Iterator() = default;
  /// For the loader's `begin`.
  explicit Iterator(std::shared_ptr<detail::Cursor> cursor) : cursor_(std::move(cursor)) {}

  /// These throw at the end of the pass, and pass on a failure to make a batch. A batch lives until the next `++`.
  Batch* operator->() const { return static_cast<Batch*>(detail::Cursor::batch(cursor_.get())); }
  Batch& operator*() const { return *operator->(); }
  Iterator& operator++() {
    detail::Cursor::advance(cursor_.get());
    return *this;
  }
  /// True of copies, and of two that are at the end. To tell, it may fetch a pass's first batch.
  bool operator==(const Iterator& other) const {
    return cursor_ == other.cursor_ || (is_at_end() && other.is_at_end());
  }

 private:
  bool is_at_end() const { return detail::Cursor::is_at_end(cursor_.get()); }

  std::shared_ptr<detail::Cursor> cursor_;
};

/// What both kinds of loader are: a range of batches, for one thread at a time. It cannot be copied or moved.
template <class Dataset, class Batch, class BatchRequest>
class DataLoaderBase : public detail::Loader {
 public:
  /// What the loop gets, and what the data set is asked with.
  using BatchType = Batch;
  using BatchRequestType = BatchRequest;

  /// Starts a pass, even if the last was left early. Advancing an iterator of an earlier pass then throws if there are
  /// workers, and otherwise takes a batch from the new one.
  Iterator<Batch> begin() { return Iterator<Batch>(std::make_shared<detail::Cursor>(*this, start_pass())); }
  /// The same for every pass.
  Iterator<Batch> end() { return {}; }

 protected:
  using Loader::Loader;
};

/// Asks a data set for the batches that a sampler chooses. Each worker has its own copy of the data set.
template <class Dataset, class Sampler>
class StatelessDataLoader
    : public DataLoaderBase<Dataset, typename Dataset::BatchType, typename Sampler::BatchRequestType> {
 public:
  /// Owns both. Throws if an option is out of range. No worker starts before `begin`.
  StatelessDataLoader(Dataset dataset, Sampler sampler, const DataLoaderOptions& options)
      : StatelessDataLoader::DataLoaderBase(options), sampler_(std::move(sampler)) {
    while (datasets_.size() < options.workers()) datasets_.push_back(std::make_unique<Dataset>(dataset));
    if (datasets_.empty()) datasets_.push_back(std::make_unique<Dataset>(std::move(dataset)));
  }
  ~StatelessDataLoader() override { this->join(); }

 private:
  void rewind() override { sampler_.reset(); }

  detail::Job next_job() override {
    const FullDataLoaderOptions& options = this->options();
    auto request = sampler_.next(options.batch_size);
    if (!request || (options.drop_last && request->size() < options.batch_size)) return nullptr;
    return [this, request = std::move(*request)](size_t worker) mutable {
      return std::make_shared<typename Dataset::BatchType>(datasets_[worker]->get_batch(std::move(request)));
    };
  }

  std::vector<std::unique_ptr<Dataset>> datasets_;
  Sampler sampler_;
};

/// Asks a stateful data set for batches until it has no more. The workers share it.
template <class Dataset>
class StatefulDataLoader
    : public DataLoaderBase<Dataset, typename Dataset::BatchType::value_type, typename Dataset::BatchRequestType> {
 public:
  /// Owns the data set, and resets it for each pass. Throws if `drop_last` is set, or an option is out of range.
  StatefulDataLoader(Dataset dataset, const DataLoaderOptions& options)
      : StatefulDataLoader::DataLoaderBase(options), dataset_(std::move(dataset)) {
    if (options.drop_last())
      throw Error("DataLoader: drop_last needs a sampler; a stateful data set sizes its batches");
  }
  ~StatefulDataLoader() override { this->join(); }

 private:
  void rewind() override { dataset_.reset(); }

  detail::Job next_job() override {
    return [this](size_t /*worker*/) {
      auto batch = dataset_.get_batch(this->options().batch_size);
      return batch ? std::make_shared<typename Dataset::BatchType::value_type>(std::move(*batch)) : nullptr;
    };
  }

  Dataset dataset_;
};

/// A loader, to be used as `for (auto& batch : *loader)`.
template <class Dataset, class Sampler>
  requires(!Dataset::is_stateful)
std::unique_ptr<StatelessDataLoader<Dataset, Sampler>> make_data_loader(Dataset dataset, Sampler sampler,
                                                                        const DataLoaderOptions& options) {
  return std::make_unique<StatelessDataLoader<Dataset, Sampler>>(std::move(dataset), std::move(sampler), options);
}

/// The same, with a sampler made from the data set's size; it throws if that is unknown. The default one shuffles.
template <class Sampler = samplers::RandomSampler, class Dataset>
  requires(!Dataset::is_stateful)
std::unique_ptr<StatelessDataLoader<Dataset, Sampler>> make_data_loader(Dataset dataset,
                                                                        const DataLoaderOptions& options = {}) {
  const std::optional<size_t> size = dataset.size();
  if (!size) throw Error("make_data_loader: the data set has no size to make a sampler from; pass a sampler");
  return make_data_loader(std::move(dataset), Sampler(*size), options);
}

/// A loader with no sampler: it asks the data set for `batch_size` examples until that gives none.
template <class Dataset>
  requires Dataset::is_stateful
std::unique_ptr<StatefulDataLoader<Dataset>> make_data_loader(Dataset dataset, const DataLoaderOptions& options = {}) {
  return std::make_unique<StatefulDataLoader<Dataset>>(std::move(dataset), options);
}

}  // namespace astern::data
#pragma GCC visibility pop
