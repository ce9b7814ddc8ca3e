// Times `_foreach_add_` on 1,000 tensors of 64 elements against the loop of `add_`. Fails if it is not 3x as fast.
#include <astern/astern.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

namespace {

constexpr int kTensors = 1000, kElements = 64, kRounds = 2000;
constexpr double kTarget = 3;

template <class Work>
double microseconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

int main() {
  std::vector<astern::Tensor> sums, terms;
  for (int i = 0; i < kTensors; ++i) {
    sums.push_back(astern::zeros({kElements}));
    terms.push_back(astern::ones({kElements}));
  }

  std::vector<double> loop, together;
  for (int round = 0; round < kRounds; ++round) {
    loop.push_back(microseconds_of([&] {
      for (int i = 0; i < kTensors; ++i) sums[i].add_(terms[i]);
    }));
    together.push_back(microseconds_of([&] { astern::_foreach_add_(sums, terms); }));
  }

  const bool is_right = astern::stack(sums).eq(2 * kRounds).all().item<bool>();
  const double ratio = median(loop) / median(together);
  std::printf("loop of add_   %6.1f us\n_foreach_add_  %6.1f us\nratio          %6.2f (target %.0f)%s\n", median(loop),
              median(together), ratio, kTarget, is_right ? "" : "\nthe sums are wrong");
  return is_right && ratio >= kTarget ? 0 : 1;
}
