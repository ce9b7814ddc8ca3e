// The loop over micro-batches: one compiled body, whose gradients gather beside the `.grad`s until the end.
#include "astern/tracing/gradient_accumulation.h"
#include "core/check.h"
#include "core/dtypes.h"
#include "core/function_ref.h"
#include "engine/access.h"
#include "engine/gradient_totals.h"
#include "tracing/function/callable.h"

namespace astern {
namespace {

class Accumulation {
 public:
  Accumulation(std::string_view op, const MicroStep& step, AccumulateOptions options)
      : op_(op),
        step_(step),
        weights_(std::move(options.weights)),
        body_(std::move(options.compile), step.target_type(), tracing::MissPolicy::Owner::kScope) {}

  Accumulated run(int64_t count, FunctionRef<variable_list(int64_t)> inputs_of, variable_list carried) {
    if (!step_) fail("{}: the step is empty", op_);
    if (!weights_.empty() && std::ssize(weights_) != count) {
      fail("{}: got {} weights for {} micro-batches", op_, weights_.size(), count);
    }
    Tensor total;
    Dtype dtype = kFloat32;
    for (int64_t i = 0; i < count; ++i) {
      const double weight = weights_.empty() ? 1.0 / static_cast<double>(count) : weights_[i];
      carried = run_one(inputs_of(i), std::move(carried), engine::number(weight));
      dtype = carried.back().dtype();
      total = total.defined() ? total + carried.back() : carried.back().to(wide(dtype));
      carried.pop_back();
      totals_.drop_unreachable();
    }
    totals_.deliver();
    return {is_narrow(dtype) ? total.to(dtype) : total, std::move(carried)};
  }

 private:
  // These two give what is carried on, and then the weighted loss.

  variable_list run_one(const variable_list& inputs, variable_list carried, const Tensor& weight) {
    detail::CompiledCall call(body_);
    call.begin();
    variable_list results = run_plainly(inputs, std::move(carried), weight);
    call.finish();
    // Inside a compiled function too, one program is to serve every micro-batch. But a frozen one has to stay whole.
    dispatch::Tape* outer = dispatch::Tape::active();
    if (outer != nullptr && !dispatch::SideEffectWatch::is_undisturbed()) outer->flush({"the end of a micro-batch"});
    return results;
  }

  variable_list run_plainly(const variable_list& inputs, variable_list carried, const Tensor& weight) {
    const Tensor loss = step_(inputs, carried);
    if (!loss.defined()) fail("{}: the step must return the loss, but gave an undefined tensor", op_);
    if (loss.numel() != 1) fail("{}: the step's loss must be one number, but has shape {}", op_, loss.sizes());
    carried.push_back(loss * weight);
    engine::backward_into(totals_, carried.back());
    for (Tensor& tensor : carried) {
      if (tensor.requires_grad()) tensor = tensor.detach();
    }
    return carried;
  }

  std::string_view op_;
  const MicroStep& step_;
  std::vector<double> weights_;
  tracing::Callable body_;
  engine::GradientTotals totals_;
};

int64_t count_micro_batches(std::string_view op, const variable_list& batches) {
  if (batches.empty()) fail("{}: the list of batches is empty; it needs a tensor to take the micro-batches from", op);
  for (size_t i = 0; i < batches.size(); ++i) {
    const IntArrayRef sizes = engine::array_of(batches[i], op).sizes();
    if (sizes.empty() || sizes[0] == 0) {
      fail("{}: batch {} has shape {}, and so no micro-batch along its leading dimension", op, i, sizes);
    }
    if (sizes[0] != batches[0].size(0)) {
      fail("{}: the leading sizes must be equal, but batch 0 has shape {} and batch {} has shape {}", op,
           batches[0].sizes(), i, sizes);
    }
  }
  return batches[0].size(0);
}

}  // namespace

Accumulated gradient_accumulation(const MicroStep& step, const std::vector<Tensor>& batches,
                                  std::vector<Tensor> carried, AccumulateOptions options) {
  constexpr std::string_view op = "gradient_accumulation";
  const auto inputs_of = [&](int64_t i) {
    variable_list inputs;
    for (const Tensor& batch : batches) inputs.push_back(batch.select(0, i));
    return inputs;
  };
  const int64_t count = count_micro_batches(op, batches);
  return Accumulation(op, step, std::move(options)).run(count, inputs_of, std::move(carried));
}

Accumulated ragged_gradient_accumulation(const MicroStep& step, const std::vector<std::vector<Tensor>>& micro_batches,
                                         std::vector<Tensor> carried, AccumulateOptions options) {
  constexpr std::string_view op = "ragged_gradient_accumulation";
  if (micro_batches.empty()) fail("{}: the list of micro-batches is empty", op);
  const auto inputs_of = [&](int64_t i) { return micro_batches[i]; };
  return Accumulation(op, step, std::move(options)).run(std::ssize(micro_batches), inputs_of, std::move(carried));
}

}  // namespace astern
