#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "astern/astern.h"
#include "test/support/catch.h"

namespace astern::data {
namespace {

using namespace samplers;
using namespace transforms;
using Indices = std::vector<size_t>;
using Batches = std::vector<Indices>;

// Each example is its own index.
struct Numbers : Dataset<Numbers, size_t> {
  explicit Numbers(
      size_t size, std::function<void(size_t)> visit = [](size_t) {})
      : count(size), on_get(std::move(visit)) {}

  size_t get(size_t index) override {
    on_get(index);
    return index;
  }
  std::optional<size_t> size() const override { return count; }

  size_t count;
  std::function<void(size_t)> on_get;
};

struct Images : Dataset<Images> {
  Example<> get(size_t index) override { return {full({2, 1, 3}, index, kFloat32), tensor(10 * index)}; }
  std::optional<size_t> size() const override { return 3; }
};

// Counts to five, whatever thread asks.
struct Counter : datasets::StatefulDataset<Counter, Indices> {
  std::optional<Indices> get_batch(size_t count) override {
    Indices batch;
    for (size_t value = 0; batch.size() < count && (value = next++) < 5;) batch.push_back(value);
    return batch.empty() ? std::nullopt : std::optional(batch);
  }
  std::optional<size_t> size() const override { return std::nullopt; }
  void reset() override { next = 0; }
  void save(serialize::OutputArchive& archive) const override { archive.write("next", tensor(next.load())); }
  void load(serialize::InputArchive& archive) override {
    Tensor saved;
    archive.read("next", saved);
    next = saved.item<int64_t>();
  }

