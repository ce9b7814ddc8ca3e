#include "astern/nn/modules/any.h"

#include "core/check.h"
#include "core/type_name.h"

namespace astern::nn {

void detail::throw_wrong_type(const std::string& what, const std::type_info& found, const std::type_info& wanted) {
  fail("{} has the type {}, not {}", what, type_name(found), type_name(wanted));
}

void detail::ErasedForward::add_defaults(AnyValues& values, const ForwardDefaults& defaults) {
  for (const auto& [position, value] : defaults) {
    if (position == values.size()) values.push_back(value);
  }
}

void detail::ErasedForward::throw_wrong_count(const Module& module, size_t given, size_t parameters) {
  fail("{}: forward has {} parameters, but was given {} arguments", module.name(), parameters, given);
}

void detail::ErasedForward::throw_wrong_argument(const Module& module, size_t index, const std::type_info& found,
                                                 const std::type_info& wanted) {
  throw_wrong_type(fmt::format("{}: argument {} of forward", module.name(), index), found, wanted);
}

void AnyModule::hold(std::shared_ptr<Module> module, const std::type_info& type, Forward forward) {
  if (!module) fail("AnyModule: the pointer to the {} is null", type_name(type));
  module_ = std::move(module);
  type_ = &type;
  forward_ = forward;
}

void AnyModule::check_not_empty() const {
  if (is_empty()) fail("AnyModule: it is empty; assign a module to it before using it");
}

std::shared_ptr<Module> AnyModule::ptr() const {
  check_not_empty();
  return module_;
}

const std::type_info& AnyModule::type_info() const {
  check_not_empty();
  return *type_;
}

AnyModule AnyModule::clone(std::optional<Device> device) const {
  AnyModule copy = *this;
  if (is_empty()) return copy;
  copy.module_ = module_->clone(device);
  const Module &original = *module_, &cloned = *copy.module_;
  if (typeid(cloned) != typeid(original)) {
    fail("clone: a {} was cloned as a {}; it must override clone()", original.name(), cloned.name());
  }
  return copy;
}

AnyValue AnyModule::call(detail::AnyValues values) {
  check_not_empty();
  return detail::HookedCall::is_needed(*module_) ? call_with_hooks(*module_, forward_, values)
                                                 : forward_(*module_, values);
}

AnyValue AnyModule::call_with_hooks(Module& module, Forward forward, detail::AnyValues& values) {
  detail::HookedCall call(module);
  detail::TensorSlots inputs, outputs;
  for (AnyValue& value : values) inputs.push_back(value.try_get<Tensor>());
  call.begin(inputs);
  AnyValue result = forward(module, values);
  result.find_tensors_(result, outputs);
  call.end(outputs);
  return result;
}

}  // namespace astern::nn
