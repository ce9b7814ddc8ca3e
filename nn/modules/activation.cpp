#include "astern/nn/modules/activation.h"

#include <ostream>

#include "astern/engine/ops/activations.h"
#include "core/check.h"
#include "nn/modules/forward_by.h"

namespace astern::nn {

namespace F = functional;

Tensor F::logsigmoid(const Tensor& input) { return log_sigmoid(input); }
Tensor F::tanhshrink(const Tensor& input) { return input - input.tanh(); }
Tensor F::softsign(const Tensor& input) { return input / (input.abs() + 1); }
Tensor F::silu(const Tensor& input) { return astern::silu(input); }
Tensor F::mish(const Tensor& input) { return astern::mish(input); }
Tensor F::prelu(const Tensor& input, const Tensor& weight) { return astern::prelu(input, weight); }
Tensor F::gelu(const Tensor& input, const GELUOptions& options) { return astern::gelu(input, options.approximate()); }
Tensor F::glu(const Tensor& input, const GLUOptions& options) { return astern::glu(input, options.dim()); }

Tensor F::relu(const Tensor& input, const ReLUOptions& options) {
  return options.inplace() ? relu_(input) : astern::relu(input);
}

Tensor F::relu6(const Tensor& input, const ReLU6Options& options) {
  return options.inplace() ? relu6_(input) : astern::relu6(input);
}

Tensor F::leaky_relu(const Tensor& input, const LeakyReLUOptions& options) {
  const double slope = options.negative_slope();
  return options.inplace() ? leaky_relu_(input, slope) : astern::leaky_relu(input, slope);
}

Tensor F::rrelu(const Tensor& input, const RReLUFuncOptions& options) {
  return options.inplace() ? rrelu_(input, options.lower(), options.upper(), options.training())
                           : astern::rrelu(input, options.lower(), options.upper(), options.training());
}

Tensor F::elu(const Tensor& input, const ELUOptions& options) {
  return options.inplace() ? elu_(input, options.alpha()) : astern::elu(input, options.alpha());
}

Tensor F::celu(const Tensor& input, const CELUOptions& options) {
  return options.inplace() ? celu_(input, options.alpha()) : astern::celu(input, options.alpha());
}

Tensor F::selu(const Tensor& input, const SELUOptions& options) {
  return options.inplace() ? selu_(input) : astern::selu(input);
}

Tensor F::softplus(const Tensor& input, const SoftplusOptions& options) {
  return astern::softplus(input, options.beta(), options.threshold());
}

Tensor F::hardtanh(const Tensor& input, const HardtanhOptions& options) {
  return options.inplace() ? hardtanh_(input, options.min_val(), options.max_val())
                           : astern::hardtanh(input, options.min_val(), options.max_val());
}

Tensor F::hardshrink(const Tensor& input, const HardshrinkOptions& options) {
  return astern::hardshrink(input, options.lambda());
}

Tensor F::softshrink(const Tensor& input, const SoftshrinkOptions& options) {
  return astern::softshrink(input, options.lambda());
}

Tensor F::threshold(const Tensor& input, const ThresholdOptions& options) {
  return options.inplace() ? threshold_(input, options.threshold(), options.value())
                           : astern::threshold(input, options.threshold(), options.value());
}

PReLUImpl::PReLUImpl(const PReLUOptions& options) : options(options) { PReLUImpl::reset(); }

void PReLUImpl::reset() { weight = register_parameter("weight", full(options.num_parameters(), options.init())); }

HardtanhImpl::HardtanhImpl(const HardtanhOptions& options) : options(options) { HardtanhImpl::reset(); }

void HardtanhImpl::reset() {
  if (options.min_val() < options.max_val()) return;
  fail("Hardtanh: min_val must be below max_val, but they are {} and {}", options.min_val(), options.max_val());
}

ThresholdImpl::ThresholdImpl(double threshold, double value) : Stateless({threshold, value}) {}

Tensor SigmoidImpl::forward(const Tensor& input) { return forward_by(&Tensor::sigmoid, *this, input); }
Tensor LogSigmoidImpl::forward(const Tensor& input) { return forward_by(F::logsigmoid, *this, input); }
Tensor TanhImpl::forward(const Tensor& input) { return forward_by(&Tensor::tanh, *this, input); }
Tensor TanhshrinkImpl::forward(const Tensor& input) { return forward_by(F::tanhshrink, *this, input); }
Tensor SoftsignImpl::forward(const Tensor& input) { return forward_by(F::softsign, *this, input); }
Tensor SiLUImpl::forward(const Tensor& input) { return forward_by(F::silu, *this, input); }
Tensor MishImpl::forward(const Tensor& input) { return forward_by(F::mish, *this, input); }
Tensor ReLUImpl::forward(const Tensor& input) { return forward_by(F::relu, *this, input); }
Tensor ReLU6Impl::forward(const Tensor& input) { return forward_by(F::relu6, *this, input); }
Tensor LeakyReLUImpl::forward(const Tensor& input) { return forward_by(F::leaky_relu, *this, input); }
Tensor ELUImpl::forward(const Tensor& input) { return forward_by(F::elu, *this, input); }
Tensor CELUImpl::forward(const Tensor& input) { return forward_by(F::celu, *this, input); }
Tensor SELUImpl::forward(const Tensor& input) { return forward_by(F::selu, *this, input); }
Tensor GELUImpl::forward(const Tensor& input) { return forward_by(F::gelu, *this, input); }
Tensor GLUImpl::forward(const Tensor& input) { return forward_by(F::glu, *this, input); }
Tensor SoftplusImpl::forward(const Tensor& input) { return forward_by(F::softplus, *this, input); }
Tensor HardtanhImpl::forward(const Tensor& input) { return forward_by(F::hardtanh, *this, input); }
Tensor HardshrinkImpl::forward(const Tensor& input) { return forward_by(F::hardshrink, *this, input); }
Tensor SoftshrinkImpl::forward(const Tensor& input) { return forward_by(F::softshrink, *this, input); }
Tensor ThresholdImpl::forward(const Tensor& input) { return forward_by(F::threshold, *this, input); }

Tensor PReLUImpl::forward(const Tensor& input) {
  return forward_by([&](const Tensor& x) { return F::prelu(x, weight); }, *this, input);
}

Tensor RReLUImpl::forward(const Tensor& input) {
  const auto in_present_mode = [&](const Tensor& x) {
    auto chosen = F::RReLUFuncOptions().lower(options.lower()).upper(options.upper());
    return F::rrelu(x, chosen.training(is_training()).inplace(options.inplace()));
  };
  return forward_by(in_present_mode, *this, input);
}

namespace {

// `arguments` may be empty.
void print(std::ostream& out, std::string_view name, std::string_view arguments = "", bool inplace = false) {
  out << "torch::nn::" << name << '(' << arguments;
  if (inplace) out << (arguments.empty() ? "" : ", ") << "inplace=true";
  out << ')';
}

}  // namespace

void SigmoidImpl::pretty_print(std::ostream& out) const { print(out, "Sigmoid"); }
void LogSigmoidImpl::pretty_print(std::ostream& out) const { print(out, "LogSigmoid"); }
void TanhImpl::pretty_print(std::ostream& out) const { print(out, "Tanh"); }
void TanhshrinkImpl::pretty_print(std::ostream& out) const { print(out, "Tanhshrink"); }
void SoftsignImpl::pretty_print(std::ostream& out) const { print(out, "Softsign"); }
void SiLUImpl::pretty_print(std::ostream& out) const { print(out, "SiLU"); }
void MishImpl::pretty_print(std::ostream& out) const { print(out, "Mish"); }
void GELUImpl::pretty_print(std::ostream& out) const { print(out, "GELU"); }
void ReLUImpl::pretty_print(std::ostream& out) const { print(out, "ReLU", "", options.inplace()); }
void ReLU6Impl::pretty_print(std::ostream& out) const { print(out, "ReLU6", "", options.inplace()); }
void SELUImpl::pretty_print(std::ostream& out) const { print(out, "SELU", "", options.inplace()); }
void GLUImpl::pretty_print(std::ostream& out) const { print(out, "GLU", fmt::format("dim={}", options.dim())); }

void LeakyReLUImpl::pretty_print(std::ostream& out) const {
  print(out, "LeakyReLU", fmt::format("negative_slope={:g}", options.negative_slope()), options.inplace());
}

void RReLUImpl::pretty_print(std::ostream& out) const {
  print(out, "RReLU", fmt::format("lower={:g}, upper={:g}", options.lower(), options.upper()), options.inplace());
}

void PReLUImpl::pretty_print(std::ostream& out) const {
  print(out, "PReLU", fmt::format("num_parameters={}", options.num_parameters()));
}

void ELUImpl::pretty_print(std::ostream& out) const {
  print(out, "ELU", fmt::format("alpha={:g}", options.alpha()), options.inplace());
}

void CELUImpl::pretty_print(std::ostream& out) const {
  print(out, "CELU", fmt::format("alpha={:g}", options.alpha()), options.inplace());
}

void SoftplusImpl::pretty_print(std::ostream& out) const {
  print(out, "Softplus", fmt::format("beta={:g}, threshold={:g}", options.beta(), options.threshold()));
}

void HardtanhImpl::pretty_print(std::ostream& out) const {
  print(out, "Hardtanh", fmt::format("min_val={:g}, max_val={:g}", options.min_val(), options.max_val()),
        options.inplace());
}

void HardshrinkImpl::pretty_print(std::ostream& out) const {
  print(out, "Hardshrink", fmt::format("{:g}", options.lambda()));
}

void SoftshrinkImpl::pretty_print(std::ostream& out) const {
  print(out, "Softshrink", fmt::format("{:g}", options.lambda()));
}

void ThresholdImpl::pretty_print(std::ostream& out) const {
  print(out, "Threshold", fmt::format("threshold={:g}, value={:g}", options.threshold(), options.value()),
        options.inplace());
}

}  // namespace astern::nn
