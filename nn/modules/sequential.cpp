#include "astern/nn/modules/sequential.h"

#include <ostream>

#include "core/check.h"

namespace astern::nn {

SequentialImpl::SequentialImpl(std::initializer_list<NamedAnyModule> modules) {
  for (const NamedAnyModule& named : modules) add(named.name(), named.module());
}

SequentialImpl::SequentialImpl(OrderedDict<std::string, AnyModule>&& modules) {
  for (const auto& item : modules) add(item.key(), item.value());
}

void SequentialImpl::add(std::string name, const AnyModule& module) {
  register_module(std::move(name), module.ptr());
  modules_.push_back(module);
}

const AnyModule& SequentialImpl::entry(size_t index) const {
  if (index >= size()) fail("Sequential: there is no module {} among {}", index, size());
  return modules_[index];
}

AnyValue SequentialImpl::run(detail::AnyValues inputs, const std::type_info& result_type) {
  if (is_empty()) fail("Sequential: cannot call forward, since it has no modules");
  AnyValue result =
      detail::owes_hooks(*this) ? AnyModule::call_with_hooks(*this, run_modules, inputs) : run_modules(*this, inputs);
  if (result.type_info() != result_type) {
    detail::throw_wrong_type("Sequential: name the result's type in forward<T>(...). It", result.type_info(),
                             result_type);
  }
  return result;
}

AnyValue SequentialImpl::run_modules(Module& sequential, detail::AnyValues& inputs) {
  std::vector<AnyModule>& modules = static_cast<SequentialImpl&>(sequential).modules_;
  AnyValue value = modules[0].call(std::move(inputs));
  for (size_t i = 1; i < modules.size(); ++i) value = modules[i].any_forward(std::move(value));
  return value;
}

std::shared_ptr<Module> SequentialImpl::clone(const std::optional<Device>& device) const {
  const auto copy = std::make_shared<SequentialImpl>();
  copy->train(is_training());
  auto children = named_children();
  for (const AnyModule& module : modules_) {
    // A derived class may have children of its own among these, and a module may be here under two names.
    auto child = children.begin();
    while (child != children.end() && child->value() != module.ptr()) ++child;
    if (child == children.end()) fail("clone: a {} in the Sequential is no longer registered", module.ptr()->name());
    const std::string name = child->key();
    children.erase(name);
    copy->add(name, module.clone(device));
  }
  return copy;
}

void SequentialImpl::pretty_print(std::ostream& out) const { out << "torch::nn::Sequential"; }

}  // namespace astern::nn
