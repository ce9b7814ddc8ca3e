#include "engine/function_node.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/check.h"
#include "core/scoped_value.h"
#include "core/type_name.h"
#include "core/words.h"
#include "dispatch/recorder.h"
#include "engine/creation.h"
#include "engine/thread_state.h"

namespace astern::engine {
namespace {

using autograd::AutogradContext;
using SavedData = decltype(AutogradContext::saved_data);

constexpr cache::Field kFunction{
    "function", [](IntArrayRef values) { return fmt::format("class {:#x}", static_cast<uint64_t>(values[0])); }};
constexpr cache::Field kTensorArguments{"which arguments are tensors"};
constexpr cache::Field kMaterializes{"set_materialize_grads"};
constexpr cache::Field kOutput{"output's dtype, device and shape"};
constexpr cache::Field kSavedCount{"number of saved tensors"};
constexpr cache::Field kDataName{"saved_data key", cache::unpack};
constexpr cache::Field kDataKind{"kind of a saved_data value"};
constexpr cache::Field kDataText{"saved_data value", cache::unpack};
constexpr cache::Field kDataIntegers{"saved_data value"};
constexpr cache::Field kDataReals{"saved_data value", [](IntArrayRef values) {
                                    std::string text;
                                    for (const int64_t bits : values) {
                                      text +=
                                          fmt::format("{}{}", text.empty() ? "" : ", ", std::bit_cast<double>(bits));
                                    }
                                    return text;
                                  }};

TensorList tensors_in(const IValue& value) {
  if (value.isTensor()) return value.toTensor();
  return value.isTensorList() ? TensorList(value.toTensorList()) : TensorList();
}

template <class T>
ArrayRef<T> elements_of(const IValue& value) {
  if (const T* one = std::get_if<T>(&value.value())) return *one;
  const List<T>* list = std::get_if<List<T>>(&value.value());
  return list != nullptr ? ArrayRef<T>(*list) : ArrayRef<T>();
}

// Adds all of `data` but the tensors themselves. Looking up a missing key leaves None behind, so None counts as
// missing.
void add_saved_data(cache::Signature& signature, const SavedData& data) {
  for (const auto& [name, value] : data) {
    if (value.isNone()) continue;
    if (value.isTuple() || value.isGenericDict() || std::holds_alternative<List<IValue>>(value.value()))
      fail("saved_data: \"{}\" is a {}, which cannot be compiled. Save its items under keys of their own", name,
           value.tagKind());
    signature.add(kDataName, cache::pack(name));
    signature.add(kDataKind, {static_cast<int64_t>(value.value().index()), std::ssize(tensors_in(value))});
    if (value.isString() || value.isDevice()) {
      signature.add(kDataText, cache::pack(value.isString() ? value.toStringRef() : value.toDevice().str()));
    } else if (value.isDouble() || value.isDoubleList()) {
      signature.add(kDataReals);
      for (const double real : elements_of<double>(value)) signature.extend(std::bit_cast<int64_t>(real));
    } else if (value.isBool()) {
      signature.add(kDataIntegers, int64_t{value.toBool()});
    } else if (value.isBoolList()) {
      signature.add(kDataIntegers, std::vector<int64_t>(value.toBoolList().begin(), value.toBoolList().end()));
    } else {
      signature.add(kDataIntegers, elements_of<int64_t>(value));
    }
  }
}

// Returns a signature that tells apart any two maps that differ, as long as the tensors of both are alive.
cache::Signature identity_of(const SavedData& data) {
  cache::Signature identity;
  add_saved_data(identity, data);
  for (const auto& [name, value] : data) {
    for (const Tensor& tensor : tensors_in(value)) identity.extend(reinterpret_cast<intptr_t>(tensor.impl().get()));
  }
  return identity;
}

}  // namespace

UserType& record_of(detail::FunctionType& type) {
  if (UserType* known = type.record) return *known;
  const std::string& name = type_name(type.info);
  std::unique_ptr<UserType> made(new UserType{fmt::format("CppNode<{}{}>", name, name.ends_with('>') ? " " : "")});
  UserType* rival = nullptr;
  return type.record.compare_exchange_strong(rival, made.get()) ? *made.release() : *rival;
}

bool can_be_traced(const detail::FunctionType& type) {
  return type.is_traceable && !type.record.load()->promise.is_broken();
}

// Keeps other threads away from the context, but lets in a pass that `backward` itself starts.
class FunctionNode::ContextGuard {
 public:
  explicit ContextGuard(const FunctionNode& node)
      : node_(node), is_nested_(node.context_holder_ == thread_state().caller) {
    if (is_nested_) return;
    node_.context_lock_.lock();
    node_.context_holder_ = thread_state().caller;
  }
  ContextGuard(const ContextGuard&) = delete;
  ContextGuard& operator=(const ContextGuard&) = delete;
  ~ContextGuard() {
    if (is_nested_) return;
    node_.context_holder_ = nullptr;
    node_.context_lock_.unlock();
  }

