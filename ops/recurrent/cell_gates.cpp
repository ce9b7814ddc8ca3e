#include "ops/recurrent/cell_gates.h"

#include "engine/differentiable.h"
#include "ops/common/fused_formula.h"

namespace astern::ops {
namespace {

// Derivatives, in terms of the function's result.
Tensor sigmoid_slope(const Tensor& y) { return y * (1 - y); }
Tensor tanh_slope(const Tensor& y) { return 1 - y * y; }

struct LstmStep {
  LstmStep(const Tensor& sums, const Tensor& old_c) {
    const std::vector<Tensor> parts = sums.chunk(4, 1);
    input = parts[0].sigmoid();
    forget = parts[1].sigmoid();
    candidate = parts[2].tanh();
    output = parts[3].sigmoid();
    c = forget * old_c + input * candidate;
    squashed = c.tanh();
  }

  // The total gradient of `c`, both direct and through `h`. Either argument may be undefined, but not both.
  Tensor c_gradient(const Tensor& h_grad, const Tensor& c_grad) const {
    if (!h_grad.defined()) return c_grad;
    const Tensor through_h = h_grad * output * tanh_slope(squashed);
    return c_grad.defined() ? c_grad + through_h : through_h;
  }

  Tensor input, forget, candidate, output, c, squashed;
};

constexpr auto kLstmValue = [](const Tensor& sums, const Tensor& old_c) -> std::vector<Tensor> {
  const LstmStep step(sums, old_c);
  return {step.output * step.squashed, step.c};
};

struct GruStep {
  GruStep(const Tensor& from_input, const Tensor& from_state) {
    const std::vector<Tensor> of_input = from_input.chunk(3, 1), of_state = from_state.chunk(3, 1);
    reset = (of_input[0] + of_state[0]).sigmoid();
    update = (of_input[1] + of_state[1]).sigmoid();
    recalled = of_state[2];
    candidate = (of_input[2] + reset * recalled).tanh();
  }

  Tensor reset, update, recalled, candidate;
};

constexpr auto kGruValue = [](const Tensor& from_input, const Tensor& from_state, const Tensor& h) {
  const GruStep step(from_input, from_state);
  return (h - step.candidate) * step.update + step.candidate;
};

// The gradients of the two contributions differ only in that the state's part of the candidate passes the reset gate.
constexpr auto kGruSumsGradient = [](const Tensor& grad, const Tensor& from_input, const Tensor& from_state,
                                     const Tensor& h, bool of_state) {
  const GruStep step(from_input, from_state);
  const Tensor into_candidate = grad * (1 - step.update) * tanh_slope(step.candidate);
  return cat({into_candidate * step.recalled * sigmoid_slope(step.reset),
              grad * (h - step.candidate) * sigmoid_slope(step.update),
              of_state ? into_candidate * step.reset : into_candidate},
             1);
};

constexpr auto kGruStateGradient = [](const Tensor& grad, const Tensor& from_input, const Tensor& from_state) {
  return grad * GruStep(from_input, from_state).update;
};

}  // namespace

std::vector<Tensor> lstm_gates(const Tensor& sums, const Tensor& c) {
  const std::vector<Tensor> state = fused_values(kLstmValue, sums, c);
  constexpr auto gradients = [](TensorList grads, Wanted /*wanted*/, const Tensor& sums, const Tensor& c) {
    constexpr auto joined = [](const auto&... operands) -> std::vector<Tensor> {
      const LstmGradients parts = lstm_gate_gradients(operands...);
      return {cat(parts.gates, 1), parts.c};
    };
    return fused(joined, grads[0], grads[1], sums, c);
  };
  return differentiable("ThnnFusedLstmCellBackward0", std::vector{array_of(state[0]), array_of(state[1])},
                        wrt_all({&sums, &c}, gradients, sums, c));
}

LstmGradients lstm_gate_gradients(const Tensor& h_grad, const Tensor& c_grad, const Tensor& sums, const Tensor& c) {
  const LstmStep step(sums, c);
  const Tensor grad = step.c_gradient(h_grad, c_grad);
  return {{grad * step.candidate * sigmoid_slope(step.input), grad * c * sigmoid_slope(step.forget),
           grad * step.input * tanh_slope(step.candidate),
           h_grad.defined() ? h_grad * step.squashed * sigmoid_slope(step.output) : zeros_like(grad)},
          grad * step.forget};
}

Tensor gru_gates(const Tensor& from_input, const Tensor& from_state, const Tensor& h) {
  return differentiable("ThnnFusedGruCellBackward0", fused_value(kGruValue, from_input, from_state, h),
                        {wrt<"of_input">(from_input, fused_formula(kGruSumsGradient), from_input, from_state, h, false),
                         wrt<"of_input">(from_state, fused_formula(kGruSumsGradient), from_input, from_state, h, true),
                         wrt(h, fused_formula(kGruStateGradient), from_input, from_state)});
}

}  // namespace astern::ops
