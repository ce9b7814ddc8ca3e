// Compiled steps: backward, hooks and the optimiser inside the function.
#include <sstream>

#include "engine/node_impl.h"
#include "test/tracing/compile_fixture.h"

namespace astern::test {
namespace {

using MakeOptimizer = std::function<std::unique_ptr<optim::Optimizer>(const variable_list&)>;

std::unique_ptr<optim::Optimizer> adam(const variable_list& parameters) {
  return std::make_unique<optim::Adam>(parameters, 0.01);
}

// A small model that has every kind of state, and a transcript of its training.
struct Trainer {
  Trainer(bool compiles, const MakeOptimizer& make) {
    manual_seed(1);
    model = nn::Sequential(nn::Linear(4, 6), nn::BatchNorm1d(6), nn::Tanh(), nn::Dropout(0.25), nn::Linear(6, 3));
    model->to(kFloat64);
    parameters = model->parameters();
    optimizer = make(parameters);
    step = [this](In x, In y) {
      optimizer->zero_grad();
      const Tensor loss = nn::functional::cross_entropy(model->forward(x), y);
      loss.backward();
      variable_list grads;
      for (const Tensor& parameter : parameters) grads.push_back(parameter.grad());
      nn::utils::clip_grads_with_norm_(parameters, 0.5, nn::utils::get_total_norm(grads));
      optimizer->step();
      return loss.detach();
    };
    if (compiles) step = strictly(step);
  }

  void train(int steps = 2, int64_t batch = 8) {
    for (int i = 0; i < steps; ++i) {
      const Tensor x = randn({batch, 4}, kFloat64), y = randint(3, {batch}, kInt64);
      seen.push_back(step(x, y).view({1}));
      for (const auto& item : model->state_dict()) seen.push_back(item->flatten().to(kFloat64).clone());
      for (const Tensor& p : parameters) {
        seen.push_back(p.grad().defined() ? p.grad().flatten().clone() : zeros({0}));
        seen.push_back(tensor({p._version()}, kFloat64));
      }
    }
  }

