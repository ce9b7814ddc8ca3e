#include <astern/astern.h>

int main() {
  const astern::Tensor loss = astern::ones({3}).requires_grad_().square().sum();
#include "snippet_1.inc"
  ASTERN_CHECK(astern::cache::stats().misses == 1);
}
