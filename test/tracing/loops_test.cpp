// What long loops, moving slices and changing graphs cost. It is counted in bytes, programs and kernels, never in time.
#include <numeric>
#include <sstream>

#include "test/tracing/compile_fixture.h"

namespace astern::test {
namespace {

using indexing::Slice;

enum class Mode : uint8_t { kEager, kBackward, kStep };

struct Cost {
  double bytes_touched;
  int64_t peak_bytes;
};

// That of a warm step.
Cost cost_of(Mode mode, std::function<variable_list()> step) {
  std::optional<CompiledAutograd> compiled;
  if (mode == Mode::kBackward) compiled.emplace(CompileOptions{.strict = true});
  if (mode == Mode::kStep) step = compile(step, {.strict = true});
  step();
  const int64_t before = memory::stats().live_bytes;
  memory::reset_peak();
  const Profiler profiler;
  step();
  const std::string table = profiler.table();
  std::istringstream total(table.substr(table.rfind('\n', table.size() - 2)));
  std::string calls, time, share;
  double bytes = 0;
  total >> calls >> time >> share >> bytes;
  return {bytes, memory::stats().peak_bytes - before};
}

// Each is given a leaf of shape `[steps, 4, 64]`, and returns a loss.
using Rollout = Tensor (*)(In x);

Tensor read_rows(In x) {
  Tensor h = zeros_like(x[0]);
  for (int64_t t = 0; t < x.size(0); ++t) h = (h + x[t]).tanh();
  return h.sum();
}

Tensor read_windows(In x) {
  Tensor h = zeros_like(x[0]);
  for (int64_t t = 0; t + 2 <= x.size(0); ++t) h = (h + x.narrow(0, t, 2).sum(0)).tanh();
  return h.sum();
}

Tensor read_through_new_views(In x) {
  Tensor h = zeros({x.size(2)});
  for (int64_t t = 0; t < x.size(0); ++t)
    h = (h + x.transpose(0, 1)[1][t] + x.index({Slice(), Slice(0, 2)})[t].sum(0)).tanh();
  return h.sum();
}

Tensor look_up_rows(In x) {
  const Tensor table = x.flatten(1), ids = arange(x.size(0));
  Tensor h = zeros({1, table.size(1)});
  for (int64_t t = 0; t < x.size(0); ++t) h = (h + embedding(table, ids.narrow(0, t, 1))).tanh();
  return h.sum();
}

Tensor write_columns(In x) {
  const Tensor states = zeros({x.size(1), x.size(0), x.size(2)});
  Tensor h = zeros_like(x[0]);
  for (int64_t t = 0; t < x.size(0); ++t) states.index_put_({Slice(), t}, h = (h + x[t]).tanh());
  return states.pow(2).sum();
}

Tensor recur_through_a_buffer(In x) {
  const Tensor states = x * 0.5;
  for (int64_t t = 1; t < x.size(0); ++t) states[t] += states[t - 1].tanh();
  return states.pow(2).sum();
}

Tensor write_by_index(In x) {
  const Tensor states = x * 0.5, ids = arange(x.size(0));
  for (int64_t t = 0; t < x.size(0); ++t) states.index_copy_(0, ids.narrow(0, t, 1), x.narrow(0, t, 1).tanh());
  return states.pow(2).sum();
}

Tensor hook_each_step(In x) {
  const Tensor states = zeros_like(x);
  Tensor h = zeros_like(x[0]);
  for (int64_t t = 0; t < x.size(0); ++t) {
    h = (h + x[t]).tanh();
    h.register_hook([](In grad) { return grad.clamp(-1, 1); });
    states[t] = h;
  }
  return states.pow(2).sum();
}

TEST_CASE("a loop over the parts of a buffer touches memory in proportion to its steps, and needs no more than eager") {
  constexpr Rollout kRollouts[] = {read_rows,      read_windows,   look_up_rows,           write_columns,
                                   write_by_index, hook_each_step, recur_through_a_buffer, read_through_new_views};
  const int which = GENERATE(range(0, 8));
  const auto cost = [&](Mode mode, int64_t steps) {
    const Tensor x = randn({steps, 4, 64}).requires_grad_();
    return cost_of(mode, [&] { return autograd::grad({kRollouts[which](x)}, {x}); });
  };
  const Cost eager = cost(Mode::kEager, 160);
  for (const Mode mode : {Mode::kEager, Mode::kBackward, Mode::kStep}) {
    const Cost few = cost(mode, 40), many = cost(mode, 160);
    CAPTURE(which, mode, few.bytes_touched, many.bytes_touched, many.peak_bytes, eager.peak_bytes);
    CHECK(few.bytes_touched > 0);
    CHECK(many.bytes_touched <= 8 * few.bytes_touched);  // Four times as many if linear, and sixteen if quadratic.
    CHECK(many.peak_bytes <= eager.peak_bytes + eager.peak_bytes / 10);
  }
}

TEST_CASE("a buffer that is saved, and then written with what was computed from it, is freed") {
  const Tensor weight = leaf({1, 2});
  const int64_t before = memory::stats().live_bytes;
  {
    const Tensor buffer = ones({2, 2}, kFloat64);
    buffer[1] = GENERATE(false, true) ? buffer[0] * weight : (buffer * weight)[0];
    const Tensor a = ones({2}, kFloat64), b = ones({2}, kFloat64), from_a = a * weight, from_b = b * weight;
    a.copy_(from_b), b.copy_(from_a);
    CHECK_ERROR(buffer.sum().backward(), "modified by an inplace operation");
  }
  CHECK(memory::stats().live_bytes == before);
}

BACKWARD_TEST("a view that is held or has a hook gets its own gradient, though others are the same view") {
  const Tensor x = leaf({{1, 2}, {3, 4}}), held = x.t();
  Tensor seen;
  const auto hooked = [&] {
    const Tensor view = x.t();
    view.register_hook([&](In grad) { seen = grad; });
    return view;
  };
  held.retain_grad();
  (x.t()[0] * 2 + held[1] * 3 + hooked()[0] * 5 + x.t()[1] * 7).sum().backward();
  CHECK_VALUES(held.grad(), {{0, 0}, {3, 3}});
  CHECK_VALUES(seen, {{5, 5}, {0, 0}});
  CHECK_VALUES(x.grad(), {{7, 10}, {7, 10}});
}

BACKWARD_TEST("a view that has been written keeps its history when its base is detached") {
  const Tensor weight = leaf({1, 2}), buffer = zeros({2, 2}, kFloat64), row = buffer[0];
  row.copy_(weight);
  buffer.detach_();
  row.sum().backward();
  CHECK_VALUES(weight.grad(), {1, 1});
}

TEST_CASE("a function that saves columns that move needs no more memory than eager") {
  constexpr int64_t kSteps = 100;
  const Tensor x = randn({8, kSteps, 16}).requires_grad_();
  int64_t call = 0;
  const auto step = [&] {
    const Tensor y = x * 2;
    Tensor h = zeros({8, 16});
    for (int64_t t = 0; t < kSteps; ++t) h = (h + y.select(1, (t + call) % kSteps).sin()).tanh();
    return ++call, autograd::grad({h.sum()}, {x});
  };
  const auto compiled = compile(step);
  for (int warm_up = 0; warm_up < 4; ++warm_up) compiled();
  CHECK(cost_of(Mode::kEager, compiled).peak_bytes <= 2 * cost_of(Mode::kEager, step).peak_bytes);
}

TEST_CASE_METHOD(Compiled, "offsets that start to move one by one cost only a few misses") {
  const Tensor x = randn({40, 2}).requires_grad_();
  std::vector<int64_t> order(40);
  std::iota(order.begin(), order.end(), 0);
  for (size_t step = 1; step + 1 < order.size(); ++step) {
    std::swap(order[step], order[step + 1]);
    Tensor h = zeros({2});
    for (const int64_t row : order) h = (h + x[row]).tanh();
    h.sum().backward();
  }
  CHECK(cache::stats().misses <= 5);
}

TEST_CASE_METHOD(Compiled, "a frozen function may take an index, but must not change one by itself") {
  const Tensor x = leaf({1, 2, 3, 4});
  const auto slope = [&](int64_t first) { return autograd::grad({(x * x).narrow(0, first, 2).sum()}, {x})[0].sum(); };
  const auto of_argument = compile(slope, {.verify = GENERATE(false, true), .frozen = true});
  for (int64_t call = 0; call < 20; ++call) CHECK_VALUES(of_argument(call % 3), 6.0 + 4 * (call % 3));
  CHECK(warnings == "");

  cache::clear();
  int64_t call = 0;
  const auto of_capture = compile([&] { return slope(call % 3); }, {.frozen = true});
  for (; call < 9; ++call) CHECK_VALUES(of_capture(), 6.0 + 4 * (call % 3));
  CHECK(count_of(warnings, "runs as ordinary code") == 1);
}

BACKWARD_TEST("a post-hook sees a part's own gradient, and a gradient that a hook keeps is never changed") {
  const Tensor x = leaf({1, 2, 3}), y = x * 1;
  const Tensor first = y[0], last = y[2];
  Tensor own, kept;
  first.grad_fn()->register_hook([&](const variable_list& results, const variable_list&) { own = results[0]; });
  const Tensor buffer = y.clone();
  buffer[1] = first * last;
  buffer.register_hook([&](In grad) { kept = grad; });
  (buffer * reals({2, 3, 4})).sum().backward();
  CHECK_VALUES(own, {9, 0, 0});
  CHECK_VALUES(kept, {2, 3, 4});
  CHECK_VALUES(x.grad(), {11, 0, 7});
}

TEST_CASE("the products of a long sum are not all alive at once") {
  const Tensor x = randn({128, 128}), weight = randn({128, 128});
  const auto sum = [&] {
    Tensor total = zeros_like(x);
    for (int term = 0; term < 40; ++term) total = total + (x * term).mm(weight).relu();
    return variable_list{total};
  };
  CHECK(cost_of(Mode::kStep, sum).peak_bytes <= 2 * cost_of(Mode::kEager, sum).peak_bytes);
}

TEST_CASE("compiled backward frees saved tensors before it makes its large temporaries") {
  variable_list weights(6);
  for (Tensor& weight : weights) weight = (randn({64, 64}) / 8).requires_grad_();
  const Tensor x = randn({2048, 64});
  const auto step = [&] {
    Tensor h = x;
    for (In weight : weights) h = h.mm(weight).tanh();
    return autograd::grad({h.sum()}, weights);
  };
  const int64_t eager = cost_of(Mode::kEager, step).peak_bytes;
  CHECK(cost_of(Mode::kBackward, step).peak_bytes <= eager);
  CHECK(cost_of(Mode::kStep, step).peak_bytes <= eager);
}

TEST_CASE_METHOD(Compiled, "the rows of a Jacobian share one program") {
  const Tensor x = randn({30}, kFloat64).requires_grad_(), matrix = randn({30, 30}, kFloat64), y = matrix.mv(x);
  for (int64_t i = 0; i < 30; ++i) CHECK_SAME(autograd::grad({y[i]}, {x}, {}, true)[0], matrix[i], 1e-12);
  CHECK_STATS(29, 1);
}

TEST_CASE_METHOD(Compiled, "an index becomes an input when it changes, and its old program goes") {
  const Tensor x = leaf({1, 2, 3, 4, 5, 6});
  const bool is_step = GENERATE(false, true);
  std::function<Tensor(int64_t)> gradient = [&](int64_t i) {
    const Tensor y = x * 2;
    return autograd::grad({(y.narrow(0, i, 2) * y[5]).sum()}, {x})[0];
  };
  if (is_step) gradient = compile(gradient);
  CHECK_VALUES(gradient(0), {24, 24, 0, 0, 0, 12});
  CHECK_VALUES(gradient(1), {0, 24, 24, 0, 0, 20});
  CHECK_CONTAINS(cache::last_miss(), "(SliceBackward0): index was 0, now 1, and so becomes an input");
  CHECK_VALUES(gradient(3), {0, 0, 0, 24, 24, 36});
  CHECK_VALUES(gradient(0), {24, 24, 0, 0, 0, 12});
  CHECK_VALUES(gradient(2), {0, 0, 24, 24, 0, 28});
  // A function's tape is new once its backward has changed, and sees the slice move only after that.
  CHECK(cache::stats().misses == (is_step ? 3 : 2));
  CHECK(cache::stats().entries == (is_step ? 3 : 1));
}

TEST_CASE_METHOD(Compiled, "a function that writes a moving row of a buffer and reads all of it has one program") {
  const Tensor buffer = zeros({20, 2}, kFloat64);
  const auto append = compile([&](int64_t row) {
    buffer[row] = full({2}, row, kFloat64);
    return buffer.sum();
  });
  for (int64_t row = 1; row < 20; ++row) CHECK_SAME(append(row), reals(row * (row + 1)), 0);
  CHECK_STATS(17, 2);
  CHECK_CONTAINS(cache::last_miss(), "a slice's offset was 2, now 4, and so becomes an input");
  CHECK(cache::stats().entries == 1);
}

// A pass of a graph that depends on `size`, under a guard of its own.
void pass_of_size(int64_t size, const CompileOptions& options = {}) {
  const CompiledAutograd compiled(options);
  const Tensor x = ones({size}, kFloat64).requires_grad_();
  (x * x).sum().backward();
  CHECK_SAME(x.grad(), full({size}, 2, kFloat64), 0);
}

TEST_CASE_METHOD(Compiled, "passes that never repeat run eagerly, and a graph that then settles is compiled") {
  for (int64_t size = 1; size <= 300; ++size) pass_of_size(size);
  CHECK_STATS(0, 16);
  CHECK(cache::stats().fallbacks == 284);
  CHECK(count_of(warnings, "the graphs keep changing") == 1);
  for (int pass = 0; pass < 200; ++pass) pass_of_size(1000);
  CHECK(cache::stats().misses == 17);
  CHECK(cache::stats().hits >= 100);

  cache::clear();
  pass_of_size(2000);
  CHECK_STATS(0, 1);
}

TEST_CASE_METHOD(Compiled, "a steady graph stays compiled beside one that keeps changing") {
  for (int64_t size = 2; size <= 200; ++size) pass_of_size(1), pass_of_size(size);
  CHECK(cache::stats().hits == 198);
  CHECK(cache::stats().misses <= 20);
}

TEST_CASE_METHOD(Compiled, "many shapes that come back in turn are all compiled") {
  for (int round = 0; round < 30; ++round) {
    for (int64_t size = 1; size <= 60; ++size) pass_of_size(size);
  }
  CHECK(cache::stats().misses == 60);
}

TEST_CASE_METHOD(Compiled, "passes are compiled however they change, if the options say so") {
  const auto options = GENERATE(CompileOptions{.strict = true}, CompileOptions{.on_miss = OnMiss::kAlwaysCompile});
  for (int64_t size = 1; size <= 40; ++size) pass_of_size(size, options);
  CHECK_STATS(0, 40);
}

// How many kernels a compiled step needs that neither eager code nor an earlier program has.
int64_t new_kernels_of(const std::function<void()>& step) {
  cache::clear();
  compile(step, {.strict = true})();
  return cache::stats().kernels_compiled + cache::stats().kernels_loaded;
}

TEST_CASE("the pieces of an unrolled loop share their code") {
  const Tensor stiffness = rand({16}, kFloat64).requires_grad_(), start = rand({16}, kFloat64);
  Tensor gradient;
  const auto swing = [&] {
    Tensor q = start, p = zeros_like(q);
    for (int step = 0; step < 300; ++step) p = p - 0.01 * stiffness * q.sin(), q = q + 0.01 * p;
    gradient = autograd::grad({q.sum()}, {stiffness})[0];
  };
  swing();
  const Tensor expected = gradient;
  CHECK(new_kernels_of(swing) <= 8);
  CHECK(last_program()->num_kernels() >= 20);
  CHECK_SAME(gradient, expected, 1e-10);
}

TEST_CASE("joins and sums of ever more tensors need no more kernels") {
  const Tensor x = rand({16}, kFloat64).requires_grad_();
  Tensor gradient;
  const auto with_history = [&](int length) {
    return new_kernels_of([&] {
      variable_list history{x};
      for (int step = 0; step < length; ++step) history.push_back(stack(history).mean(0).tanh());
      gradient = autograd::grad({history.back().sum()}, {x})[0];
    });
  };
  with_history(30);
  CHECK(with_history(100) <= 6);
}

}  // namespace
}  // namespace astern::test
