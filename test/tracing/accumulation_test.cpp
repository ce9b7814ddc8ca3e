#include <stdexcept>

#include "test/tracing/compile_fixture.h"

namespace astern::test {
namespace {

using Lists = std::vector<variable_list>;

// Each test that has this fixture runs by default and frozen.
struct BothWays {
  AccumulateOptions strict(std::vector<double> weights = {}) const {
    return {std::move(weights), {.strict = true, .frozen = is_frozen}};
  }

  const bool is_frozen = GENERATE(false, true);
};

// What the call is defined to mean.
Accumulated by_hand(const MicroStep& step, const Lists& micro_batches, variable_list carried,
                    const std::vector<double>& weights) {
  Tensor total = zeros({}, kFloat64);
  for (size_t i = 0; i < micro_batches.size(); ++i) {
    const Tensor loss = step(micro_batches[i], carried) * weights[i];
    loss.backward();
    total += loss.detach();
    for (Tensor& tensor : carried) tensor = tensor.detach();
  }
  return {total, carried};
}

struct Recurrent {
  Recurrent() { norm->to(kFloat64), cell->to(kFloat64); }

  Tensor operator()(const variable_list& inputs, variable_list& carried) {
    ++runs;
    const Tensor h = checkpoint([&](In x, In old) { return dropout(norm(cell(x + old)), 0.25, true).tanh(); },
                                inputs[0], carried[0]);
    carried[0] = h.mean(0);
    carried[1].add_(1);
    return (h.sum(1) - inputs[1]).square().mean();
  }

  Tensor state(const Accumulated& result) const {
    CHECK(!unused.grad().defined());
    CHECK((!result.loss.requires_grad() && !result.carried[0].requires_grad()));
    return cat({result.loss.view({1}), result.carried[0], result.carried[1], cell->weight.grad().flatten(),
                norm->weight.grad(), start.grad(), norm->running_var, rand({1}, kFloat64)});
  }

