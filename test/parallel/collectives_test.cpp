#include <cmath>

#include "test/cuda/full_cache.h"
#include "test/parallel/ranks.h"

namespace astern::test {
namespace {

using dist::ReduceOp;

TEST_CASE_METHOD(Ranks, "all_reduce gives every rank the reduction, in every dtype", "[device]") {
  const auto values_of = [&](int r) { return tensor({r + 1, 3 - r % 3, r % 2, 0}); };
  variable_list rows;
  for (int r = 0; r < size; ++r) rows.push_back(values_of(r));
  for (const Dtype dtype : {kBool, kUInt8, kInt8, kInt16, kInt32, kInt64, kHalf, kBFloat16, kFloat32, kFloat64}) {
    const Tensor all = stack(rows).to(dtype);
    const std::pair<ReduceOp, Tensor> cases[] = {{ReduceOp::kSum, all.sum(0)},
                                                 {ReduceOp::kProduct, all.prod(0)},
                                                 {ReduceOp::kMin, all.amin(0)},
                                                 {ReduceOp::kMax, all.amax(0)}};
    for (const auto& [op, expected] : cases) {
      const Tensor mine = values_of(rank).to(device, dtype);
      dist::all_reduce(mine, op);
      CHECK(mine.cpu().equal(expected.to(dtype)));
    }
  }
  const Tensor mean = scalar_tensor(rank, device);
  dist::all_reduce(mean, ReduceOp::kAvg);
  CHECK(mean.item<double>() == (size - 1) / 2.0);
}

TEST_CASE_METHOD(Ranks, "sums of bytes wrap round, as local ones do") {
  const Tensor bytes = full({256}, 200, kUInt8);
  dist::all_reduce(bytes);
  CHECK(bytes.equal(full({256}, 200 * size % 256, kUInt8)));
}

TEST_CASE_METHOD(Ranks, "collectives follow each rank's own strides, and touch nothing between them", "[device]") {
  const Tensor base = zeros({3, 8}, device), pattern = arange(6, kFloat32).view({2, 3});
  const Tensor view = rank == 0 ? base.slice(1, 0, 4, 2).t() : base.slice(0, 0, 2).slice(1, 1, 4);
  view.copy_(pattern * (rank + 1));
  const std::vector<Tensor> gathered = dist::all_gather(view);
  REQUIRE(std::ssize(gathered) == size);
  for (int r = 0; r < size; ++r) CHECK(gathered[r].equal(pattern.to(device) * (r + 1)));

  dist::broadcast(view, size - 1);
  CHECK(view.cpu().equal(pattern * size));
  dist::all_reduce(view);
  CHECK(view.cpu().equal(pattern * size * size));
  CHECK(base.sum().item<double>() == 15 * size * size);
}

TEST_CASE_METHOD(Ranks, "a collective runs on a GPU that the cache has filled", "[device]") {
  if (device.is_cpu()) return;
  const Tensor values = ones({70'000}, device);
  dist::all_reduce(ones({1}, device));  // Which connects the GPUs.
  fill_cache(device);
  dist::broadcast(values);
  CHECK(values.sum().item<int>() == 70'000);
}

TEST_CASE_METHOD(Ranks, "collectives take empty tensors and large ones", "[device]") {
  const Tensor none = empty({0, 3}, device);
  dist::all_reduce(none);
  dist::broadcast(none);
  CHECK(dist::all_gather(none).back().sizes() == none.sizes());

  manual_seed(rank);
  const Tensor large = randn({300'001}).to(device), expected = stack(dist::all_gather(large)).sum(0);
  dist::all_reduce(large);
  CHECK(large.allclose(expected, 1e-5, 1e-5));
  CHECK(agree_on(large));
}

TEST_CASE_METHOD(Ranks, "ranks that make different calls all get an error, and can go on") {
  const bool is_last = rank == size - 1;
  const Tensor x = ones({is_last ? 3 : 2}), y = ones({2});
  const std::string last = std::to_string(size - 1);
  CHECK_ERROR(dist::all_reduce(x), "rank 0 calls all_reduce of float32 [2] with kSum, but rank " + last +
                                       " calls all_reduce of float32 [3] with kSum");
  CHECK(x.equal(ones_like(x)));
  CHECK_ERROR(dist::all_reduce(y, is_last ? ReduceOp::kMax : ReduceOp::kSum), "with kMax");
  CHECK_ERROR(dist::broadcast(y, rank), "from rank 1");
  CHECK_ERROR(is_last ? dist::barrier() : dist::broadcast(y), "rank " + last + " calls barrier");
  CHECK_ERROR(dist::all_reduce(is_last ? Tensor() : y), "calls all_reduce in vain: the tensor is undefined");
  dist::all_reduce(y);
  CHECK(y.equal(full({2}, size, kFloat32)));
}

TEST_CASE_METHOD(Ranks, "collectives refuse bad arguments") {
  CHECK_ERROR(dist::all_reduce(Tensor()), "all_reduce: the tensor is undefined");
  CHECK_ERROR(dist::all_reduce(ones({2}, kInt32), ReduceOp::kAvg), "kAvg needs a floating dtype");
  CHECK_ERROR(dist::broadcast(ones({2}), size), "there is no rank");
  CHECK_ERROR(dist::broadcast(ones({2}), -1), "there is no rank -1");
  CHECK_ERROR(dist::init_process_group(), "there is a process group already");

  const Tensor weight = leaf({1, 2});
  CHECK_ERROR(dist::all_reduce(weight * 2), "requires grad");
  CHECK_ERROR(dist::all_gather(weight), "requires grad");
  const NoGradGuard no_grad;
  dist::all_reduce(weight, ReduceOp::kMax);
  CHECK_VALUES(weight, {1, 2});
}

TEST_CASE_METHOD(Ranks, "a collective in a compiled function or a traced hook runs on every call") {
  const LogCapture log;
  const auto summed = compile(
      [](In x) {
        Tensor y = x * 2;
        dist::all_reduce(y);
        return y;
      },
      {.frozen = true});
  const Tensor weight = leaf({1});
  weight.register_post_accumulate_grad_hook(traced([](In p) { dist::all_reduce(p.grad()); }));
  const CompiledAutograd compiled;
  for (int i = 1; i < 4; ++i) {
    CHECK(summed(full({1}, i, kFloat32)).item<double>() == 2 * i * size);
    weight.mutable_grad().reset();
    (weight * i).sum().backward();
    CHECK(weight.grad().item<double>() == i * size);
  }
  CHECK(log.text().find("calls all_reduce") != std::string::npos);
}

TEST_CASE_METHOD(Ranks, "a group can be destroyed, and made again") {
  const nn::Linear model(2, 1);
  nn::parallel::DistributedDataParallel replica(model);
  CHECK(dist::get_local_rank() == rank);
  dist::destroy_process_group();
  dist::destroy_process_group();
  CHECK_FALSE(dist::is_initialized());
  CHECK_ERROR(dist::get_rank(), "call distributed::init_process_group() first");
  CHECK_ERROR(dist::barrier(), "there is no process group");
  CHECK_ERROR(dist::init_process_group({.timeout = {}}), "the timeout must be positive");

  const Ranks again;
  CHECK_ERROR(replica(ones({1, 2})).sum().backward(), "its process group has been destroyed");
  CHECK(dist::all_gather(scalar_tensor(rank)).back().item<int>() == size - 1);
}

}  // namespace
}  // namespace astern::test
