#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "astern/engine/function.h"
#include "engine/node_impl.h"

namespace astern::engine {

/// The library's record of the class. Its name is the label of the class's nodes.
UserType& record_of(detail::FunctionType& type);
/// Whether the class declares `is_traceable`, and has kept that promise.
bool can_be_traced(const detail::FunctionType& type);

/// The node of one call of an `autograd::Function`. It has an edge for each argument that is a tensor.
class FunctionNode final : public NodeImpl {
 public:
  FunctionNode(const detail::FunctionType& type, std::unique_ptr<autograd::AutogradContext> context,
               std::vector<bool> is_tensor, TensorList outputs);

  /// In a trace, throws `Untraceable` if `backward` does what a program could not repeat.
  void apply(const Invocation& call) override;
  /// Lifts the saved tensors, and then the tensors in `saved_data`.
  bool collect(NodeKey& key) const override;

  const char* label() const override { return user_type()->name.c_str(); }
  UserType* user_type() const override { return type_.record; }
  std::string name() const override;

  variable_list saved_tensors(const Invocation* call);

 private:
  class ContextGuard;

  variable_list run_backward(autograd::AutogradContext& context, const Invocation& call);
  variable_list trace_backward(const Invocation& call);
  void hand_over(variable_list gradients, const Invocation& call) const;

  const detail::FunctionType& type_;
  std::unique_ptr<autograd::AutogradContext> context_;  // Used only under a `ContextGuard`.
  /// For each argument of `forward`, and so each gradient that `backward` returns: whether it is a tensor.
  std::vector<bool> is_tensor_;
  std::vector<bool> is_output_defined_;

  mutable Lock context_lock_;
  mutable std::atomic<const void*> context_holder_ = nullptr;
};

}  // namespace astern::engine