  nn::Sequential model;
  variable_list parameters, seen;
  std::unique_ptr<optim::Optimizer> optimizer;
  std::function<Tensor(In, In)> step;
};

// Two steps, the change, and two more, must go as in eager.
void check_follows(const std::function<void(Trainer&)>& change, const MakeOptimizer& make = adam) {
  const auto transcript = [&](bool compiles) {
    Trainer trainer(compiles, make);
    trainer.train();
    change(trainer);
    trainer.train();
    return cat(trainer.seen);
  };
  const EagerBackward eager_engine;
  const Tensor expected = transcript(false);
  cache::clear();
  CHECK_SAME(transcript(true), expected, 1e-7);
}

template <class Optimizer, class Options>
MakeOptimizer maker(const Options& options) {
  return [=](const variable_list& parameters) { return std::make_unique<Optimizer>(parameters, options); };
}

TEST_CASE("a compiled step trains as eager does with each optimiser, and a new rate is no miss") {
  using namespace optim;
  for (const MakeOptimizer& make :
       {maker<SGD>(SGDOptions(0.1).momentum(0.9).dampening(0.5)), maker<Adam>(AdamOptions(0.01).amsgrad(true)),
        maker<AdamW>(AdamWOptions(0.01)), maker<RMSprop>(RMSpropOptions(0.01).centered(true).momentum(0.5)),
        maker<Adagrad>(AdagradOptions(0.1).lr_decay(0.1).eps(1e-4))}) {
    check_follows([](Trainer& t) { t.optimizer->param_groups()[0].options().set_lr(0.003); }, make);
    CHECK_STATS(3, 1);
  }
}

TEST_CASE("between calls of a compiled step, each change to the library's state takes effect") {
  SECTION("eval, and back") {
    check_follows([](Trainer& t) { t.model->eval(), t.train(), t.model->train(); });
    CHECK_CONTAINS(cache::last_miss(), "a module's training mode (1) was train, now eval");
    CHECK_STATS(4, 2);
  }
  SECTION("a frozen parameter") {
    check_follows([](Trainer& t) { t.parameters[0].requires_grad_(false); });
    CHECK_CONTAINS(cache::last_miss(), "needs no gradient in place of input float64 [4, 6] (0.weight)");
  }
  SECTION("hooks that are added and removed") {
    check_follows([](Trainer& t) {
      const HookHandle inlined = t.parameters[0].register_hook(traced([](In grad) { return -grad; }));
      t.train();
      const HookHandle ordinary = t.parameters[4].register_hook([](In grad) { return grad.t().clone().t() * 2; });
      t.train();
      inlined.remove();
      t.train();
      ordinary.remove();
    });
    CHECK_STATS(6, 4);
  }
  SECTION("load") {
    check_follows([](Trainer& t) {
      std::stringstream model, optimizer;
      save(t.model, model), save(*t.optimizer, optimizer);
      t.train();
      load(t.model, model), load(*t.optimizer, optimizer);
    });
    CHECK_STATS(5, 1);
  }
  SECTION("swap_tensors") {
    check_follows([](Trainer& t) { swap_tensors(t.parameters[0], randn({6, 4}, kFloat64).requires_grad_()); });
    CHECK_STATS(3, 1);
  }
  SECTION("manual_seed") {
    check_follows([](Trainer&) { manual_seed(1); });
    CHECK_STATS(3, 1);
  }
  SECTION("a new batch size") {
    check_follows([](Trainer& t) { t.train(2, 5); });
    CHECK_STATS(4, 2);
  }
  SECTION("an option that adds a term") {
    check_follows(
        [](Trainer& t) { static_cast<optim::AdamOptions&>(t.optimizer->param_groups()[0].options()).weight_decay(1); });
  }
  SECTION("another layer") {
    check_follows([](Trainer& t) { t.model->push_back(nn::Sigmoid()); });
    CHECK_CONTAINS(cache::last_miss(), "list of parameters, buffers or children has changed");
  }
  SECTION("another optimiser") {
    check_follows([](Trainer& t) { t.optimizer = adam({t.parameters[0]}), t.model->zero_grad(); });
  }
}

TEST_CASE("a warm step makes no node, and allocates only an arena and what escapes") {
  Trainer trainer(true, adam);
  const Tensor x = randn({8, 4}, kFloat64), y = zeros({8}, kInt64);
  for (int call = 0; call < 2; ++call) trainer.step(x, y);  // The second runs too, as a check.
  const uint64_t nodes = engine::next_sequence_nr();
  const int64_t allocations = memory::stats().allocations;
  trainer.step(x, y);
  CHECK(engine::next_sequence_nr() == nodes);
  CHECK(memory::stats().allocations - allocations == 2 + std::ssize(trainer.parameters));
}

TEST_CASE("a step may set modes and flags, make modules, and step twice") {
  const auto run = [](bool compiles) {
    manual_seed(2);
    nn::Sequential net(nn::Linear(2, 2), nn::Dropout(0.5));
    optim::SGD optimizer(net->parameters(), optim::SGDOptions(0.1).momentum(0.5).dampening(0.5));
    std::function<void(In)> step = [&](In x) {
      for (const bool trains : {true, false}) {
        net->train(trains);
        net->parameters()[1].requires_grad_(trains);
        optimizer.step([&] { return net->zero_grad(false), nn::MSELoss()(net->forward(x), x).backward(), Tensor(); });
      }
    };
    if (compiles) step = strictly(step);
    for (int i = 0; i < 4; ++i) net->train(), step(randn({3, 2}));
    CHECK((!net->is_training() && !net->parameters()[1].requires_grad()));
    return nn::utils::parameters_to_vector(net->parameters()).detach();
  };
  CHECK_SAME(run(true), run(false), 1e-6);
}

TEST_CASE("a step that does not clear gradients adds to them in place") {
  const Tensor w = leaf({1.0, 2.0});
  const auto step = strictly([&] { (w * w).sum().backward(); });
  step();
  const Tensor first = w.grad();
  step(), step();
  CHECK(w.grad().is_same(first));
  CHECK_VALUES(first, {6.0, 12.0});
}

TEST_CASE("second derivatives inside a step drive LBFGS as they do eagerly") {
  const auto fit = [](bool compiles) {
    const Tensor w = leaf({0.5, 1.0});
    optim::LBFGS optimizer({w}, optim::LBFGSOptions().max_iter(5).line_search_fn("strong_wolfe"));
    std::function<Tensor()> closure = [&] {
      optimizer.zero_grad();
      const Tensor t = linspace(0, 1, 8, kFloat64).requires_grad_(), u = (w[0] * t).sin() * w[1];
      const auto d = [&](In y) { return autograd::grad({y.sum()}, {t}, {}, true, true)[0]; };
      Tensor loss = (d(d(u)) + 4 * u).square().mean() + (d(u)[0] - 1).square();
      loss.backward();
      return loss;
    };
    if (compiles) closure = strictly(closure);
    CHECK_ERROR(optimizer.step(closure).backward(), "a second time");
    return w.detach();
  };
  CHECK_SAME(fit(true), fit(false), 1e-8);
}

TEST_CASE("ordinary hooks that read values cut a step, and run in eager's order") {
  const auto run = [](bool compiles) {
    Events events;
    const variable_list w{leaf({1.0, 2.0}), leaf({3.0, 4.0})};
    optim::SGD optimizer(w, 0.1);
    const auto log = [&](const char* what, In t) { events.push_back(what + std::to_string(t.sum().item<double>())); };
    for (const Tensor& p : w) {
      p.register_hook([&](In grad) { return log("tensor", grad), grad + rand_like(grad); });
      autograd::grad_accumulator(p)->register_prehook([&](const variable_list& grads) { log("pre", grads[0]); });
      p.register_post_accumulate_grad_hook([&](In self) {
        log("accumulated", self.grad());
        self.mutable_grad() = self.grad() * 0.5;
        optimizer.param_groups()[0].options().set_lr(0.01 * static_cast<double>(events.size()));
      });
      autograd::grad_accumulator(p)->register_hook(
          [&](const variable_list&, const variable_list& grads) { log("post", grads[0]); });
    }
    HookHandle once;
    once = w[1].register_hook([&](In grad) { log("once", grad), once.remove(); });
    std::function<Tensor()> step = [&] {
      const Tensor loss = (w[0].sin() * w[1]).sum() + w[1].sum();
      loss.backward();
      optimizer.step();
      return loss + w[0] * rand({2}, kFloat64);
    };
    step = [plain = step] { return plain().detach(); };
    if (compiles) step = strictly(step);
    manual_seed(0);
    for (int i = 0; i < 3; ++i) log("result", step());
    return events;
  };
  const Events expected = run(false);
  CHECK(run(true) == expected);
}

TEST_CASE("a traced hook that reads a value becomes an ordinary one") {
  const Compiled fixture;
  const Tensor w = leaf({3.0});
  w.register_hook(traced([](In grad) { return grad * grad.item<double>(); }), "peek");
  strictly([&] { (w * w).backward(); })();
  CHECK_VALUES(w.grad(), {36.0});
  CHECK_CONTAINS(fixture.warnings, "\"peek\"");
  CHECK_CONTAINS(fixture.warnings, "ordinary hook");
}

TEST_CASE("a step that meets a bad index stops where eager does") {
  const int warm_calls = GENERATE(0, 4);
  check_follows([&](Trainer& t) {
    t.train(warm_calls);
    CHECK_ERROR(t.step(randn({8, 4}, kFloat64), full({8}, 7, kInt64)), "in dimension 1 of shape [8, 3]");
  });
}

TEST_CASE("checkpoints lower the peak memory of a compiled step, and of a compiled function") {
  const EagerBackward eager_engine;
  const Tensor x = randn({256, 32}), w = (randn({32, 32}) * 0.2).requires_grad_();
  const auto block = [&](Tensor h) {
    for (int i = 0; i < 6; ++i) h = h.tanh().matmul(w);
    return h;
  };
  const auto measure = [&](bool checkpoints, bool is_step) {
    const auto f = strictly([&] {
      Tensor h = x;
      for (int i = 0; i < 32; ++i) h = checkpoints ? checkpoint(block, h) : block(h);
      return is_step ? autograd::grad({h.sum()}, {w})[0] : h.sum();
    });
    memory::reset_peak();
    const int64_t before = memory::stats().live_bytes;
    const Tensor grad = is_step ? f() : autograd::grad({f()}, {w})[0];
    return std::pair(memory::stats().peak_bytes - before, grad);
  };
  for (const bool is_step : {true, false}) {
    const auto [plain_peak, expected] = measure(false, is_step);
    const auto [peak, grad] = measure(true, is_step);
    CAPTURE(is_step, plain_peak, peak);
    CHECK(peak < plain_peak / 3);
    CHECK(allclose(grad, expected, 1e-3, 1e-4 * expected.abs().max().item<double>()));
  }
}

}  // namespace
}  // namespace astern::test