  std::atomic<size_t> next = 0;
};

struct Sizes : datasets::StreamDataset<Sizes, Indices> {
  Indices get_batch(size_t count) override { return {count}; }
  std::optional<size_t> size() const override { return std::nullopt; }
};

auto in_order(const Numbers& numbers, const DataLoaderOptions& options) {
  return make_data_loader<SequentialSampler>(numbers, options);
}

Batches pass_of(const auto& loader) { return {loader->begin(), loader->end()}; }

Indices rest_of(Sampler<>& sampler) {
  Indices all;
  while (const auto batch = sampler.next(3)) all.insert(all.end(), batch->begin(), batch->end());
  return all;
}

Indices sorted(const Batches& batches) {
  Indices all;
  for (const Indices& batch : batches) all.insert(all.end(), batch.begin(), batch.end());
  std::ranges::sort(all);
  return all;
}

TEST_CASE("A loader gives the sampler's batches in order, pass after pass, with any number of workers") {
  const auto options = DataLoaderOptions(2).workers(GENERATE(0, 1, 3));
  const auto loader = in_order(Numbers(5), options);
  for (int pass = 0; pass < 2; ++pass) CHECK(pass_of(loader) == Batches{{0, 1}, {2, 3}, {4}});
  CHECK(pass_of(in_order(Numbers(5), DataLoaderOptions(options).drop_last(true))) == Batches{{0, 1}, {2, 3}});
  CHECK(pass_of(make_data_loader(Numbers(0), options)).empty());
  CHECK(pass_of(make_data_loader(Sizes(), StreamSampler(5), options)) == Batches{{2}, {2}, {1}});
}

TEST_CASE("The default sampler shuffles anew for each pass, as manual_seed decides") {
  const auto two_passes = [](uint64_t seed, size_t workers) {
    manual_seed(seed);
    const auto loader = make_data_loader(Numbers(20), DataLoaderOptions(8).workers(workers));
    return std::vector{pass_of(loader), pass_of(loader)};
  };
  const auto passes = two_passes(1, 0);
  Indices all(20);
  std::iota(all.begin(), all.end(), 0);
  CHECK(sorted(passes[0]) == all);
  CHECK(sorted(passes[1]) == all);
  CHECK(passes[0] != passes[1]);
  CHECK(passes == two_passes(1, 2));
  CHECK(passes != two_passes(2, 0));
}

TEST_CASE("Transforms apply in the order in which they were mapped") {
  auto images = Images()
                    .map(Normalize<>({1, 2}, 0.5))
                    .map(TensorLambda<>([](const Tensor& x) { return x + 1; }))
                    .map(Lambda<Example<>>([](const Example<>& e) { return Example<>(e.data, -e.target); }))
                    .map(Stack<>());
  CHECK(images.size() == 3);
  const Example<> batch = images.get_batch({2, 0});
  CHECK(equal(batch.data, tensor({{3.0, 1.0}, {-1.0, -3.0}}).view({2, 2, 1, 1}).expand({2, 2, 1, 3})));
  CHECK(equal(batch.target, tensor({-20, 0})));

  const auto total = [](const Indices& all) { return std::reduce(all.begin(), all.end()); };
  CHECK(datasets::map(Numbers(9), Collate<size_t>(total)).get_batch({3, 8}) == 11);
}

TEST_CASE("Stack gives what stack does, whatever the examples' layouts and dtypes") {
  const Tensor x = arange(8.0).view({2, 2, 2});
  const auto stacked = [](const Tensor& a, const Tensor& b) { return Stack<TensorExample>().apply_batch({a, b}).data; };
  for (const auto& [a, b] :
       {std::pair{x[1], x[0]}, {x[0], x[1].t()}, {x[0].to(kInt32), x[1]}, {ones({0}), ones({0})}}) {
    const Tensor batch = stacked(a, b), expected = stack({a, b});
    CHECK(batch.dtype() == expected.dtype());
    CHECK(equal(batch, expected));
  }
  CHECK_ERROR(stacked(x[0], x[1].flatten()), "tensor 1 has shape [4], but tensor 0 has shape [2, 2]");
  CHECK_ERROR(stacked(Tensor(), x), "undefined");
  CHECK_ERROR(Stack<>().apply_batch({}), "the list of tensors is empty");
}

TEST_CASE("A tensor's rows can be batched, and gradients flow back to it") {
  const Tensor rows = arange(6.0).view({3, 2}).requires_grad_();
  auto dataset = datasets::TensorDataset(rows).map(Stack<TensorExample>());
  const Tensor batch = dataset.get_batch({2, 0}).data;
  CHECK(equal(batch, tensor({{4.0, 5.0}, {0.0, 1.0}})));
  batch.sum().backward();
  CHECK(equal(rows.grad().sum(1), tensor({2.0, 0.0, 2.0})));
  CHECK_ERROR(dataset.get_batch({3}), "index 3 is out of range");
}

TEST_CASE("A stateful data set is shared by the workers, and reset for each pass") {
  const auto options = DataLoaderOptions(2).workers(GENERATE(0, 3));
  auto counter = datasets::make_shared_dataset<Counter>();
  const auto loader = make_data_loader(counter.map(Lambda<size_t>([](size_t i) { return 2 * i; })), options);
  for (int pass = 0; pass < 2; ++pass) CHECK(sorted(pass_of(loader)) == Indices{0, 2, 4, 6, 8});
  CHECK(counter->next > 5);
  CHECK_ERROR(make_data_loader(counter, DataLoaderOptions().drop_last(true)), "drop_last needs a sampler");
}

TEST_CASE("A loop that is left early can be run again, and the loader destroyed or joined at any point") {
  const auto loader = in_order(Numbers(50), DataLoaderOptions(1).workers(GENERATE(0, 4)));
  for (size_t last = 0; last < 50; last += 7) {
    size_t expected = 0;
    for (const Indices& batch : *loader) {
      REQUIRE(batch == Indices{expected});
      if (expected++ == last) break;
    }
    if (last % 2 == 0) loader->join();
  }
}

TEST_CASE("A worker's exception reaches the loop in its batch's place, and the pass can go on") {
  const Numbers numbers(4, [](size_t index) {
    if (index == 1) throw std::out_of_range("no such file");
    if (index == 2) throw 7;
  });
  const auto loader = in_order(numbers, DataLoaderOptions().workers(2).max_jobs(GENERATE(1, 4)));
  auto batch = loader->begin();
  CHECK(*batch == Indices{0});
  try {
    ++batch;
    FAIL("nothing was thrown");
  } catch (const WorkerException& error) {
    CHECK_CONTAINS(error.what(), "a worker threw: no such file");
    CHECK_THROWS_AS(std::rethrow_exception(error.original_exception), std::out_of_range);
  }
  CHECK_ERROR(++batch, "not a std::exception");
  CHECK(*++batch == Indices{3});
  CHECK(++batch == loader->end());
  CHECK_THROWS_AS(pass_of(in_order(numbers, 1)), std::out_of_range);
}

TEST_CASE("A slow batch is overtaken only without enforce_ordering, and otherwise runs into the timeout") {
  std::promise<void> gate;
  const Numbers numbers(2, [opened = gate.get_future().share()](size_t index) {
    if (index == 0) opened.wait();
  });
  const auto options = DataLoaderOptions().workers(2);
  const auto unordered = in_order(numbers, DataLoaderOptions(options).enforce_ordering(false));
  const auto impatient = in_order(numbers, DataLoaderOptions(options).timeout(std::chrono::milliseconds(20)));
  auto batch = unordered->begin();
  CHECK(*batch == Indices{1});
  CHECK_ERROR(*impatient->begin(), "within the timeout of 20 ms");
  gate.set_value();
  CHECK(*++batch == Indices{0});
}

TEST_CASE("Workers stay at most max_jobs batches ahead") {
  std::atomic<size_t> asked_for = 1, too_early = 0;
  const Numbers numbers(200, [&](size_t index) { too_early += index >= asked_for + 2; });
  const auto loader = in_order(numbers, DataLoaderOptions().workers(4).max_jobs(2));
  for ([[maybe_unused]] const Indices& batch : *loader) ++asked_for;
  CHECK(asked_for == 201);
  CHECK(too_early == 0);
}

#ifndef __SANITIZE_THREAD__  // It allows no new thread after a fork.
TEST_CASE("A forked child gets workers of its own") {
  auto loader = in_order(Numbers(3), DataLoaderOptions(2).workers(2));
  const Batches expected = pass_of(loader);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool is_right = pass_of(loader) == expected;
    loader.reset();
    _exit(is_right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}
#endif

TEST_CASE("Distributed samplers share out the indices as LibTorch's do") {
  const auto shares = []<class Kind>(std::type_identity<Kind>, size_t size, bool allow_duplicates) {
    Batches all;
    for (size_t rank = 0; rank < 3; ++rank) {
      Kind sampler(1, 3, rank, allow_duplicates);
      sampler.set_epoch(2);
      sampler.reset(size);
      all.push_back(rest_of(sampler));
      CHECK(sampler.index() == (rank + 1) * all[0].size());
    }
    return all;
  };
  const std::type_identity<DistributedSequentialSampler> sequential;
  const std::type_identity<DistributedRandomSampler> random;
  CHECK(shares(sequential, 10, true) == Batches{{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 0, 1}});
  CHECK(shares(sequential, 10, false) == Batches{{0, 1, 2}, {3, 4, 5}, {6, 7, 8}});
  CHECK(shares(random, 10, true) == Batches{{5, 0, 3, 1}, {8, 1, 6, 2}, {7, 9, 0, 4}});
  CHECK(shares(random, 10, false) == Batches{{5, 6, 2}, {4, 8, 3}, {0, 7, 1}});
  CHECK(shares(random, 1, true) == Batches{{0}, {0}, {0}});
  CHECK(shares(random, 0, true) == Batches(3));
}

TEST_CASE("A saved sampler resumes in the middle of its pass") {
  const auto check_resumes = [](Sampler<>&& saved, Sampler<>&& loaded) {
    std::stringstream file;
    saved.next(2);
    save(saved, file);
    load(loaded, file);
    CHECK(rest_of(loaded) == rest_of(saved));
  };
  check_resumes(SequentialSampler(9), SequentialSampler(9));
  check_resumes(RandomSampler(9, kInt32), RandomSampler(9));
  check_resumes(DistributedSequentialSampler(9, 2, 1), DistributedSequentialSampler(9, 2, 1));
  DistributedRandomSampler later(9, 2, 1);
  later.set_epoch(3);
  later.reset();
  later.set_epoch(4);
  check_resumes(std::move(later), DistributedRandomSampler(9, 2, 1));
  CHECK_ERROR(check_resumes(SequentialSampler(9), SequentialSampler(1)),
              "had given 2 indices, but this one has only 1");
}

TEST_CASE("Bad loader options and spent iterators are refused") {
  CHECK_ERROR(in_order(Numbers(1), 0), "batch_size must be 1 or more");
  CHECK_ERROR(in_order(Numbers(1), DataLoaderOptions().workers(-1)), "workers must be at most");
  CHECK_ERROR(in_order(Numbers(1), DataLoaderOptions().workers(1).max_jobs(0)), "max_jobs must be 1 or more");
  CHECK_ERROR(make_data_loader<StreamSampler>(Sizes()), "the data set has no size");
  CHECK_ERROR(DistributedRandomSampler(5, 2, 2), "rank must be below num_replicas");

  const auto loader = in_order(Numbers(1), DataLoaderOptions().workers(1));
  CHECK_ERROR(*loader->end(), "at the end");
  CHECK_ERROR(++ ++loader->begin(), "at the end");
  auto stale = loader->begin();
  loader->begin();
  CHECK_ERROR(++stale, "pass was ended by begin()");
}

TEST_CASE("Every worker gets a copy of the data set, and none gets the original") {
  // Each example is the number of the copy that gave it. The original is 0.
  struct Numbered : Dataset<Numbered, size_t> {
    explicit Numbered(size_t& counter) : copies(&counter) {}
    Numbered(const Numbered& other) : Dataset(other), copies(other.copies), number(++*copies) {}
    Numbered(Numbered&&) = default;

    size_t get(size_t /*index*/) override { return number; }
    std::optional<size_t> size() const override { return 32; }

    size_t* copies;
    size_t number = 0;
  };
  const size_t workers = GENERATE(0, 1, 4);
  size_t copies = 0;
  const auto loader = make_data_loader(Numbered(copies), DataLoaderOptions().workers(workers));
  CHECK(copies == workers);
  for (const Indices& batch : *loader) CHECK((batch[0] == 0) == (workers == 0));
}

}  // namespace
}  // namespace astern::data
