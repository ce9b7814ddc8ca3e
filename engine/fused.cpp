#include "engine/fused.h"

#include <algorithm>
#include <array>

#include "core/dtypes.h"
#include "dispatch/composite.h"
#include "dispatch/recorder.h"
#include "engine/autocast.h"
#include "engine/dependencies.h"
#include "engine/in_place.h"
#include "engine/tensor_impl.h"
#include "engine/thread_state.h"

namespace astern::engine {
namespace {

using Operand = Needs::Operand;

bool stands_for_number(const Operand& operand) { return operand.tensor == nullptr || is_number(*operand.tensor); }
bool requires_grad(const Operand& operand) { return operand.tensor != nullptr && operand.tensor->requires_grad(); }

// The promoted dtype of the floating-point tensors. Those with no dimensions give way to those that have some.
Dtype promoted_floating(TensorList tensors) {
  std::array<Dtype, 2> by_rank{kBool, kBool};
  for (const Tensor& tensor : tensors) {
    if (!tensor.defined() || !tensor.is_floating_point() || is_number(tensor)) continue;
    Dtype& promoted = by_rank[tensor.dim() > 0 ? 0 : 1];
    promoted = promote_types(promoted, tensor.dtype());
  }
  return by_rank[by_rank[0] != kBool ? 0 : 1];
}

std::vector<Tensor> call(FusedBody body, const Needs& needs, variable_list& tensors) {
  const NoAutocast no_autocast;
  const Dtype promoted = needs.widens ? promoted_floating(tensors) : kBool;
  for (Tensor& tensor : tensors) {
    if (needs.widens && tensor.defined() && is_narrow(tensor.dtype())) tensor = tensor.to(kFloat32);
  }
  std::vector<Tensor> results = body(NeedsReader(tensors.data(), needs.attributes.data()));
  for (Tensor& result : results) {
    if (is_narrow(promoted) && result.defined() && result.dtype() == kFloat32) result = result.to(promoted);
  }
  return results;
}

std::vector<Tensor> run_plainly(FusedBody body, const Needs& needs) {
  variable_list tensors;
  for (const Operand& operand : needs.operands) {
    tensors.push_back(operand.tensor != nullptr ? *operand.tensor : number(operand.number));
  }
  return call(body, needs, tensors);
}

}  // namespace

std::vector<Array> run_on_arrays(FusedBody body, const Needs& needs, ArrayRef<Array> inputs) {
  variable_list tensors(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) continue;
    tensors[i] = wrap(inputs[i]);
    impl_of(tensors[i]).is_number = stands_for_number(needs.operands[i]);
  }
  std::vector<Array> results;
  for (const Tensor& result : call(body, needs, tensors)) {
    results.push_back(result.defined() ? array_of(result) : Array());
  }
  return results;
}

std::vector<Tensor> run_fused(FusedBody body, const Needs& needs) {
  if (dispatch::Recorder::active() != nullptr ||
      (is_recording_graph() && std::ranges::any_of(needs.operands, requires_grad))) {
    return run_plainly(body, needs);
  }

  SmallVector<int64_t, 24> key{reinterpret_cast<intptr_t>(body), static_cast<int64_t>(get_default_dtype())};
  key.append(needs.attributes);
  ShortList<Array> inputs;
  inputs.reserve(needs.operands.size());
  SmallVector<TensorImpl*, 4> written;
  Dependencies* dependencies = Dependencies::active();
  for (const Operand& operand : needs.operands) {
    key.push_back(static_cast<int64_t>(stands_for_number(operand)));
    if (operand.tensor == nullptr) {
      inputs.push_back(Array::number(operand.number));
    } else if (!operand.tensor->defined()) {
      inputs.emplace_back();
    } else {
      inputs.push_back(array_of(*operand.tensor));
      if (dependencies != nullptr) dependencies->note_operand(*operand.tensor);
      if (operand.kind != Operand::Kind::kWritten) continue;
      check_writable("in-place update", *operand.tensor);
      written.push_back(&impl_of(*operand.tensor));
    }
  }

  std::vector<Array> arrays = dispatch::run_composite(
      key, {inputs.data(), inputs.size()}, [&](ArrayRef<Array> given) { return run_on_arrays(body, needs, given); });
  for (TensorImpl* impl : written) count_change(*impl);
  std::vector<Tensor> results(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].defined()) results[i] = wrap(std::move(arrays[i]));
  }
  return results;
}

}  // namespace astern::engine
