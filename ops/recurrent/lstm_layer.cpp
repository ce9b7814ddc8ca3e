#include "ops/recurrent/lstm_layer.h"

#include "engine/differentiable.h"
#include "ops/common/fused_formula.h"
#include "ops/recurrent/cell_gates.h"

namespace astern::ops {
namespace {

enum Operand : uint8_t { kInput, kInputWeight, kBias, kStateWeight, kFirstH, kFirstC };

// Where the steps lie. There is one more state than there are steps, for the initial one.
struct Steps {
  int64_t at(int64_t turn) const { return is_reversed ? count - 1 - turn : turn; }
  int64_t before(int64_t step) const { return is_reversed ? step + 1 : step; }
  int64_t after(int64_t step) const { return is_reversed ? step : step + 1; }

  int64_t count;
  bool is_reversed;
};

// What backward needs of each step: what went into the gates, and the states.
struct History {
  Tensor sums, hs, cs;
};

// Each gate's sum is written by itself, so that all of the step has the same loops, and is one kernel.
constexpr auto kStep = [](const Tensor& sums, const Tensor& h, const Tensor& c, const Tensor& from_state,
                          const Tensor& old_c) {
  const std::vector<Tensor> gates = sums.chunk(4, 1), terms = from_state.chunk(4, 1);
  std::vector<Tensor> totals(gates.size());
  for (size_t i = 0; i < gates.size(); ++i) totals[i] = gates[i] + terms[i];
  const std::vector<Tensor> next = lstm_gates(cat(totals, 1), old_c);
  for (size_t i = 0; i < gates.size(); ++i) gates[i].copy_(totals[i]);
  h.copy_(next[0]);
  c.copy_(next[1]);
};

History run_forward(const Steps& steps, TensorList operands) {
  constexpr int64_t kStepsThatRepayACopy = 8;
  const NoGradGuard no_grad;
  const Tensor &first_h = operands[kFirstH], weight = operands[kStateWeight].t();
  const Tensor by_rows = steps.count >= kStepsThatRepayACopy && weight.is_cpu() ? weight.contiguous() : weight;
  const Dims sizes{steps.count + 1, first_h.size(0), first_h.size(1)};
  History history{linear(operands[kInput], operands[kInputWeight], operands[kBias]), first_h.new_empty(sizes),
                  first_h.new_empty(sizes)};
  const auto& [sums, hs, cs] = history;
  hs[steps.before(steps.at(0))].copy_(first_h);
  cs[steps.before(steps.at(0))].copy_(operands[kFirstC]);
  for (int64_t turn = 0; turn < steps.count; ++turn) {
    const int64_t step = steps.at(turn), before = steps.before(step), after = steps.after(step);
    fused(kStep, written(sums[step]), written(hs[after]), written(cs[after]), mm(hs[before], by_rows), cs[before]);
  }
  return history;
}

// The same with a graph, for a gradient that will itself be differentiated.
History record_forward(const Steps& steps, TensorList operands) {
  std::vector<Tensor> sums = linear(operands[kInput], operands[kInputWeight], operands[kBias]).unbind();
  std::vector<Tensor> hs(steps.count + 1, operands[kFirstH]), cs(steps.count + 1, operands[kFirstC]);
  const Tensor weight = operands[kStateWeight].t();
  for (int64_t turn = 0; turn < steps.count; ++turn) {
    const int64_t step = steps.at(turn);
    sums[step] = addmm(sums[step], hs[steps.before(step)], weight);
    const std::vector<Tensor> next = lstm_gates(sums[step], cs[steps.before(step)]);
    hs[steps.after(step)] = next[0];
    cs[steps.after(step)] = next[1];
  }
  return {stack(sums), stack(hs), stack(cs)};
}

constexpr auto kStepBack = [](const Tensor& of_sums, const Tensor& of_h, const Tensor& of_c, const Tensor& sums,
                              const Tensor& old_c) {
  const LstmGradients gradients = lstm_gate_gradients(of_h, of_c, sums, old_c);
  const int64_t width = old_c.size(1);
  for (int64_t i = 0; i < std::ssize(gradients.gates); ++i)
    of_sums.narrow(1, i * width, width).copy_(gradients.gates[i]);
  return gradients.c;
};

// The tensors after the history are the operands.
constexpr auto kGradients = [](TensorList grads, Wanted wanted, bool is_reversed, const Tensor& saved_sums,
                               const Tensor& saved_hs, const Tensor& saved_cs, const auto&... given) {
  const std::vector<Tensor> operands{given...};
  const Steps steps{saved_sums.size(0), is_reversed};
  const bool is_recorded = records({&grads[0], &grads[1], &given...});
  const auto [sums, hs, cs] = is_recorded ? record_forward(steps, operands) : History{saved_sums, saved_hs, saved_cs};

  // `later` is the gradient of the sums of the step after. With no graph, each goes straight to its place.
  std::vector<Tensor> by_step(steps.count);
  Tensor of_sums = is_recorded ? Tensor() : empty_like(sums), later, of_c = grads[1];
  for (int64_t turn = steps.count - 1; turn >= 0; --turn) {
    const int64_t step = steps.at(turn);
    Tensor of_h = grads[0].defined() ? grads[0][step] : Tensor();
    if (later.defined())
      of_h = of_h.defined() ? addmm(of_h, later, operands[kStateWeight]) : mm(later, operands[kStateWeight]);
    later = by_step[step] = is_recorded ? empty_like(sums[step]) : of_sums[step];
    of_c = fused(kStepBack, written(later), of_h, of_c, sums[step], cs[steps.before(step)]);
  }
  if (is_recorded) of_sums = stack(by_step);

  const Tensor rows = of_sums.flatten(0, 1);
  std::vector<Tensor> gradients(operands.size());
  if (wanted[kInput]) gradients[kInput] = mm(rows, operands[kInputWeight]).view(operands[kInput].sizes());
  if (wanted[kInputWeight]) gradients[kInputWeight] = mm(rows.t(), operands[kInput].flatten(0, 1));
  if (wanted[kBias]) gradients[kBias] = rows.sum(0);
  if (wanted[kStateWeight])
    gradients[kStateWeight] = mm(rows.t(), hs.narrow(0, steps.before(0), steps.count).flatten(0, 1));
  if (wanted[kFirstH]) gradients[kFirstH] = mm(later, operands[kStateWeight]);
  gradients[kFirstC] = of_c;
  return gradients;
};

}  // namespace

std::vector<Tensor> lstm_layer(const Tensor& input, const CellWeights& weights, const CellState& initial,
                               bool is_reversed) {
  const Steps steps{input.size(0), is_reversed};
  const Tensor x = input.contiguous(), &bias = weights.input_bias;
  const auto [sums, hs, cs] = run_forward(steps, {x, weights.input, bias, weights.state, initial[0], initial[1]});
  const bool is_recorded = records({&x, &weights.input, &bias, &weights.state, &initial[0], &initial[1]});
  // Backward needs `hs`, and the user may change the result in place.
  Tensor outputs = hs.narrow(0, steps.after(0), steps.count);
  if (is_recorded) outputs = outputs.clone();
  // A first derivative needs each of the input and its weight only for the other's gradient. Otherwise the user may
  // change it.
  const auto saved = [&](const Tensor& operand, const Tensor& other) {
    return is_recorded && !other.requires_grad() ? operand.clone() : operand;
  };
  const Tensor saved_x = saved(x, weights.input), saved_weight = saved(weights.input, x);
  const Tensor last_c = cs[steps.after(steps.at(steps.count - 1))].clone();
  return differentiable("MkldnnRnnLayerBackward0", std::vector{array_of(outputs), array_of(last_c)},
                        wrt_all<"is_reversed">({&x, &weights.input, &bias, &weights.state, &initial[0], &initial[1]},
                                               kGradients, is_reversed, sums, hs, cs, saved_x, saved_weight, bias,
                                               weights.state, initial[0], initial[1]));
}

}  // namespace astern::ops
