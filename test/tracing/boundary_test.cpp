// What must be the same on both sides of a segment's edge, and what a call may change there.
#include <stdexcept>

#include "test/support/backends.h"
#include "test/tracing/fixture.h"

namespace astern::test {
namespace {

struct CountsAndThrows : autograd::Function<CountsAndThrows> {
  static constexpr bool is_traceable = true;
  static Tensor forward(autograd::AutogradContext* context, const Tensor& x) {
    context->saved_data["calls"] = 0;
    return x.clone();
  }
  static variable_list backward(autograd::AutogradContext* context, const variable_list& grads) {
    const int64_t calls = context->saved_data["calls"].toInt();
    context->saved_data["calls"] = calls + 1;
    if (calls == 0) throw std::range_error("the first call");
    return grads;
  }
};

TEST_CASE("a gradient that is a view stays one, and requires grad if its base does") {
  on_every_backend([] {
    const Tensor x = leaf({1, 2}), given = leaf({{3, 4}});
    const Tensor view = autograd::grad({x.unsqueeze(0)}, {x}, {given})[0];
    CHECK((view.requires_grad() && view._base().is_same(given)));
    CHECK(autograd::grad({x.unsqueeze(0) * 2}, {x}, {given})[0].is_view());
  });
}

TEST_CASE("what a traced hook hands on has the version counter and the mode that it was made with") {
  on_every_backend([] {
    const Tensor x = leaf({1, 2}), y = leaf({1, 2}), z = leaf({1, 2}), state = reals({3, 4});
    x.register_hook(traced([](const Tensor&, const Tensor& s) { return s.data(); }, state));
    y.register_hook(traced([](const Tensor&, const Tensor& s) { return s.detach(); }, state));
    z.register_hook(traced([](const Tensor& grad) {
      const InferenceMode inference;
      return grad * 2;
    }));
    const variable_list grads = autograd::grad({(x + y + z).sum()}, {x, y, z});
    grads[0].add_(1);
    CHECK(state._version() == 0);
    grads[1].add_(1);
    CHECK(state._version() == 1);
    CHECK(grads[2].is_inference());
  });
}

TEST_CASE("a sum of gradients looks the same whoever else held its terms") {
  const auto seen = [](bool keeps_term) {
    const Tensor x = leaf({1});
    const Tensor y = x * 1;
    const Tensor other = y * 2;
    const Tensor first = y + 0;
    Tensor kept, sum;
    first.register_hook([&](const Tensor&) {
      Tensor term = zeros({3}, kFloat64).add_(1).slice(0, 0, 1, 3);
      if (keeps_term) kept = term;
      return term;
    });
    y.register_hook([&](const Tensor& grad) { sum = grad; });
    (other + first).backward();
    CHECK_SAME(sum, reals({3}));
    return std::vector{sum.stride(0), sum.storage_offset(), sum._version(), x.grad()._version()};
  };
  on_every_backend([&] {
    for (const bool keeps_term : {false, true}) CHECK(seen(keeps_term) == std::vector<int64_t>{3, 0, 0, 0});
  });
}

TEST_CASE("the strides of a retained gradient's sum do not depend on how the new term arrives") {
  for (const int64_t gap : {1, 2}) {
    std::vector<std::vector<int64_t>> strides;
    on_every_backend([&] {
      const Tensor y = leaf({{1, 2, 3}}) * 2;
      y.retain_grad();
      y.mutable_grad() = zeros({6}, kFloat64).as_strided({1, 3}, {gap, gap});
      (y.t() * reals({{1}, {2}, {3}})).backward(ones({3, 1}, kFloat64));
      strides.push_back(y.grad().strides().vec());
      CHECK(strides.back() == strides.front());
    });
  }
}

TEST_CASE("a new .grad counts what a traced hook did to it, and nothing else") {
  on_every_backend([] {
    const Tensor x = leaf({1, 2});
    x.register_post_accumulate_grad_hook(traced([](const Tensor& p) { p.grad().mul_(2).add_(1); }));
    x.sum().backward();
    CHECK(x.grad()._version() == 2);
  });
}

TEST_CASE("a traced hook that is given one tensor twice can tell") {
  on_every_backend([] {
    const Tensor given = reals({1});
    for (const Tensor& state : {given, given.detach()}) {
      const Tensor x = leaf({1});
      x.register_hook(
          traced([](const Tensor& grad, const Tensor& s) { return grad * (grad.is_same(s) ? 2 : 3); }, state));
      x.backward(given);
      CHECK_SAME(x.grad(), reals({state.is_same(given) ? 2.0 : 3.0}));
    }
  });
}

TEST_CASE("a traced hook may record a change to a tensor that has a history") {
  on_every_backend([] {
    const Tensor x = leaf({1}), state = leaf({1}) * 2;
    x.register_hook(traced(
        [](const Tensor&, const Tensor& s) {
          const AutoGradMode recording(true);
          s.mul_(3);
        },
        state));
    x.backward();
    CHECK_SAME(state.detach(), reals({6}));
  });
}

TEST_CASE("a traceable function that changes its context and then throws keeps the change") {
  on_every_backend([] {
    const Tensor x = leaf({1});
    const Tensor y = CountsAndThrows::apply(x);
    CHECK_THROWS_AS(y.backward(), std::range_error);
    y.backward();
    CHECK_SAME(x.grad(), reals({1}));
  });
}

TEST_CASE("a post-hook that is added during the pass, beyond the next call, is given the leaf's gradient") {
  on_every_backend([] {
    const Tensor x = leaf({1});
    const Tensor y = x * 2;
    Tensor seen;
    x.register_post_accumulate_grad_hook([](const Tensor&) {});
    y.register_hook([&](const Tensor&) {
      autograd::grad_accumulator(x)->register_hook(
          [&](const variable_list&, const variable_list& given) { seen = given[0]; });
    });
    y.backward();
    CHECK_SAME(seen, reals({2}));
  });
}

TEST_CASE("a mode that a hook switches holds for the rest of the pass") {
  on_every_backend([] {
    for (const Dtype dtype : {kFloat64, kFloat32}) {
      const Tensor x = leaf({1});
      x.register_hook([dtype](const Tensor&) { set_default_dtype(dtype); });
      x.register_hook(traced([](const Tensor& grad) { return grad * ones({}).element_size(); }));
      x.backward();
      set_default_dtype(kFloat32);
      CHECK_SAME(x.grad(), reals({dtype == kFloat64 ? 8.0 : 4.0}));
    }
  });
}

TEST_CASE_METHOD(Compiled, "a traced hook cannot freeze a storage offset or a random draw") {
  const Tensor row = counting({4});
  for (const int64_t offset : {1, 2}) {
    const Tensor x = leaf({1}), y = leaf({1}), z = leaf({1}), state = row.narrow(0, offset, 1);
    x.register_hook(traced([](const Tensor& grad, const Tensor& s) { return grad * s.storage_offset(); }, state));
    y.register_hook(traced([](const Tensor&, const Tensor& s) { return s.as_strided({1}, {1}, 0); }, state));
    z.register_hook(traced([](const Tensor& grad) { return rand_like(grad); }));
    manual_seed(offset);
    (x + y + z).backward();
    manual_seed(offset);
    CHECK_SAME(x.grad(), reals({static_cast<double>(offset)}));
    CHECK_SAME(y.grad(), reals({1}));
    CHECK_SAME(z.grad(), rand({1}, kFloat64));
  }
  CHECK(last_program()->num_hook_calls() == 3);
}

TEST_CASE_METHOD(Compiled, "verify accepts a cached program whose hook has since failed to trace in another") {
  const Tensor x = leaf({1, 2});
  x.register_hook(traced([](const Tensor& grad) { return grad.is_contiguous() ? grad : grad * grad[0].item(); }));
  const CompiledAutograd verifying({.strict = true, .verify = true});
  for (const Tensor& grad : {reals({1, 1}), reals({2}).expand({2}), reals({1, 1})}) x.backward(grad);
  CHECK_SAME(x.grad(), reals({6, 6}));
}

TEST_CASE_METHOD(Compiled, "verify accepts a gradient that is nothing but rounding error") {
  const CompiledAutograd verifying({.compiler = reference_compiler(), .verify = true});
  for (int step = 1; step <= 20; ++step) {
    const Tensor x = (spread({37}) * step / 20).requires_grad_();
    CHECK_NOTHROW((x.softmax(0).sum() * 0.7).backward());
  }
}

}  // namespace
}  // namespace astern::test
