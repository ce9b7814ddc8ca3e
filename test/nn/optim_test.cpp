#include <cmath>
#include <memory>
#include <vector>

#include "astern/astern.h"
#include "test/support/catch.h"

namespace astern::optim {
namespace {

Tensor parameter_of(const TensorData& values, Dtype type = kFloat64) { return tensor(values, type).requires_grad_(); }

// The expected values are PyTorch 2.14's, after the same four steps.
template <class Kind, class Options>
void check_steps(const Options& options, const TensorData& values) {
  for (const Dtype type : {kFloat64, kFloat32}) {
    const Tensor parameter = parameter_of({1.0, -2.0, 0.5}, type);
    Kind optimizer({parameter}, options);
    for (const double scale : {1.0, -0.5, 0.05, 0.01}) {
      const Tensor grad = tensor({0.3, -1.0, 2.0}, type) * scale;
      parameter.mutable_grad() = grad.clone();
      optimizer.step();
      CHECK(equal(parameter.grad(), grad));
    }
    const auto error = (parameter.to(kFloat64) - tensor(values, kFloat64)).abs().max().item<double>();
    CHECK(error < (type == kFloat64 ? 1e-11 : 1e-6));
    CHECK(parameter.is_leaf());
  }
}

TEST_CASE("SGD steps as PyTorch's does, with each option") {
  check_steps<SGD>(SGDOptions(0.1), {0.9832, -1.944, 0.388});
  check_steps<SGD>(SGDOptions(0.1).weight_decay(0.2), {0.9067684, -1.79273712, 0.35718568});
  check_steps<SGD>(SGDOptions(0.1).momentum(0.9).dampening(0.25), {0.924955, -1.74985, -0.0003});
  check_steps<SGD>(SGDOptions(0.1).momentum(0.9).nesterov(true).weight_decay(0.2),
                   {0.70361390884, -1.317968311152, -0.061018263272});
}

TEST_CASE("Adam steps as PyTorch's does, with each option") {
  check_steps<Adam>(AdamOptions(), {0.998302357537, -1.99830235749, 0.498302357479});
  check_steps<Adam>(AdamOptions(0.1).betas({0.8, 0.5}).eps(0.01), {0.833464558615, -1.827656073116, 0.326345080131});
  check_steps<Adam>(AdamOptions(0.1).weight_decay(0.2), {0.681033135349, -1.712495273962, 0.313347466939});
  check_steps<Adam>(AdamOptions(0.1).betas({0.8, 0.5}).amsgrad(true),
                    {0.852639544643, -1.852639540882, 0.352639540076});
}

TEST_CASE("A new learning rate takes effect, and compiles nothing") {
  const Tensor parameter = parameter_of({0.0, 0.0});
  parameter.mutable_grad() = ones_like(parameter);
  Adam optimizer({parameter}, AdamOptions(1).eps(0));
  optimizer.step();
  const int64_t compiled = cache::stats().kernels_compiled;
  optimizer.param_groups()[0].options().set_lr(0.25);
  optimizer.step();
  CHECK(cache::stats().kernels_compiled == compiled);
  CHECK(allclose(parameter, full_like(parameter, -1.25)));
}

TEST_CASE("A parameter with no gradient is skipped, and gets no state") {
  const Tensor used = parameter_of(1.0), unused = parameter_of(1.0);
  Adam optimizer(std::vector{used, unused}, AdamOptions().weight_decay(0.5));
  used.backward();
  optimizer.step();
  CHECK(unused.item<double>() == 1);
  REQUIRE(optimizer.state().size() == 1);
  CHECK(dynamic_cast<AdamParamState&>(*optimizer.state().at(used.impl().get())).step() == 1);

  optimizer.zero_grad(/*set_to_none=*/false);
  CHECK(used.grad().item<double>() == 0);
  optimizer.zero_grad();
  CHECK_FALSE(used.grad().defined());
}

TEST_CASE("Each group steps by its own options, and inherits those that it leaves alone") {
  const Tensor plain = parameter_of(1.0), fast = parameter_of(1.0);
  SGD optimizer({plain}, SGDOptions(0.25).weight_decay(1));
  optimizer.add_param_group({{fast}, std::make_unique<SGDOptions>(2)});
  (plain + fast).backward();
  optimizer.step();
  CHECK(optimizer.size() == 2);
  CHECK(plain.item<double>() == 0.5);
  CHECK(fast.item<double>() == -3);

  Adam adam({OptimizerParamGroup({plain}, AdamOptions().eps(0.5).clone())}, AdamOptions(0.25).eps(0.125));
  const auto& options = dynamic_cast<const AdamOptions&>(adam.param_groups()[0].options());
  CHECK(options.lr() == 0.25);
  CHECK(options.eps() == 0.5);
}

TEST_CASE("A closure runs before the step, with grad mode on") {
  const Tensor x = parameter_of(3.0);
  SGD optimizer({x}, 0.5);
  const NoGradGuard no_grad;
  const Tensor loss = optimizer.step([&] {
    Tensor square = x * x;
    square.backward();
    return square;
  });
  CHECK(loss.item<double>() == 9);
  CHECK(x.item<double>() == 0);
}

TEST_CASE("A graph that saved a parameter notices a step of Adam, but as in LibTorch, not one of SGD") {
  const Tensor x = parameter_of(3.0), square = x * x;
  x.backward();
  SGD({x}, 1).step();
  square.backward({}, /*retain_graph=*/true);
  CHECK(x.grad().item<double>() == 5);
  Adam({x}).step();
  CHECK_THROWS_AS(square.backward(), Error);
}

TEST_CASE("Bad options and parameters are refused") {
  const std::vector parameters{parameter_of({1.0, 2.0})};
  CHECK_ERROR(SGD(parameters, -1), "SGD: lr must be 0 or more, but is -1");
  CHECK_ERROR(SGD(parameters, SGDOptions(1).nesterov(true)), "nesterov needs momentum");
  CHECK_ERROR(Adam(parameters, AdamOptions().betas({0.9, 1})), "Adam: each of betas");
  CHECK_ERROR(Adam(parameters, AdamOptions().eps(NAN)), "Adam: eps");
  CHECK_ERROR(Adam(std::vector{parameters[0] * 2}), "the parameter of shape [2] is not a leaf");
  CHECK_ERROR(Adam(std::vector{Tensor()}), "a parameter is undefined");

  Adam optimizer(parameters);
  CHECK_ERROR(optimizer.add_param_group({{parameter_of(1.0)}, SGDOptions(1).clone()}), "another kind of optimiser");
  CHECK_ERROR(optimizer.add_param_group({{parameter_of(1.0)}, AdamOptions(-1).clone()}), "Adam: lr");
  parameters[0].sum().backward();
  optimizer.step();
  CHECK_ERROR(optimizer.add_param_group(parameters), "already in another group");
  CHECK(optimizer.param_groups().size() == 1);
}

}  // namespace
}  // namespace astern::optim
