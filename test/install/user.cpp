#include <astern/astern.h>

#include <iostream>

// These are left to LibTorch.
int torch, at, c10;
#if defined(TORCH_CHECK) || __has_include(<torch/torch.h>)
#error "the stand-in for LibTorch is visible to a program that did not ask for it"
#endif

int main() {
  const astern::CompiledAutograd compiled;
  const astern::Tensor x = astern::full({}, 3.0, astern::requires_grad());
  (x * x).backward();
  std::cout << "gradient " << x.grad().item<float>() << ", " << astern::cache::stats().misses << " compiled\n";
}
