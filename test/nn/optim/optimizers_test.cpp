#include <cmath>
#include <memory>
#include <sstream>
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

TEST_CASE("AdamW steps as PyTorch's does, with each option") {
  check_steps<AdamW>(AdamWOptions(), {0.998262395806, -1.99822239636, 0.498282395448});
  check_steps<AdamW>(AdamWOptions(0.1).weight_decay(0), {0.830235753745, -1.83023574896, 0.330235747931});
  check_steps<AdamW>(AdamWOptions(0.1).betas({0.8, 0.5}).eps(0.01).weight_decay(0.2).amsgrad(true),
                     {0.786957073534, -1.70590131693, 0.32159235735});
}

TEST_CASE("RMSprop steps as PyTorch's does, with each option") {
  check_steps<RMSprop>(RMSpropOptions(), {0.939487044069, -1.939487029, 0.439487025776});
  check_steps<RMSprop>(RMSpropOptions(0.1).alpha(0.5).eps(0.01).weight_decay(0.2),
                       {0.69508239955, -1.73163142034, 0.396995857656});
  check_steps<RMSprop>(RMSpropOptions(0.1).alpha(0.5).centered(true), {0.866862277764, -1.86686227067, 0.366862269154});
  check_steps<RMSprop>(RMSpropOptions(0.1).alpha(0.5).momentum(0.9), {0.709801707528, -1.70980169849, 0.209801696552});
}

TEST_CASE("Adagrad steps as PyTorch's does, with each option") {
  check_steps<Adagrad>(AdagradOptions(), {0.993936019062, -1.99393601906, 0.49393601906});
  check_steps<Adagrad>(AdagradOptions(0.1).lr_decay(0.5).eps(0.01), {0.929660602842, -1.92797174979, 0.42759930303});
  check_steps<Adagrad>(AdagradOptions(0.1).weight_decay(0.2).initial_accumulator_value(3),
                       {0.947627922319, -1.90578816924, 0.444289787421});
}

using Loss = Tensor (*)(const Tensor& x, const Tensor& y);
Tensor valley(const Tensor& x, const Tensor& y) { return ((1 - x).pow(2) + 100 * (y - x * x).pow(2)).sum(); }
Tensor creases(const Tensor& x, const Tensor& y) { return (x.abs() + (y - x).abs() * 3).sum(); }
Tensor waves(const Tensor& x, const Tensor& y) { return ((x * 3).sin() + (x * y).cos() + 0.1 * (x * x + y * y)).sum(); }
Tensor plane(const Tensor& x, const Tensor& y) { return (x + y).sum(); }

// Parameters of several layouts, one of which gets no gradient.
struct Problem : nn::Module {
  Tensor step(Optimizer& optimizer, Loss loss = valley) {
    return optimizer.step([&] {
      ++calls;
      optimizer.zero_grad();
      Tensor value = loss(x, y.flatten());
      value.backward();
      return value;
    });
  }
  Tensor point() const { return cat({x, y.flatten()}); }

  Tensor x = register_parameter("x", tensor({-1.2, 0.5}, kFloat64));
  Tensor unused = register_parameter("unused", ones({}, kFloat64));
  Tensor y = register_parameter("y", tensor({{1.0, 9.0}, {-0.3, 9.0}}, kFloat64).narrow(1, 0, 1).detach());
  int64_t calls = 0;
};

LBFGSOptions searching(double lr) { return LBFGSOptions(lr).max_iter(5).line_search_fn("strong_wolfe"); }

