// A compiled function's results have one node between them. Whatever their user does to them, in whatever order, must
// give eager's gradients, or the error that says that part of a gradient stays inside.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "test/support/autograd.h"
#include "test/tracing/compile_fixture.h"

namespace astern::test {
namespace {

using Results = variable_list;
using Body = std::function<Results(In x, In w)>;

// Its derivative is not linear in the gradient, so it shows whether that came in one piece.
struct SinCos : Function<SinCos> {
  static constexpr bool is_traceable = true;
  static Results forward(AutogradContext* ctx, In x) {
    Results both{x.sin(), x.cos()};
    return ctx->save_for_backward(both), both;
  }
  static variable_list backward(AutogradContext* ctx, const variable_list& grads) {
    const variable_list saved = ctx->get_saved_variables();
    return {(grads[0] * saved[1] - grads[1] * saved[0]).tanh()};
  }
};

Tensor hooked(In t) {
  return t.register_hook(traced([](In grad) { return grad.defined() ? grad.tanh() : grad; })), t;
}
Tensor retained(In t) { return t.retain_grad(), t; }
Results and_its_user(In t) { return {t, (t * 3).sin() * t}; }

// clang-format off
const std::pair<const char*, Body> kBodies[] = {
    {"apart", [](In x, In w) { return Results{x.exp(), w.exp()}; }},
    {"siblings", [](In x, In w) { In h = (x * w).tanh(); return Results{h.exp(), h.sigmoid()}; }},
    {"used", [](In x, In w) { In h = x * w; return Results{h, (h * 3).sin()}; }},
    {"used and saved", [](In x, In w) { return and_its_user((x * w).tanh()); }},
    {"a chain", [](In x, In w) { In a = (x * w).tanh(), b = (a * 3).sin(); return Results{a, b, (a * b).exp()}; }},
    {"a view", [](In x, In w) { return and_its_user((x * w).view({2, 1})); }},
    {"a view and its base", [](In x, In w) { In h = (x * w).exp(); return Results{h, h.view({2, 1}), w.sin()}; }},
    {"a view of an input", [](In x, In w) { return Results{x.view({2, 1}), (x * w).sin()}; }},
    {"chunks", [](In x, In w) { const Results c = (x * w).exp().chunk(2); return Results{c[0], c[1], c[0].sin()}; }},
    {"an input", [](In x, In w) { return Results{x, (x * w).sin()}; }},
    {"one twice", [](In x, In w) { In h = (x * w).exp(); return Results{h, h}; }},
    {"a hook within", [](In x, In w) { In h = hooked((x * w).exp()); return Results{h * h, w.sin()}; }},
    {"a hook on a used one", [](In x, In w) { return and_its_user(hooked((x * w).exp())); }},
    {"hooks on the last", [](In x, In w) { return Results{hooked(x.exp()), hooked(w.tanh())}; }},
    {"a used one retained", [](In x, In w) { return and_its_user(retained(hooked(x * w).exp())); }},
    {"the last retained", [](In x, In w) { return Results{retained(x.exp()), retained(w.exp())}; }},
    {"a custom function's", [](In x, In w) { return SinCos::apply(x * w); }},
    {"one of those used", [](In x, In w) { const Results r = SinCos::apply(x * w); return Results{r[0], r[1].exp()}; }},
    {"a checkpoint's", [](In x, In w) { return and_its_user(checkpoint([](In p, In q) { return (p * q).tanh(); }, x, w)); }},
    {"changed in place", [](In x, In w) { In a = x * w, b = a * 3; return Results{a.tanh_(), b.sin() + a}; }},
    {"a view changed in place", [](In x, In w) { return and_its_user((x * w).view_as(x).tanh_()); }},
};
// clang-format on

// One call, and random actions on its results.
class User {
 public:
  User(const Body& body, unsigned seed)
      : random_(seed), results_(pick(5) == 0 ? checkpoint(body, x_, w_) : body(x_, w_)) {}
  User(const User&) = delete;
  User& operator=(const User&) = delete;

  /// Returns all the gradients that it has seen.
  std::vector<double> act() {
    seen_.clear();
    const size_t index = pick(results_.size());
    switch (listing.empty() ? 5 : pick(11)) {
      case 0:
      case 1: add_hook(index); break;
      case 2: note("retain", index), results_[index].defined() ? results_[index].retain_grad() : void(); break;
      case 3: note("drop", index), results_[index].reset(); break;
      case 4: listing += "unhook; ", std::ranges::for_each(hooks_, &HookHandle::remove); break;
      default: run_pass();
    }
    take_grad(x_), take_grad(w_);
    for (const Tensor& result : results_) result.defined() && result.retains_grad() ? take_grad(result) : void();
    seen_.push_back(hook_calls_);
    return seen_;
  }

