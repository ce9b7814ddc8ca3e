#include <astern/astern.h>

#include <utility>

int main() {
  const astern::Tensor x = astern::full({1}, 0.1, astern::kFloat64).requires_grad_();
#include "snippet_1.inc"
  (x * x).sum().backward();
  ASTERN_CHECK(x.grad().item<double>() == 2 * static_cast<double>(0.1F), "x was saved as a float32");
}