TEST_CASE("LBFGS reaches LibTorch's point in three steps, with as many calls of the closure") {
  const auto check = [](Loss loss, const LBFGSOptions& options, int64_t calls, const TensorData& point) {
    Problem problem;
    LBFGS optimizer(problem.parameters(), options);
    const Tensor first_loss = loss(problem.x, problem.y.flatten());
    CHECK(equal(problem.step(optimizer, loss), first_loss));
    problem.step(optimizer, loss);
    problem.step(optimizer, loss);
    CAPTURE(calls, problem.point());
    CHECK(problem.calls == calls);
    CHECK(dynamic_cast<LBFGSParamState&>(*optimizer.state().at(problem.x.impl().get())).func_evals() == calls);
    CHECK(allclose(problem.point(), tensor(point, kFloat64), 1e-7, 0));
    CHECK(problem.unused.item<double>() == 1);
  };
  check(valley, LBFGSOptions(0.5).max_iter(5), 15, {-0.675720504207, 0.639425346802, 0.422622206436, 0.415960299333});
  check(valley, LBFGSOptions(0.5).max_iter(5).history_size(2), 15,
        {18.0710157687, 28.1166102524, -35.5091792253, 24.1125419621});
  check(valley, LBFGSOptions().max_eval(3), 9, {-1.00652867008, 0.22822678699, 1.02196627739, 0.0498545752016});
  for (const auto& options : {LBFGSOptions().tolerance_grad(5), LBFGSOptions().tolerance_change(0.1)}) {
    check(valley, options, 8, {-1.00816014233, 0.228886601382, 1.02861660017, 0.0384238338295});
  }
  check(valley, searching(1).max_iter(20), 62, {0.999998514388, 0.999999469597, 0.99999683458, 0.999998797622});
  check(valley, searching(1e-3), 26, {-1.0196177738, 0.241547805871, 1.04761235857, 0.0599508105581});
  check(valley, searching(50), 20, {-1.00508478358, 0.22573119201, 1.01460989174, 0.0527520549056});
  check(creases, searching(1), 30, {-0.0684757465826, 0.0426448647775, -0.065406333545, 0.0426448641437});
  check(creases, searching(50), 39, {-0.0520434501002, 0.0426316860022, -0.0517364901566, 0.0426316856849});
  check(waves, searching(1e-3), 29, {-0.819517196716, -0.545799472028, 1.87677940481, -0.334003664238});
  check(waves, searching(50), 23, {1.59941082295, -0.505882985859, 1.75825767432, -0.33865393752});
  check(plane, searching(1), 51, {-2.5e24, -2.5e24, -2.5e24, -2.5e24});
}

// Each kind of optimiser, with all of its state in use.
std::unique_ptr<Optimizer> make_optimizer(int kind, const Problem& problem) {
  const std::vector<Tensor> all = problem.parameters();
  switch (kind) {
    case 0: return std::make_unique<SGD>(all, SGDOptions(1e-4).momentum(0.9).dampening(0.1));
    case 1: return std::make_unique<Adam>(all, AdamOptions(0.1).amsgrad(true));
    case 2: return std::make_unique<AdamW>(all, AdamWOptions(0.1).amsgrad(true));
    case 3: return std::make_unique<RMSprop>(all, RMSpropOptions(1e-3).centered(true).momentum(0.5));
    case 4: return std::make_unique<Adagrad>(all, AdagradOptions(0.1).lr_decay(0.5));
    default: return std::make_unique<LBFGS>(all, searching(1).max_iter(2).history_size(3));
  }
}

TEST_CASE("Every optimiser resumes from a file bit for bit") {
  const int kind = GENERATE(range(0, 6)), steps_before = GENERATE(0, 3);
  CAPTURE(kind, steps_before);
  Problem original, resumed;
  const auto first = make_optimizer(kind, original), second = make_optimizer(kind, resumed);
  for (int i = 0; i < steps_before; ++i) original.step(*first);
  resumed.step(*second);
  second->param_groups()[0].options().set_lr(7);

  std::stringstream file;
  save(*first, file);
  load(*second, file);
  resumed.x.data().copy_(original.x.data());
  resumed.y.data().copy_(original.y.data());
  for (int i = 0; i < 3; ++i) {
    original.step(*first);
    resumed.step(*second);
  }
  CHECK(equal(resumed.point(), original.point()));
}

TEST_CASE("Every optimiser's state follows its parameters to another dtype") {
  const int kind = GENERATE(range(0, 6));
  CAPTURE(kind);
  Problem steady, converted;
  const auto first = make_optimizer(kind, steady), second = make_optimizer(kind, converted);
  for (const Dtype dtype : {kFloat64, kFloat32, kFloat64}) {
    converted.to(dtype);
    steady.step(*first);
    converted.step(*second);

    serialize::OutputArchive state;
    second->state().at(converted.x.impl().get())->serialize(state);
    std::stringstream file;
    state.save_to(file);
    serialize::InputArchive saved;
    saved.load_from(file);
    for (const std::string& key : saved.keys()) {
      if (Tensor member; saved.try_read(key, member)) CHECK(member.dtype() == dtype);
    }
  }
  CHECK(allclose(converted.point(), steady.point(), 1e-4, 1e-5));
}

TEST_CASE("A first-order step makes no temporary tensor") {
  const int kind = GENERATE(range(0, 5));
  CAPTURE(kind);
  Problem problem;
  problem.y.set_data(problem.y.data().clone());
  const auto optimizer = make_optimizer(kind, problem);
  problem.step(*optimizer);
  const int64_t allocations = memory::stats().allocations;
  optimizer->step();
  CHECK(memory::stats().allocations == allocations);
}

TEST_CASE("A parameter that is listed twice is stepped twice") {
  const Tensor twice = parameter_of({1.0, 2.0}), once = parameter_of({1.0, 2.0});
  twice.mutable_grad() = once.mutable_grad() = tensor({0.5, -3.0}, kFloat64);
  const auto options = AdagradOptions(0.1).lr_decay(1);
  Adagrad(std::vector{twice, twice}, options).step();
  Adagrad plain({once}, options);
  plain.step();
  plain.step();
  CHECK(allclose(twice, once, 1e-14, 0));
}

