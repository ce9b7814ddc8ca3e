#include "hooks/module_backward.h"

#include <mutex>

#include "astern/engine/function.h"
#include "astern/engine/modes.h"
#include "astern/engine/node.h"
#include "astern/hooks/hooks.h"
#include "core/check.h"
#include "dispatch/recorder.h"

namespace astern::detail {
namespace {

struct BackwardHookFunction : autograd::Function<BackwardHookFunction> {
  static constexpr bool is_traceable = true;

  static variable_list forward(autograd::AutogradContext* ctx, TensorList tensors) {
    ctx->set_materialize_grads(false);
    return tensors.vec();
  }
  static variable_list backward(autograd::AutogradContext* /*ctx*/, const variable_list& grads) { return grads; }
};

variable_list take(variable_list& list, const std::vector<size_t>& positions) {
  variable_list taken;
  for (const size_t position : positions) taken.push_back(std::exchange(list[position], Tensor()));
  return taken;
}

void put(variable_list& list, const std::vector<size_t>& positions, const variable_list& tensors) {
  for (size_t i = 0; i < positions.size(); ++i) list[positions[i]] = tensors[i];
}

// Throws if any of `grads`, which have no tensor to go to, is defined.
void check_undefined(const ModuleHookTable& table, const variable_list& grads) {
  for (size_t i = 0; i < grads.size(); ++i) {
    if (!grads[i].defined()) continue;
    fail("{}: a backward hook returned a gradient at position {}, for a tensor that requires none", table.module_name(),
         i);
  }
}

}  // namespace

std::shared_ptr<ModuleBackwardHooks> ModuleBackwardHooks::of(const std::shared_ptr<ModuleHookTable>& table) {
  ModuleHookTable::Ids pre_hooks = table->list(ModuleHookKind::kBackwardPre);
  ModuleHookTable::Ids hooks = table->list(ModuleHookKind::kBackward);
  if (!GradMode::is_enabled() || (pre_hooks.empty() && hooks.empty())) return nullptr;
  dispatch::forbid_repeating("runs a module that has a backward hook");
  auto made = std::make_shared<ModuleBackwardHooks>();
  made->table_ = table;
  made->pre_hooks_ = std::move(pre_hooks);
  made->hooks_ = std::move(hooks);
  return made;
}

void ModuleBackwardHooks::watch_inputs(variable_list& inputs) {
  num_inputs_ = inputs.size();
  watches_inputs_ = !hooks_.empty() && watch(inputs, &ModuleBackwardHooks::on_grad_inputs);
}

void ModuleBackwardHooks::watch_outputs(variable_list& outputs) {
  watch(outputs, &ModuleBackwardHooks::on_grad_outputs);
}

bool ModuleBackwardHooks::watch(variable_list& tensors, Handler handler) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].requires_grad()) positions.push_back(i);
  }
  if (positions.empty()) return false;
  const variable_list views = BackwardHookFunction::apply(TensorList(take(tensors, positions)));
  put(tensors, positions, views);

  const auto hook = [self = shared_from_this(), handler, positions,
                     count = tensors.size()](const variable_list& given) {
    const std::shared_ptr<ModuleHookTable> table = self->table_.lock();
    if (!table) return given;
    variable_list grads(count);
    put(grads, positions, given);
    (*self.*handler)(*table, grads);
    variable_list replacements = take(grads, positions);
    check_undefined(*table, grads);
    return replacements;
  };
  const char* side = handler == &ModuleBackwardHooks::on_grad_inputs ? "inputs" : "outputs";
  views[0].grad_fn()->register_prehook(hook, fmt::format("{} of {}", side, table_.lock()->module_name()));
  return true;
}

void ModuleBackwardHooks::on_grad_outputs(const ModuleHookTable& table, variable_list& grad_outputs) {
  table.run(pre_hooks_, grad_outputs);
  if (watches_inputs_) {
    const std::lock_guard guard(lock_);
    pending_[std::this_thread::get_id()] = grad_outputs;
  } else {
    variable_list grad_inputs(num_inputs_);
    table.run(hooks_, grad_inputs, grad_outputs);
    check_undefined(table, grad_inputs);
  }
}

void ModuleBackwardHooks::on_grad_inputs(const ModuleHookTable& table, variable_list& grad_inputs) {
  std::unique_lock guard(lock_);
  const auto pending = pending_.extract(std::this_thread::get_id());
  guard.unlock();
  // Nothing is pending if the pass did not come through the outputs, as happens for a second derivative.
  if (pending) table.run(hooks_, grad_inputs, pending.mapped());
}

}  // namespace astern::detail
