#include <astern/astern.h>

#include <iostream>

// The name is left to LibTorch.
int torch;

int main() {
  const astern::CompiledAutograd compiled;
  const astern::Tensor x = astern::full({}, 3.0, astern::requires_grad());
  (x * x).backward();
  std::cout << "gradient " << x.grad().item<float>() << ", " << astern::cache::stats().misses << " compiled\n";
}