  std::string listing;

 private:
  size_t pick(size_t count) { return random_() % count; }
  void note(std::string_view what, size_t index) { listing += fmt::format("{} {}; ", what, index); }

  void add_hook(size_t index) {
    note("hook", index);
    if (!results_[index].defined()) return;
    hooks_.push_back(results_[index].register_hook([this](In grad) {
      hook_calls_ += grad.defined();
      return grad.defined() ? grad.sin() * 2 : grad;
    }));
  }

  // Some of them, but for those that have no gradient.
  variable_list choose(std::string_view role, const variable_list& all, size_t one_in) {
    variable_list chosen;
    for (size_t i = 0; i < all.size(); ++i) {
      if (pick(one_in) == 0 && all[i].defined() && all[i].requires_grad()) note(role, i), chosen.push_back(all[i]);
    }
    return chosen;
  }

  void run_pass() {
    variable_list terms = choose("from result", results_, listing.empty() ? 2 : 3),
                  inputs = choose("to result", results_, 5);
    for (const Tensor& slope : choose("from slope", slopes_, 2)) terms.push_back(slope);
    for (const Tensor& leaf : choose("to leaf", {x_, w_}, 2)) inputs.push_back(leaf);
    const bool accumulates = inputs.empty() || pick(5) == 0, creates_graph = !accumulates && pick(3) > 0;
    listing += accumulates ? "backward.\n" : creates_graph ? "grad with a graph.\n" : "grad.\n";
    if (terms.empty()) return;

    Tensor loss = terms[0].sum();
    for (const Tensor& term : terms) loss = loss + term.sin().sum();
    if (accumulates) return autograd::backward({loss}, {}, /*retain_graph=*/true, false, inputs);
    std::optional<EagerBackward> for_the_graph;
    if (creates_graph) for_the_graph.emplace();
    const variable_list grads = autograd::grad({loss}, inputs, {}, true, creates_graph, /*allow_unused=*/true);
    for (size_t i = 0; i < grads.size(); ++i) see(grads[i], inputs[i]);
    if (creates_graph) slopes_.insert(slopes_.end(), grads.begin(), grads.end());
  }

  void see(In grad, In owner) {
    const Tensor flat = (grad.defined() ? grad.detach() : zeros_like(owner)).flatten();
    for (int64_t i = 0; i < flat.numel(); ++i) seen_.push_back(flat[i].item<double>());
  }

  void take_grad(In owner) { see(std::exchange(owner.mutable_grad(), Tensor()), owner); }

  std::mt19937 random_;
  Tensor x_ = leaf({0.25, -0.4}), w_ = leaf({0.7, 0.3});
  variable_list results_, slopes_;
  std::vector<HookHandle> hooks_;
  std::vector<double> seen_;
  int hook_calls_ = 0;
};

// Returns how many actions went as in eager, before one was refused.
int compare(const Body& plain, const Body& compiled, unsigned seed) {
  constexpr int kActions = 8;
  User expected(plain, seed), actual(compiled, seed);
  for (int action = 0; action < kActions; ++action) {
    const std::vector<double> right = [&] {
      const EagerAutograd eager;
      return expected.act();
    }();
    try {
      const std::vector<double> got = actual.act();
      if (std::ranges::equal(got, right, [](double a, double b) { return std::abs(a - b) < 1e-9 * (1 + std::abs(b)); }))
        continue;
      FAIL_CHECK(fmt::format("seed {}:\n{}eager:    {}\ncompiled: {}", seed, actual.listing, right, got));
    } catch (const Error& error) {
      if (std::string_view(error.what()).find("stays inside") == std::string_view::npos)
        FAIL_CHECK(fmt::format("seed {}:\n{}{}", seed, actual.listing, error.what()));
    }
    return action;
  }
  return kActions;
}

TEST_CASE("random passes over a compiled function's results give eager's gradients, or are refused", "[results]") {
  const LogCapture quiet;
  const char* count = std::getenv("RANDOM_PROGRAMS_COUNT");
  const int seeds = count != nullptr ? std::stoi(count) : 100;
  for (const auto& [name, plain] : kBodies) {
    INFO(name);
    const CompileOptions options{.compiler = reference_compiler(), .strict = true, .frozen = true};
    const Body compiled = compile(plain, options);
    int actions = 0;
    for (int seed = 0; seed < seeds; ++seed) {
      std::optional<CompiledAutograd> inlining;
      if (seed % 2 == 0) inlining.emplace(CompileOptions{.compiler = options.compiler});
      actions += compare(plain, compiled, seed);
    }
    CHECK(actions > 3 * seeds);
  }
}

}  // namespace
}  // namespace astern::test
