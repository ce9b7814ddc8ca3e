#include <astern/astern.h>

int main() {
  astern::nn::Linear model(4, 1);
  const astern::Tensor x = astern::ones({8, 4});
#include "snippet_1.inc"
  ASTERN_CHECK(astern::cache::stats().misses == 2);  // The forward, and the pass.
  ASTERN_CHECK(model->bias.grad().item<float>() == 8);
}
