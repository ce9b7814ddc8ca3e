#include <astern/astern.h>

// The page names each parameter for its reader.
#pragma GCC diagnostic ignored "-Wunused-parameter"

int main() {
  const astern::Tensor leaf = astern::ones({1}).requires_grad_(), tensor = leaf * 3;
  const auto node = tensor.grad_fn();
#include "snippet_1.inc"
  tensor.sum().backward();
  ASTERN_CHECK(leaf.grad().item<float>() == 3, "the hook that doubles it was removed");
}
