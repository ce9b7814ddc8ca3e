// Random loops that read and write parts of buffers, at places that move from call to call. Their gradients are summed
// in place, so each is checked against a finite difference, and each compiled mode against eager code.
#include <array>
#include <random>

#include "test/support/autograd.h"
#include "test/support/device.h"
#include "test/tracing/random_transcript.h"

namespace astern::test {
namespace {

using indexing::Slice;

constexpr int64_t kSide = 5, kCalls = 4;

// One run of a loop. Its buffers are `[kSide, kSide]`, and its state is one row or column.
struct Loop {
  int64_t pick(int64_t count) { return static_cast<int64_t>(choices() % count); }
  // Some places are fixed, some go with the loop's step in either direction, and some with the call too.
  int64_t place(int64_t count = kSide) {
    const int64_t start = pick(count), speed = std::array<int64_t, 3>{0, 1, count - 1}[pick(3)];
    return (start + speed * step + (pick(3) == 0 ? call : 0)) % count;
  }
  Tensor any() { return buffers[pick(std::ssize(buffers))]; }
  Tensor target() { return buffers[1 + pick(std::ssize(buffers) - 1)]; }
  Tensor line_of(In buffer) {
    const int64_t dim = pick(2);
    return buffer.select(dim, place());
  }
  Tensor indices(int64_t count) { return (arange(count, state.options().dtype(kInt64)) * pick(3) + place()) % kSide; }
  void absorb(In line) { state = (state * 0.5 + line).tanh(); }
  void watch(In grad) { seen.push_back(grad.defined() ? grad.clone() : zeros({}, state.options())); }

