// LibTorch's settings and queries, and what users write their own kernels with.
#include <atomic>

#include "astern-torch/torch/torch.h"
#include "test/support/op_table.h"

namespace astern::test {
namespace {

TEST_CASE("the context remembers its settings, and absent devices say so") {
  at::globalContext().setBenchmarkCuDNN(true);
  CHECK(at::globalContext().benchmarkCuDNN());
  at::globalContext().setBenchmarkCuDNN(false);
  CHECK(at::hasCUDA() == torch::cuda::is_available());
  CHECK_FALSE(torch::mps::is_available());
  CHECK(torch::Device("mps").is_mps());
  CHECK_ERROR(torch::ones({1}, torch::kMPS), "the device mps is not available");
  at::set_num_interop_threads(3);
  CHECK(at::get_num_interop_threads() == 3);
  CHECK_ERROR(at::set_num_interop_threads(0), "must be from 1");
}

TEST_CASE("the old names for a tensor's type and its casts still work") {
  const torch::Tensor x = torch::tensor({1.5, -2.5}, torch::kFloat64);
  CHECK(x.type().toString() == "CPUDoubleType");
  CHECK(torch::zeros({1}, x.type()).dtype() == torch::kFloat64);
  CHECK(torch::_cast_Float(x).dtype() == torch::kFloat32);
  CHECK(torch::_cast_Long(x).equal(torch::tensor({1, -2})));
}

TEST_CASE("the solvers are in linalg too, as in older releases") {
  CHECK(torch::linalg::det(2 * torch::eye(2)).item<double>() == 4);
  CHECK(torch::linalg::solve(2 * torch::eye(2), torch::ones({2}), true).equal(torch::full({2}, 0.5)));
}

TEST_CASE("generators from the factories repeat their streams") {
  CHECK_SAME(torch::rand({4}, at::make_generator<at::CPUGeneratorImpl>(5)),
             torch::rand({4}, at::detail::createCPUGenerator(5)));
}

TEST_CASE("a storage is shared with views, and a pinned tensor is a copy") {
  const Tensor x = torch::arange(4.), pinned = x.pin_memory();
  CHECK(x[2].storage().is_alias_of(x.storage()));
  CHECK(x[2].storage().nbytes() == 16);
  static_cast<float*>(x[2].storage().data_ptr().get())[0] = 7;
  CHECK_SAME(x, tensor({7., 1., 2., 3.}));
  CHECK_SAME(pinned, torch::arange(4.));
}

TEST_CASE("an optimiser's state is keyed by the tensor's address") {
  const Tensor w = torch::ones({1}, torch::requires_grad());
  torch::optim::Adam adam({w});
  w.sum().backward();
  adam.step();
  CHECK(static_cast<torch::optim::AdamParamState&>(*adam.state().at(w.unsafeGetTensorImpl())).step() == 1);
}

TEST_CASE("a kernel of one's own is dispatched by dtype, and shared between threads") {
  const auto total = [](const Tensor& x) {
    return AT_DISPATCH_ALL_TYPES(x.scalar_type(), "total", [&] {
      const scalar_t* data = x.data_ptr<scalar_t>();
      const auto add = [&](int64_t first, int64_t last, double sum) {
        return std::accumulate(data + first, data + last, sum);
      };
      return at::parallel_reduce(0, x.numel(), 10, 0.0, add, std::plus());
    });
  };
  CHECK(total(torch::arange(1001)) == 500'500);
  CHECK(total(torch::arange(7.)) == 21);
  CHECK_ERROR(total(torch::ones({1}, torch::kBool)), "total: not implemented for the dtype Bool");
}

TEST_CASE("parallel_for covers its range once, may use ops, and passes on an error") {
  const int threads = at::get_num_threads();
  at::set_num_threads(4);
  const Tensor counts = torch::zeros({23}, torch::kInt64);
  std::atomic<int> runs_seen = 0;
  at::parallel_for(3, 23, 6, [&](int64_t first, int64_t last) {
    runs_seen |= 1 << at::get_thread_num();
    counts.slice(0, first, last).add_(1);
  });
  CHECK_ERROR(at::parallel_for(0, 8, 1, [](int64_t first, int64_t) { TORCH_CHECK_LT(first, 4); }),
              "first < 4 (4 and 4)");
  at::set_num_threads(threads);
  CHECK(runs_seen == 0b111);
  CHECK_SAME(counts, (torch::arange(23) >= 3).to(torch::kInt64));
  CHECK_FALSE(at::in_parallel_region());
}

}  // namespace
}  // namespace astern::test