 private:
  const FunctionNode& node_;
  bool is_nested_;
};

FunctionNode::FunctionNode(const detail::FunctionType& type, std::unique_ptr<AutogradContext> context,
                           std::vector<bool> is_tensor, TensorList outputs)
    : type_(type), context_(std::move(context)), is_tensor_(std::move(is_tensor)) {
  context_->node_ = this;
  for (const Tensor& output : outputs) {
    add_result(output);
    is_output_defined_.push_back(output.defined());
  }
}

std::string FunctionNode::name() const { return std::string("torch::autograd::") + label(); }

void FunctionNode::apply(const Invocation& call) {
  const ContextGuard guard(*this);
  hand_over(call.stand_ins != nullptr ? trace_backward(call) : run_backward(*context_, call), call);
}

bool FunctionNode::collect(NodeKey& key) const {
  if (!can_be_traced(type_)) return false;
  const ContextGuard guard(*this);
  cache::Signature& signature = key.signature();
  signature.add(kFunction, reinterpret_cast<intptr_t>(user_type()));
  signature.add(kTensorArguments);
  for (const bool is_tensor : is_tensor_) signature.extend(int64_t{is_tensor});
  signature.add(kMaterializes, int64_t{context_->materializes_grads_});
  for (size_t i = 0; i < specs().size(); ++i) {
    signature.add(kOutput, is_output_defined_[i] ? static_cast<int64_t>(specs()[i].dtype) : -1);
    signature.extend(word_of(specs()[i].device));
    signature.extend(specs()[i].sizes);
  }
  signature.add(kSavedCount, static_cast<int64_t>(num_saved()));
  add_saved_data(signature, context_->saved_data);

  lift_saved(key, /*writable=*/true);
  for (const auto& [name, value] : context_->saved_data) {
    for (const Tensor& tensor : tensors_in(value)) key.lift(SavedTensor::as_is(tensor), /*writable=*/true);
  }
  return true;
}

variable_list FunctionNode::saved_tensors(const Invocation* call) {
  variable_list tensors(num_saved());
  for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = unpack(call, i, /*with_history=*/true);
  return tensors;
}

variable_list FunctionNode::run_backward(AutogradContext& context, const Invocation& call) {
  variable_list grads = call.grads.vec();
  for (size_t i = 0; i < grads.size(); ++i) {
    if (!grads[i].defined() && is_output_defined_[i] && context.materializes_grads_) {
      grads[i] = constant_tensor(0, specs()[i].dtype, Layout::contiguous(specs()[i].sizes), specs()[i].device);
    }
  }
  const ScopedValue running(context.call_, &call);
  return type_.backward(&context, grads);
}

variable_list FunctionNode::trace_backward(const Invocation& call) {
  SavedData data = context_->saved_data;
  size_t next = num_saved();
  for (auto& [name, value] : data) {
    variable_list stand_ins(tensors_in(value).size());
    for (Tensor& stand_in : stand_ins) stand_in = call.stand_ins->at(next++).tensor();
    if (!stand_ins.empty()) value = value.isTensor() ? IValue(stand_ins[0]) : IValue(stand_ins);
  }

  AutogradContext context;
  context.saved_data = data;
  context.materializes_grads_ = context_->materializes_grads_;
  context.input_requires_grad_ = context_->input_requires_grad_;
  context.node_ = this;
  const auto check_is_unchanged = [&] {
    if (identity_of(context.saved_data) != identity_of(data) ||
        context.materializes_grads_ != context_->materializes_grads_) {
      dispatch::refuse_if_recording("changes its context");
    }
  };
  variable_list gradients;
  try {
    gradients = run_backward(context, call);
  } catch (...) {
    check_is_unchanged();
    throw;
  }
  check_is_unchanged();
  return gradients;
}

void FunctionNode::hand_over(variable_list gradients, const Invocation& call) const {
  const size_t expected = is_tensor_.size();
  if (gradients.size() < expected || std::ranges::any_of(TensorList(gradients).slice(expected), &Tensor::defined)) {
    fail(
        "{} returned an incorrect number of gradients: {} for {} arguments. Return Tensor() for an argument that has "
        "none",
        label(), gradients.size(), expected);
  }
  for (size_t i = 0, edge = 0; i < expected; ++i) {
    if (is_tensor_[i]) {
      call.results[edge++] = std::move(gradients[i]);
    } else if (gradients[i].defined()) {
      fail("{} returned a gradient for argument {}, which was not a Tensor, nor in a TensorList. Return Tensor() there",
           label(), i);
    }
  }
}

}  // namespace astern::engine