TEST_CASE("A step that fails changes no parameter, and is not counted") {
  const Tensor fine = parameter_of({1.0, 2.0}), resized = parameter_of({1.0, 2.0});
  Adam optimizer(std::vector{fine, resized});
  (fine + resized).sum().backward();
  optimizer.step();
  const Tensor before = fine.clone();
  resized.set_data(ones({3}, kFloat64));
  CHECK_ERROR(optimizer.step(), "a parameter has shape [3], but its state has shape [2]");
  CHECK(equal(fine, before));
  CHECK(dynamic_cast<AdamParamState&>(*optimizer.state().at(fine.impl().get())).step() == 1);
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

  Adagrad adagrad({OptimizerParamGroup({plain}, AdagradOptions().initial_accumulator_value(3).clone())}, 0.25);
  adagrad.add_parameters({fast});
  adagrad.step();
  CHECK(adagrad.parameters().size() == 2);
  CHECK(allclose(stack({plain, fast}), tensor({0.5 - 0.125, -3 - 0.125}, kFloat64)));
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
  CHECK_ERROR(AdamW(parameters, AdamWOptions().weight_decay(-1)), "AdamW: weight_decay");
  CHECK_ERROR(RMSprop(parameters, RMSpropOptions().alpha(-1)), "RMSprop: alpha");
  CHECK_ERROR(Adagrad(parameters, AdagradOptions().lr_decay(-1)), "Adagrad: lr_decay");
  CHECK_ERROR(LBFGS(parameters, LBFGSOptions().line_search_fn("armijo")), R"(but is "armijo")");
  CHECK_ERROR(LBFGS({OptimizerParamGroup(parameters), OptimizerParamGroup({parameter_of(1.0)})}),
              "takes one group of parameters, but has 2");
  CHECK_ERROR(LBFGS(parameters).step(nullptr), "needs a closure");
  CHECK_ERROR(LBFGS(parameters).step([] { return Tensor(); }), "the closure must return the loss");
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

TEST_CASE("An option that a group sets to its built-in default is used") {
  const Tensor undecayed = parameter_of(1.0), slow = parameter_of(1.0);
  SGD sgd({OptimizerParamGroup({undecayed}, SGDOptions(0.1).weight_decay(0).clone())},
          SGDOptions(0.1).weight_decay(0.5));
  Adam adam({OptimizerParamGroup({slow}, AdamOptions().lr(1e-3).clone())}, AdamOptions(0.25));
  (undecayed + slow).backward();
  sgd.step();
  adam.step();
  CHECK(undecayed.item<double>() == 0.9);
  CHECK(std::abs(slow.item<double>() - 0.999) < 1e-10);
}

// The options that a group ends with, if it starts with `own` in an optimiser that has `defaults`.
template <class Kind, class Options>
Options after_inheriting(const Options& own, const Options& defaults) {
  Kind optimizer({OptimizerParamGroup({parameter_of(1.0)}, own.clone())}, defaults);
  return dynamic_cast<const Options&>(optimizer.param_groups()[0].options());
}

// A group inherits the optimiser's `other` value of the option, unless it sets the built-in one, in either way.
#define CHECK_OPTION(Kind, start, option, other)                                            \
  {                                                                                         \
    const auto untouched = start;                                                           \
    auto defaults = untouched, by_setter = untouched, by_reference = untouched;             \
    defaults.option(other);                                                                 \
    by_setter.option(untouched.option());                                                   \
    by_reference.option() = untouched.option();                                             \
    CHECK((defaults.option() != untouched.option()));                                       \
    CHECK((after_inheriting<Kind>(untouched, defaults).option() == defaults.option()));     \
    CHECK((after_inheriting<Kind>(by_setter, defaults).option() == untouched.option()));    \
    CHECK((after_inheriting<Kind>(by_reference, defaults).option() == untouched.option())); \
  }

TEST_CASE("Every option of every optimiser is inherited unless the group sets it") {
  const std::tuple betas(0.5, 0.75);
  CHECK_OPTION(SGD, SGDOptions(1), momentum, 0.5)
  CHECK_OPTION(SGD, SGDOptions(1), dampening, 0.5)
  CHECK_OPTION(SGD, SGDOptions(1), weight_decay, 0.5)
  CHECK_OPTION(SGD, SGDOptions(1).momentum(0.5), nesterov, true)
  CHECK_OPTION(Adam, AdamOptions(), lr, 0.5)
  CHECK_OPTION(Adam, AdamOptions(), betas, betas)
  CHECK_OPTION(Adam, AdamOptions(), eps, 0.5)
  CHECK_OPTION(Adam, AdamOptions(), weight_decay, 0.5)
  CHECK_OPTION(Adam, AdamOptions(), amsgrad, true)
  CHECK_OPTION(AdamW, AdamWOptions(), lr, 0.5)
  CHECK_OPTION(AdamW, AdamWOptions(), betas, betas)
  CHECK_OPTION(AdamW, AdamWOptions(), eps, 0.5)
  CHECK_OPTION(AdamW, AdamWOptions(), weight_decay, 0.5)
  CHECK_OPTION(AdamW, AdamWOptions(), amsgrad, true)
  CHECK_OPTION(RMSprop, RMSpropOptions(), lr, 0.5)
  CHECK_OPTION(RMSprop, RMSpropOptions(), alpha, 0.5)
  CHECK_OPTION(RMSprop, RMSpropOptions(), eps, 0.5)
  CHECK_OPTION(RMSprop, RMSpropOptions(), weight_decay, 0.5)
  CHECK_OPTION(RMSprop, RMSpropOptions(), momentum, 0.5)
  CHECK_OPTION(RMSprop, RMSpropOptions(), centered, true)
  CHECK_OPTION(Adagrad, AdagradOptions(), lr, 0.5)
  CHECK_OPTION(Adagrad, AdagradOptions(), lr_decay, 0.5)
  CHECK_OPTION(Adagrad, AdagradOptions(), weight_decay, 0.5)
  CHECK_OPTION(Adagrad, AdagradOptions(), initial_accumulator_value, 0.5)
  CHECK_OPTION(Adagrad, AdagradOptions(), eps, 0.5)
  CHECK_OPTION(LBFGS, LBFGSOptions(), lr, 0.5)
  CHECK_OPTION(LBFGS, LBFGSOptions(), max_iter, 3)
  CHECK_OPTION(LBFGS, LBFGSOptions(), tolerance_grad, 0.5)
  CHECK_OPTION(LBFGS, LBFGSOptions(), tolerance_change, 0.5)
  CHECK_OPTION(LBFGS, LBFGSOptions(), history_size, 3)
  CHECK_OPTION(LBFGS, LBFGSOptions(), line_search_fn, "strong_wolfe")
  CHECK(after_inheriting<LBFGS>(LBFGSOptions(), LBFGSOptions().max_eval(3)).max_eval() == 3);
  CHECK(after_inheriting<LBFGS>(LBFGSOptions().max_eval(std::nullopt), LBFGSOptions().max_eval(3)).max_eval() == 25);
}

TEST_CASE("A group's learning rate stands however it was given") {
  const AdamOptions defaults(0.25);
  CHECK(after_inheriting<Adam>(AdamOptions(1e-3), defaults).lr() == 1e-3);
  CHECK(after_inheriting<AdamW>(AdamWOptions(1e-3), AdamWOptions(0.25)).lr() == 1e-3);
  CHECK(after_inheriting<RMSprop>(RMSpropOptions(1e-2), RMSpropOptions(0.25)).lr() == 1e-2);
  CHECK(after_inheriting<Adagrad>(AdagradOptions(1e-2), AdagradOptions(0.25)).lr() == 1e-2);
  CHECK(after_inheriting<LBFGS>(LBFGSOptions(1), LBFGSOptions(0.25)).lr() == 1);

  AdamOptions own;
  SECTION("by set_lr") { own.set_lr(1e-3); }
  SECTION("by loading") {
    std::stringstream file;
    serialize::OutputArchive saved;
    AdamOptions().serialize(saved);
    saved.save_to(file);
    serialize::InputArchive loaded;
    loaded.load_from(file);
    own.serialize(loaded);
  }
  SECTION("by the optimiser that the group came from") { own = after_inheriting<Adam>(AdamOptions(), AdamOptions()); }
  Adam optimizer({parameter_of(1.0)}, defaults);
  optimizer.add_param_group({{parameter_of(1.0)}, own.clone()});
  ExponentialLR scheduler(optimizer, 0.5);
  scheduler.step();
  CHECK(scheduler.get_last_lr() == std::vector{0.125, 5e-4});
}

TEST_CASE("A parameter cannot be in two groups, even before it has state") {
  const Tensor a = parameter_of(1.0), b = parameter_of(1.0);
  CHECK_ERROR(SGD({OptimizerParamGroup({a}), OptimizerParamGroup({b, a})}, 0.1), "already in another group, number 0");
  SGD optimizer({OptimizerParamGroup({a}), OptimizerParamGroup({b})}, 0.1);
  CHECK_ERROR(optimizer.add_param_group({{b}}), "already in another group, number 1");
  CHECK_ERROR(optimizer.add_parameters({b}), "already in another group, number 1");
  CHECK(optimizer.size() == 2);
}

}  // namespace
}  // namespace astern::optim
