#include <astern/astern.h>

struct Model : astern::nn::Module {
  astern::nn::Linear encoder = register_module("encoder", astern::nn::Linear(4, 2));
};

int main() {
  const auto model = std::make_shared<Model>();
#include "snippet_1.inc"
  const astern::Tensor encoded = model->encoder(astern::ones({8, 4}));
  ASTERN_CHECK(features.equal(encoded) && !features.requires_grad());
}
