#pragma once

#include <memory>
#include <thread>
#include <unordered_map>

#include "hooks/module_table.h"

namespace astern::detail {

/// The backward hooks of one call of a module. Its inputs pass through one node that does nothing, and its outputs
/// through another. Ordinary pre-hooks on those two call the module's hooks, so compiled backward needs to know nothing
/// more.
class ModuleBackwardHooks : public std::enable_shared_from_this<ModuleBackwardHooks> {
 public:
  /// Null if the module has no backward hooks, or if grad mode is off.
  static std::shared_ptr<ModuleBackwardHooks> of(const std::shared_ptr<ModuleHookTable>& table);

  /// These replace the tensors that require gradients with views of them.
  void watch_inputs(variable_list& inputs);
  void watch_outputs(variable_list& outputs);

 private:
  using Handler = void (ModuleBackwardHooks::*)(const ModuleHookTable& table, variable_list& grads);

  /// Returns false if none of `tensors` requires gradients.
  bool watch(variable_list& tensors, Handler handler);
  void on_grad_outputs(const ModuleHookTable& table, variable_list& grad_outputs);
  void on_grad_inputs(const ModuleHookTable& table, variable_list& grad_inputs);

  std::weak_ptr<ModuleHookTable> table_;  // Weak, since a module may keep its own output, whose graph owns this object.
  ModuleHookTable::Ids pre_hooks_, hooks_;
  size_t num_inputs_ = 0;
  bool watches_inputs_ = false;

  // The `grad_outputs` of each thread's pass, kept from the outputs' node until the inputs' node runs.
  Lock lock_;
  std::unordered_map<std::thread::id, variable_list> pending_;
};

}  // namespace astern::detail
