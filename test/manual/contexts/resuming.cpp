#include <astern/astern.h>

struct Run {
  void step() {
    optimizer.zero_grad();
    model(astern::randn({8, 4})).square().sum().backward();
    optimizer.step();
    ++epoch;
  }

  void save() {
#include "snippet_1.inc"
  }

  void resume() {
#include "snippet_2.inc"
  }

  astern::nn::Linear model{4, 2};
  astern::optim::Adam optimizer{model->parameters()};
  int64_t epoch = 0;
};

int main() {
  Run first, second;
  first.step();
  first.save();
  first.step();
  second.resume();
  second.step();
  ASTERN_CHECK(second.epoch == 2 && second.model->weight.equal(first.model->weight));
}
