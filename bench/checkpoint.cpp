// Measures the peak memory of 32 blocks of four layers, plain and checkpointed. Fails if that does not fall to a third.
#include <astern/astern.h>

#include <cstdio>
#include <optional>
#include <vector>

namespace {

using astern::Tensor;

constexpr int kBlocks = 32, kLayers = 4, kBatch = 1024, kWidth = 64;

// Above what is live before the pass: the parameters, their gradients and the input.
double peak_mebibytes(std::vector<astern::nn::Sequential>& blocks, const Tensor& input, bool checkpoints) {
  const int64_t before = astern::memory::stats().live_bytes;
  astern::memory::reset_peak();
  Tensor x = input;
  for (astern::nn::Sequential& block : blocks) {
    const auto forward = [&block](const Tensor& h) { return block->forward(h); };
    x = checkpoints ? astern::checkpoint(forward, x) : forward(x);
  }
  x.sum().backward();
  return static_cast<double>(astern::memory::stats().peak_bytes - before) / (1 << 20);
}

}  // namespace

int main() {
  std::vector<astern::nn::Sequential> blocks(kBlocks);
  for (astern::nn::Sequential& block : blocks) {
    for (int layer = 0; layer < kLayers; ++layer) {
      block->push_back(astern::nn::Linear(kWidth, kWidth));
      block->push_back(astern::nn::Tanh());
    }
  }
  const Tensor input = astern::randn({kBatch, kWidth});
  peak_mebibytes(blocks, input, false);  // Makes the gradients.

  bool meets_target = true;
  for (const bool compiles : {false, true}) {
    std::optional<astern::CompiledAutograd> compiled;
    if (compiles) compiled.emplace();
    const double plain = peak_mebibytes(blocks, input, false), saving = peak_mebibytes(blocks, input, true);
    std::printf("%-8s  plain %5.1f MiB, checkpointed %5.1f MiB, ratio %.3f (target 1/3)\n",
                compiles ? "compiled" : "eager", plain, saving, saving / plain);
    meets_target &= 3 * saving <= plain;
  }
  return meets_target ? 0 : 1;
}