  nn::Linear cell{3, 3};
  nn::BatchNorm1d norm{3};
  Tensor start = leaf({0.1, 0.2, 0.3}), unused = leaf({1.0});
  int runs = 0;
};

TEST_CASE_METHOD(BothWays,
                 "accumulation equals the loop, with checkpoints, batch norm, dropout, weights and carried tensors") {
  const Tensor x = randn({4, 5, 3}, kFloat64), y = randn({4, 5}, kFloat64);
  const Lists even{{x[0], y[0]}, {x[1], y[1]}, {x[2], y[2]}, {x[3], y[3]}};
  const Lists ragged{{x[0], y[0]}, {x[1].slice(0, 2), y[1].slice(0, 2)}, {x[2], y[2]}, {x[3], y[3]}};
  const std::vector weights{0.5, 0.0, 2.0, -1.0};
  const auto run = [](const std::function<Accumulated(const MicroStep&, variable_list)>& accumulate) {
    manual_seed(5);
    Recurrent model;
    accumulate(std::ref(model), {model.start, reals({0.0})});
    return model.state(accumulate(std::ref(model), {model.start, reals({0.0})}));
  };
  const Tensor expected =
      run([&](const auto& step, const auto& c) { return by_hand(step, even, c, std::vector(4, 0.25)); });
  const auto evenly = [&](const MicroStep& step, const variable_list& c) {
    return gradient_accumulation(step, {x, y}, c, strict());
  };
  CHECK_SAME(run(evenly), expected, 1e-10);
  CHECK_SAME(run([&](const auto& step, const auto& c) {
               return ragged_gradient_accumulation(step, ragged, c, strict(weights));
             }),
             run([&](const auto& step, const auto& c) { return by_hand(step, ragged, c, weights); }), 1e-10);
  CHECK_SAME(run([&](const MicroStep& step, const variable_list& c) {
               const variable_list all = strictly([&] {
                 Accumulated result = evenly(step, c);
                 return result.carried.push_back(result.loss), result.carried;
               })();
               return Accumulated{all[2], {all[0], all[1]}};
             }),
             expected, 1e-10);
  const EagerAutograd eager;
  CHECK_SAME(run(evenly), expected, 1e-10);
}

TEST_CASE_METHOD(BothWays, "the step is compiled once, and sees its captures as they are") {
  const Compiled fixture;
  const Tensor w = leaf({1.0});
  int runs = 0;
  double scale = 1;
  const MicroStep step = [&](const variable_list& inputs, variable_list&) {
    return ++runs, (inputs[0] * w).sum() * scale;
  };
  const Tensor x = reals({{1.0}, {2.0}, {6.0}});
  CHECK_VALUES(gradient_accumulation(step, {x}, {}, strict()).loss, 3.0);
  const Tensor grad = w.grad();
  gradient_accumulation(step, {x}, {}, strict());
  CHECK(runs == 6);
  CHECK_STATS(5, 1);
  scale = 2;
  gradient_accumulation(step, {x}, {}, strict());
  CHECK(w.grad().is_same(grad));
  CHECK_VALUES(grad, {12.0});

  runs = 0;
  ragged_gradient_accumulation(step, {{ones({2})}, {ones({3})}, {ones({2})}, {ones({3})}}, {}, strict());
  CHECK(runs == 4);
}

TEST_CASE("each micro-batch runs the step, which may count, read values and make leaves") {
  const Compiled fixture;
  const Tensor w = leaf(1);
  std::vector<int64_t> live;
  const MicroStep step = [&](const variable_list& in, variable_list&) {
    live.push_back(memory::stats().live_bytes);
    return w * in[0].item() * std::ssize(live) + ones({100}, kFloat64).requires_grad_().sum();
  };
  gradient_accumulation(step, {reals({4, 8, 12, 16})});
  CHECK_VALUES(w.grad(), 30);
  CHECK(live[3] == live[1]);
  CHECK_STATS(3, 1);
}

TEST_CASE_METHOD(BothWays, "tensor hooks see each micro-batch, and post-accumulate-grad hooks the total") {
  const Tensor w = leaf({1.0}), total = reals({0.0});
  std::vector<double> seen;
  w.register_hook([&](In grad) { seen.push_back(grad.item<double>()); });
  w.register_hook(traced([](In grad) { return grad.clamp_max(2); }));
  w.register_post_accumulate_grad_hook([&](In p) { seen.push_back(-p.grad().item<double>()); });
  w.register_post_accumulate_grad_hook(traced([](In p, In sum) { sum.add_(p.grad()); }, total));
  const MicroStep step = [&](const variable_list& inputs, variable_list&) { return inputs[0] * w; };
  const auto accumulate = [&] { gradient_accumulation(step, {reals({2.0, 6.0})}, {}, strict()); };
  accumulate();
  strictly(accumulate)();
  CHECK(seen == std::vector{1.0, 3.0, -3.0, 1.0, 3.0, -6.0});
  CHECK_VALUES(total, {9.0});
}

TEST_CASE_METHOD(BothWays, "if a micro-batch throws, the earlier gradients are intact") {
  const LogCapture quiet;
  const Tensor table = leaf({1.0, 2.0}), fresh = leaf({1.0});
  table.sum().backward();
  const Tensor indices = tensor({0, 1, 5}).view({3, 1});
  const MicroStep faults = [&](const variable_list& in, variable_list&) {
    return table.index_select(0, in[0]) * fresh;
  };
  CHECK_THROWS_AS(gradient_accumulation(faults, {indices}, {}, strict()), Error);
  const MicroStep throws = [&](const variable_list& in, variable_list&) {
    return in[0].item<int64_t>() < 5 ? table.sum() * fresh : throw std::range_error("bad micro-batch");
  };
  CHECK_THROWS_AS(gradient_accumulation(throws, {indices}, {}, {.compile = {.frozen = is_frozen}}), std::range_error);
  CHECK_VALUES(table.grad(), {1.0, 1.0});
  CHECK(!fresh.grad().defined());
}

TEST_CASE_METHOD(BothWays, "gradients reach batches that require them") {
  const LogCapture quiet;
  const Tensor x = leaf({1.0, 2.0}), a = leaf({3.0}), b = leaf({4.0});
  const MicroStep step = [](const variable_list& inputs, variable_list&) { return inputs[0].square(); };
  gradient_accumulation(step, {x}, {}, {.compile = {.frozen = is_frozen}});
  ragged_gradient_accumulation(step, {{a}, {b}}, {}, strict());
  CHECK_VALUES(cat({x.grad(), a.grad(), b.grad()}), {1.0, 2.0, 3.0, 4.0});
}

TEST_CASE_METHOD(BothWays, "neither memory nor the program grows with the number of micro-batches") {
  const Tensor w = randn({64, 64}).requires_grad_(), x = randn({64, 32, 64});
  const MicroStep step = [&](const variable_list& inputs, variable_list&) { return inputs[0].matmul(w).tanh().sum(); };
  const auto peak_with = [&](int64_t count) {
    w.mutable_grad() = Tensor();
    memory::reset_peak();
    gradient_accumulation(step, {x.slice(0, 0, count)}, {}, strict());
    return memory::stats().peak_bytes;
  };
  cache::clear();
  const int64_t peak = peak_with(1);
  CHECK(peak_with(8) <= peak + 64);
  CHECK(peak_with(64) <= peak + 64);
  CHECK(cache::stats().misses == 1);
}

TEST_CASE_METHOD(BothWays, "bad arguments to accumulation get an error that names the cause") {
  const Tensor w = leaf({1.0});
  const MicroStep step = [&](const variable_list& inputs, variable_list&) { return inputs[0] * w; };
  CHECK_ERROR(gradient_accumulation(step, {}), "empty");
  CHECK_ERROR(ragged_gradient_accumulation(step, {}), "empty");
  CHECK_ERROR(gradient_accumulation(step, {ones({2}), ones({3, 1})}), "[2] and batch 1 has shape [3, 1]");
  CHECK_ERROR(gradient_accumulation(step, {ones({0, 1})}), "no micro-batch");
  CHECK_ERROR(gradient_accumulation(step, {ones({})}), "no micro-batch");
  CHECK_ERROR(gradient_accumulation(step, {Tensor()}), "undefined");
  CHECK_ERROR(gradient_accumulation(step, {ones({2})}, {}, strict({1})), "1 weights for 2");
  CHECK_ERROR(gradient_accumulation(step, {ones({2, 3})}), "one number");
  CHECK_ERROR(gradient_accumulation(nullptr, {ones({2})}), "step is empty");
  CHECK(!w.grad().defined());
}

}  // namespace
}  // namespace astern::test
