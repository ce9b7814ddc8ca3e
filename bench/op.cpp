// Times single eager calls, against astern or LibTorch. compare_ops.py starts it, and talks to it in lines:
//
//   op                                          prints the calls, as JSON
//   SIZE LAYOUT DTYPE PASS NUMBER MS            times that call for so long, and prints its time and a sum of its
//   results
//
// SIZE is tiny or large, LAYOUT dense or transposed, DTYPE float32, float64 or bfloat16, and PASS forward or both.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <iomanip>
#include <iostream>
#include <string>

#include "bench/ops/ops.h"
#include "bench/workloads/source.h"

namespace {

using namespace single_ops;

struct Setting {
  std::string size, layout, dtype, pass;

  bool operator==(const Setting&) const = default;
};

Inputs inputs_for(const Setting& setting) {
  const bool is_large = setting.size == "large", is_transposed = setting.layout == "transposed";
  const int64_t rows = is_large ? 1500 : 4, columns = is_large ? 1404 : 6, channels = is_large ? 32 : 4,
                side = is_large ? 90 : 6;
  workloads::Source source(torch::kCPU);
  const auto laid_out = [&](const Tensor& dense) {
    if (!is_transposed || dense.dim() == 1) return dense;
    return dense.dim() <= 3 ? dense.mT().contiguous().mT() : dense.contiguous(torch::MemoryFormat::ChannelsLast);
  };
  const auto constant = [&](const Tensor& values) {
    return laid_out(values.to(setting.dtype == "float64"    ? torch::kFloat64
                              : setting.dtype == "bfloat16" ? torch::kBFloat16
                                                            : torch::kFloat32));
  };
  const auto real = [&](const Sizes& sizes, double middle = 0, double reach = 2) {
    return constant(source.uniform(sizes, reach) + middle).requires_grad_(setting.pass == "both");
  };
  const int64_t order = is_large ? 400 : 4;
  const auto dominant = [&](const Tensor& values) {
    const Tensor matrices = values + values.mT() + 2 * torch::eye(values.size(-1));
    return constant(matrices).requires_grad_(setting.pass == "both");
  };
  const Sizes matrix{rows, columns};
  return {rows,
          columns,
          real(matrix),
          real(matrix),
          real(matrix),
          real(matrix, 0.5, 0.45),
          real(matrix, 0.5, 0.45),
          real({columns}),
          real({is_large ? 64 : 4, columns}, 0, 0.1),
          laid_out(source.uniform(matrix) > 0),
          constant(source.labels(matrix, 2) * 2 - 1),
          laid_out(source.labels(matrix, columns)),
          source.labels({rows}, columns),
          source.labels({rows}, rows),
          source.uniform({rows}).argsort(),
          real({is_large ? 8 : 1, channels, side, side}),
          real({channels}),
          real({channels, channels, 3, 3}),
          dominant(source.uniform({order, order}, 0.5 / std::sqrt(order))),
          dominant(source.uniform({is_large ? 100'000 : 4, 3, 3}, 0.3))};
}

// The least time of a call, in microseconds. Short calls are timed several at once.
double microseconds_of(const std::function<void()>& call, std::chrono::milliseconds total) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds kLeastBurst(20);
  std::chrono::duration<double, std::micro> least = std::chrono::hours(1);
  const Clock::time_point end = Clock::now() + total;
  for (int bursts = 0, calls = 1; bursts < 2 || Clock::now() < end; ++bursts) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < calls; ++i) call();
    const std::chrono::duration<double, std::micro> time = Clock::now() - start;
    least = std::min(least, time / calls);
    if (time < kLeastBurst) calls *= 2;
  }
  return least.count();
}

double magnitude(const Tensor& tensor) {
  return tensor.detach().abs().sum(torch::kFloat64).nan_to_num().item<double>();
}

// Prints no time for backward through an op that has none.
void time_op(const Op& op, const Inputs& in, bool has_backward, std::chrono::milliseconds total) {
  const Tensor result = op.run(in);
  if (!has_backward) {
    const double sum = magnitude(result.dtype() == torch::kBool ? result.to(torch::kInt32) : result);
    std::printf("{\"us\": %g, \"sum\": %.9g}\n", microseconds_of([&] { op.run(in); }, total), sum);
    return;
  }
  if (!result.requires_grad()) {
    std::puts("{}");
    return;
  }
  const Tensor grad =
      torch::empty_like(result).copy_(torch::arange(result.numel()).remainder(97).view(result.sizes()) + 1);
  const std::vector<Tensor> all{in.x,      in.y,      in.z,    in.p,       in.q,      in.row,
                                in.weight, in.images, in.gain, in.filters, in.square, in.many};
  const std::vector<Tensor> gradients =
      torch::autograd::grad({result}, all, {grad}, false, false, /*allow_unused=*/true);
  std::vector<Tensor> used;
  double sum = 0;
  for (size_t i = 0; i < all.size(); ++i) {
    if (!gradients[i].defined()) continue;
    used.push_back(all[i]);
    sum += magnitude(gradients[i]);
  }
  std::printf("{\"us\": %g, \"sum\": %.9g}\n",
              microseconds_of([&] { torch::autograd::grad({op.run(in)}, used, {grad}); }, total), sum);
}

}  // namespace

int main() try {
  Ops ops;
  for (const Ops& table : {pointwise_ops(), structural_ops(), layer_ops(), science_ops(), random_ops()})
    ops.insert(ops.end(), table.begin(), table.end());
  std::cout << "{\"first_random\": " << ops.size() - random_ops().size() << ", \"calls\": [";
  for (const Op& op : ops) std::cout << (&op == ops.data() ? "" : ", ") << std::quoted(op.call);
  std::cout << "]}\n";

  Setting current, next;
  Inputs inputs{};
  for (size_t number = 0, ms = 0;
       std::fflush(stdout) == 0 && std::cin >> next.size >> next.layout >> next.dtype >> next.pass >> number >> ms;) {
    if (next != current) inputs = inputs_for(current = next);
    try {
      time_op(ops.at(number), inputs, current.pass == "both", std::chrono::milliseconds(ms));
    } catch (const c10::Error& error) {
      if (current.dtype != "bfloat16")
        throw std::runtime_error(std::string("Error in ") + ops[number].call + ": " + error.what());
      std::puts("{}");  // Solvers and transforms take no narrow dtype.
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "op: %s\n", error.what());
  return 1;
}
