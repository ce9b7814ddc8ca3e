#include "astern/nn/hooked_call.h"

#include "astern/nn/module.h"
#include "core/check.h"
#include "hooks/module_backward.h"

namespace astern::nn::detail {
namespace {

thread_local const HookedCall* innermost = nullptr;

variable_list read(const TensorSlots& slots) {
  variable_list tensors;
  for (const Tensor* slot : slots) tensors.push_back(*slot);
  return tensors;
}

void write(const TensorSlots& slots, const variable_list& tensors) {
  for (size_t i = 0; i < slots.size(); ++i) *slots[i] = tensors[i];
}

}  // namespace

bool HookedCall::is_under_way(const ModuleHookMethods& module) {
  const HookedCall* call = innermost;
  while (call != nullptr && &call->module_ != &module) call = call->outer_;
  return call != nullptr;
}

HookedCall::HookedCall(ModuleHookMethods& module)
    : module_(static_cast<Module&>(module)), outer_(std::exchange(innermost, this)) {}

HookedCall::~HookedCall() { innermost = outer_; }

void HookedCall::begin(const TensorSlots& arguments) {
  TensorSlots slots = arguments;
  std::erase_if(slots, [](const Tensor* slot) { return slot == nullptr || !slot->defined(); });
  inputs_ = read(slots);
  const std::shared_ptr<astern::detail::ModuleHookTable>& table = module_.hook_table_;
  table->run(table->list(ModuleHookKind::kForwardPre), inputs_);
  backward_ = astern::detail::ModuleBackwardHooks::of(table);
  if (backward_) backward_->watch_inputs(inputs_);
  write(slots, inputs_);
}

void HookedCall::end(const TensorSlots& outputs) {
  variable_list tensors = read(outputs);
  const astern::detail::ModuleHookTable& table = *module_.hook_table_;
  table.run(table.list(ModuleHookKind::kForward), tensors, inputs_);
  if (backward_) backward_->watch_outputs(tensors);
  write(outputs, tensors);
}

void HookedCall::refuse_reference() const {
  fail("{}: forward returns a reference, which hooks could not replace. Return by value", module_.name());
}

}  // namespace astern::nn::detail
