#include "astern/engine/gradcheck.h"

#include <algorithm>
#include <cmath>

#include "astern/engine/autograd.h"
#include "astern/engine/modes.h"
#include "core/check.h"
#include "core/gpu.h"
#include "dispatch/prim.h"
#include "engine/access.h"

namespace astern::autograd {
namespace {

using Jacobian = std::vector<std::vector<double>>;  // Indexed by output element, and then by input element.

void append_elements(std::vector<double>& list, const Tensor& tensor) {
  const Tensor dense = tensor.detach().to(kCPU, kFloat64).contiguous();
  const double* first = dense.data_ptr<double>();
  list.insert(list.end(), first, first + dense.numel());
}

// One element of a float64 tensor, which is changed without advancing its version counter.
class Element {
 public:
  Element(const Tensor& tensor, int64_t index) : place_(tensor.data_ptr<double>()), device_(tensor.device()) {
    for (int64_t d = tensor.dim(); d-- > 0; index /= tensor.size(d))
      place_ += index % tensor.size(d) * tensor.stride(d);
    gpu::copy(kCPU, &original_, device_, place_, sizeof original_);
  }

  void shift(double by) const { write(original_ + by); }
  void restore() const { write(original_); }

 private:
  void write(double value) const { gpu::copy(device_, place_, kCPU, &value, sizeof value); }

  double* place_;
  Device device_;
  double original_ = 0;
};

Tensor from_elements(const std::vector<double>& elements, const Tensor& like) {
  return engine::wrap(prim::from_host(elements.data(), kFloat64, like.sizes(), like.device())).to(like.dtype());
}

variable_list differentiable_inputs(const variable_list& inputs) {
  variable_list chosen;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].requires_grad()) continue;
    if (inputs[i].dtype() != kFloat64) {
      fail("gradcheck: input {} is {}; finite differences need float64", i, inputs[i].dtype());
    }
    if (engine::array_of(inputs[i]).layout().may_overlap_itself()) {
      fail("gradcheck: elements of input {} share memory, so one cannot be nudged alone; pass a clone", i);
    }
    chosen.push_back(inputs[i]);
  }
  if (chosen.empty()) fail("gradcheck: no input requires grad, so there is nothing to check");
  return chosen;
}

variable_list floating_outputs(const CheckedFunction& fn, const variable_list& inputs) {
  variable_list outputs = fn(inputs);
  std::erase_if(outputs, [](const Tensor& output) { return !output.defined() || !output.is_floating_point(); });
  return outputs;
}

Jacobian by_backward(const variable_list& outputs, const variable_list& inputs) {
  Jacobian rows;
  for (const Tensor& output : outputs) {
    std::vector<double> seed(output.numel());
    for (double& selected : seed) {
      selected = 1;
      const variable_list grads = output.requires_grad()
                                      ? grad({output}, inputs, {from_elements(seed, output)}, true, false, true)
                                      : variable_list(inputs.size());
      selected = 0;
      std::vector<double>& row = rows.emplace_back();
      for (size_t i = 0; i < inputs.size(); ++i) {
        append_elements(row, grads[i].defined() ? grads[i] : inputs[i].new_zeros(inputs[i].sizes()));
      }
    }
  }
  return rows;
}

std::vector<double> outputs_with(const Element& element, double shift, const CheckedFunction& fn,
                                 const variable_list& inputs) {
  std::vector<double> elements;
  element.shift(shift);
  try {
    for (const Tensor& output : floating_outputs(fn, inputs)) append_elements(elements, output);
  } catch (...) {
    element.restore();
    throw;
  }
  element.restore();
  return elements;
}

}  // namespace

bool gradcheck(const CheckedFunction& fn, const variable_list& inputs, const GradcheckOptions& options) {
  const AutoGradMode record(true);
  const variable_list varied = differentiable_inputs(inputs);
  const Jacobian rows = by_backward(floating_outputs(fn, inputs), varied);

  size_t column = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (int64_t at = 0; inputs[i].requires_grad() && at < inputs[i].numel(); ++at, ++column) {
      const Element element(inputs[i], at);
      const std::vector<double> above = outputs_with(element, options.eps, fn, inputs);
      const std::vector<double> below = outputs_with(element, -options.eps, fn, inputs);
      if (above.size() != rows.size() || below.size() != rows.size()) {
        fail("gradcheck: the size of the outputs changes with element {} of input {}", at, i);
      }
      for (size_t row = 0; row < rows.size(); ++row) {
        const double expected = above[row] == below[row] ? 0 : (above[row] - below[row]) / (2 * options.eps);
        if (std::abs(rows[row][column] - expected) <= options.atol + options.rtol * std::abs(expected)) continue;
        if (!options.raise_exception) return false;
        fail(
            "gradcheck: for element {} of the outputs and element {} of input {}, backward gives {} but finite "
            "differences give {}",
            row, at, i, rows[row][column], expected);
      }
    }
  }
  return true;
}

bool gradgradcheck(const CheckedFunction& fn, const variable_list& inputs, const GradcheckOptions& options) {
  const AutoGradMode record(true);
  const auto differentiable_outputs = [&](const variable_list& arguments) {
    variable_list outputs = floating_outputs(fn, arguments);
    std::erase_if(outputs, [](const Tensor& output) { return !output.requires_grad(); });
    return outputs;
  };

  // The first derivative is a function of the inputs and of the outputs' gradients. The latter get fixed, uneven
  // values.
  variable_list arguments = inputs;
  double phase = 0;
  for (const Tensor& output : differentiable_outputs(inputs)) {
    std::vector<double> seed(output.numel());
    std::ranges::generate(seed, [&] { return std::sin(++phase); });
    arguments.push_back(
        engine::wrap(prim::from_host(seed.data(), kFloat64, output.sizes(), output.device())).requires_grad_());
  }
  const auto first_derivative = [&](const variable_list& all) {
    const auto first_seed = all.begin() + std::ssize(inputs);
    const variable_list own(all.begin(), first_seed);
    return grad(differentiable_outputs(own), differentiable_inputs(own), {first_seed, all.end()}, true, true, true);
  };
  return gradcheck(first_derivative, arguments, options);
}

}  // namespace astern::autograd
