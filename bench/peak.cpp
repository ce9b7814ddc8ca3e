// Prints the GFLOP/s that `peak THREADS` threads reach with nothing but float32 multiply-adds.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

constexpr int kChains = 12;  // Enough to hide the latency.
constexpr int kSteps = 10'000'000;

volatile float opaque = 0.5F;

void multiply_and_add() {
  const Vector factor = Vector{} + opaque;
  std::array<Vector, kChains> sums{};
  for (Vector& sum : sums) sum += opaque;
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  for (const Vector& sum : sums) {
    if (sum[0] < 0) std::abort();
  }
}

}  // namespace

int main(int argc, char** argv) {
  const int count = argc > 1 ? std::atoi(argv[1]) : 1;
  double best = 0;
  for (int round = 0; round < 5; ++round) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::jthread> threads(count);
    for (std::jthread& thread : threads) thread = std::jthread(multiply_and_add);
    threads.clear();
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, 2.0 * kLanes * kChains * kSteps * count / time.count());
  }
  std::printf("%.1f\n", best);
}