  variable_list buffers;  // The first is the leaf.
  Tensor state;
  variable_list& seen;
  int64_t call, step = 0;
  std::mt19937_64 choices = std::mt19937_64(0);  // NOLINT(cert-msc32-c, cert-msc51-cpp): each statement seeds it.
};

using Statement = void (*)(Loop& l);

// clang-format off
const Statement kStatements[] = {
    [](Loop& l) { l.absorb(l.line_of(l.any())); },
    [](Loop& l) { In line = l.line_of(l.any()).clone(); l.absorb(line * line); },
    [](Loop& l) { In a = l.any(); const int64_t first = l.place(3); l.absorb(a.slice(0, first, first + 3, 2).sum(0)); },
    [](Loop& l) { In line = l.line_of(l.any()); l.absorb(line[l.place()]); },
    [](Loop& l) { l.absorb(l.any().diagonal()); },
    [](Loop& l) { l.absorb(l.line_of(l.any().t())); },
    [](Loop& l) { In a = l.any(); In rows = a.narrow(0, l.place(3), 3); l.absorb(rows.t()[l.place()].sum()); },
    [](Loop& l) { l.absorb(l.line_of(l.buffers[0].sin()).softmax(0)); },
    [](Loop& l) { l.absorb(l.any().mean(0)); },
    [](Loop& l) { In a = l.any(); l.absorb(a.narrow(1, l.place(4), 2).clone().mv(l.state.narrow(0, 0, 2))); },
    [](Loop& l) { In a = l.any(); l.absorb(embedding(a, l.indices(3)).sum(0)); },
    [](Loop& l) { In line = l.line_of(l.any()); l.absorb(line.index_select(0, l.indices(kSide))); },
    [](Loop& l) { l.line_of(l.target()).copy_(l.state); },
    [](Loop& l) { In a = l.target(); const int64_t first = l.place(4); a.index_put_({Slice(first, first + 2)}, l.state); },
    [](Loop& l) { l.line_of(l.target()).add_(l.state); },
    [](Loop& l) { In from = l.line_of(l.any()).clone(); l.line_of(l.target()).copy_(from); },
    [](Loop& l) { l.line_of(l.target()).fill_(0.25); },
    [](Loop& l) { l.line_of(l.target()).mul_(0.5); },
    [](Loop& l) { In a = l.target(); a.index_put_({l.indices(1)}, l.state); },
    [](Loop& l) { In a = l.target(); a.index_add_(0, l.indices(2), l.state.expand({2, kSide})); },
    [](Loop& l) { In line = l.line_of(l.target()); line.index_add_(0, l.indices(kSide), l.state); },
    [](Loop& l) { In a = l.target(); a.index_fill_(1, l.indices(2), -0.5); },
    [](Loop& l) { In a = l.any(); l.buffers.back() = a + l.any(); },
    [](Loop& l) { if (l.state.requires_grad()) l.state.register_hook([&l](In grad) { l.watch(grad); }); },
    [](Loop& l) { if (In a = l.target(); a.requires_grad()) a.register_hook([&l](In grad) { l.watch(grad); }); },
    [](Loop& l) { if (In a = l.target(); a.requires_grad()) a.register_hook([&l](In grad) { if (grad.defined()) l.seen.push_back(grad); }); },
    [](Loop& l) { l.seen.push_back(full({}, l.state.sum().item<double>(), l.state.options())); },
};
// clang-format on

// `use` is given the loss while the loop's hooks are still valid.
void run_loop(uint64_t seed, int64_t call, In x, variable_list& seen, const std::function<void(In loss)>& use) {
  Loop loop{{x, zeros_like(x), x.t().sin(), x * 0.5}, x[0].cos(), seen, call};
  const int64_t steps = 1 + static_cast<int64_t>(scramble(seed) % 6),
                lines = 1 + static_cast<int64_t>(scramble(~seed) % 6);
  for (; loop.step < steps; ++loop.step) {
    for (int64_t line = 0; line < lines; ++line) {
      loop.choices.seed(scramble(seed * 8 + line));
      kStatements[loop.pick(std::ssize(kStatements))](loop);
    }
  }
  Tensor loss = loop.state.sum();
  for (In buffer : loop.buffers) loss = loss + (loop.pick(2) == 0 ? buffer.sin() : buffer).sum();
  use(loss);
}

enum class Mode : uint8_t { kEager, kBackward, kStep };

// What the hooks have seen in each call, and then the gradient.
variable_list run_calls(uint64_t seed, In start, Mode mode, const std::shared_ptr<Compiler>& compiler) {
  const Tensor x = start.clone().requires_grad_();
  variable_list seen;
  std::function<void(int64_t)> step = [&](int64_t call) {
    run_loop(seed, call, x, seen, [&](In loss) { seen.push_back(autograd::grad({loss}, {x})[0]); });
  };
  std::optional<CompiledAutograd> compiled;
  if (mode == Mode::kBackward)
    compiled.emplace(CompileOptions{.compiler = compiler, .strict = true, .verify = seed % 7 == 0});
  if (mode == Mode::kStep) step = compile(step, {.compiler = compiler, .verify = seed % 7 == 0});
  for (int64_t call = 0; call < kCalls; ++call) step(call);
  return seen;
}

double slope_along(uint64_t seed, In start, In direction) {
  constexpr double kStep = 1e-6;
  double slope = 0;
  for (const double sign : {1, -1}) {
    variable_list seen;
    run_loop(seed, kCalls - 1, start + sign * kStep * direction, seen,
             [&](In loss) { slope += sign * loss.item<double>() / (2 * kStep); });
  }
  return slope;
}

void try_loops(const std::shared_ptr<Compiler>& compiler, uint64_t default_count) {
  const auto [first, count] = chosen_seeds(default_count);
  const LogCapture log;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    CAPTURE(seed);
    manual_seed(seed);
    const Tensor start = randn({kSide, kSide}, TensorOptions(kFloat64).device(chosen_device())),
                 direction = randn_like(start);
    const variable_list eager = run_calls(seed, start, Mode::kEager, nullptr);
    const double slope = slope_along(seed, start, direction);
    CHECK(std::abs((eager.back() * direction).sum().item<double>() - slope) <= 1e-5 * (1 + std::abs(slope)));
    for (const Mode mode : {Mode::kBackward, Mode::kStep}) {
      CAPTURE(mode);
      const variable_list compiled = run_calls(seed, start, mode, compiler);
      REQUIRE(compiled.size() == eager.size());
      for (size_t i = 0; i < eager.size(); ++i) CHECK(allclose(compiled[i], eager[i], 1e-9, 1e-9));
    }
  }
}

TEST_CASE("random loops over parts of buffers have the right gradients on the reference back end",
          "[loops][reference]") {
  try_loops(reference_compiler(), 600);
}

TEST_CASE("random loops over parts of buffers have the right gradients natively", "[loops][native]") {
  try_loops(native_compiler(), chosen_device().is_cpu() ? 30 : 3);  // Each kernel costs the emulator a compiler run.
}

}  // namespace
}  // namespace astern::test
