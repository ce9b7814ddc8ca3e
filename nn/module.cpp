#include "astern/nn/module.h"

#include <mutex>
#include <ostream>
#include <set>

#include "astern/engine/modes.h"
#include "core/check.h"
#include "core/fork.h"
#include "core/limits.h"
#include "core/type_name.h"
#include "engine/names.h"
#include "engine/swap.h"
#include "nn/gradients.h"

namespace astern::nn {
namespace {

ProcessMutex paths_mutex;  // Several threads may each register one module in a parent of their own.

void check_name(std::string_view op, const std::string& name) {
  if (name.empty()) fail("{}: the name must not be empty", op);
  if (name.find('.') != std::string::npos) fail("{}: the name \"{}\" must not contain a dot", op, name);
}

// Throws unless `child` may be registered in `parent`, whose dotted path is `path`.
void check_child(std::string_view op, const Module& parent, const std::string& path, const std::string& name,
                 const Module* child) {
  if (child == nullptr) fail("{}: the module for \"{}\" is null", op, name);
  const auto depth_of = [](const std::string& dotted) {
    return dotted.empty() ? 0 : std::ranges::count(dotted, '.') + 1;
  };
  const int64_t room = kMostModuleNesting - depth_of(path) - 1;
  child->apply([&](const std::string& below, const Module& descendant) {
    if (depth_of(below) > room) fail("{}: \"{}\" would nest modules more than {} deep", op, name, kMostModuleNesting);
    if (&descendant == &parent) fail("{}: \"{}\" would make the module contain itself", op, name);
  });
}

// Reports the library's classes under `torch::`, since users' programs compare these names with LibTorch's. The string
// lives as long as the process.
const std::string& class_name(const std::type_info& type) {
  constexpr std::string_view ours = "astern::";
  const std::string& name = type_name(type);
  if (!name.starts_with(ours)) return name;
  static ProcessMutex mutex;
  static auto& names = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return *names.insert("torch::" + name.substr(ours.size())).first;
}

std::string join(const std::string& path, const std::string& name) { return path.empty() ? name : path + "." + name; }

template <class Dict>
void check_same_names(const Module& module, const Dict& original, const Dict& copy) {
  bool same = original.size() == copy.size();
  for (const auto& item : original) same &= copy.contains(item.key());
  if (!same) fail("clone: {} must register all its parameters, buffers and children in reset()", module.name());
}

}  // namespace

const std::string& Module::name() const { return name_ ? *name_ : class_name(typeid(*this)); }

Tensor& Module::register_parameter(std::string name, Tensor tensor, bool requires_grad) {
  check_name("register_parameter", name);
  if (tensor.defined() && !parameters_.contains(name)) tensor.set_requires_grad(requires_grad);
  name_tensor(name, tensor);
  Tensor& registered = changing(parameters_).insert(std::move(name), std::move(tensor));
  tell_watchers();
  return registered;
}

Tensor& Module::register_buffer(std::string name, Tensor tensor) {
  check_name("register_buffer", name);
  name_tensor(name, tensor);
  return changing(buffers_).insert(std::move(name), std::move(tensor));
}

void Module::add_child(std::string name, std::shared_ptr<Module> child) {
  check_name("register_module", name);
  check_child("register_module", *this, path(), name, child.get());
  name_child(name, *child);
  changing(children_).insert(std::move(name), std::move(child));
  tell_watchers();
}

void Module::replace_child(const std::string& name, std::shared_ptr<Module> child) {
  check_child("replace_module", *this, path(), name, child.get());
  name_child(name, *child);
  changing(children_)[name] = std::move(child);
  tell_watchers();
}

void Module::watch_registrations(const std::shared_ptr<std::function<void()>>& watcher) const {
  std::erase_if(watchers_, [&](const auto& other) { return other.expired() || other.lock() == watcher; });
  watchers_.push_back(watcher);
}

void Module::tell_watchers() const {
  // Iterate over a copy, since a watcher may add itself again.
  for (const auto& weak : std::vector(watchers_)) {
    if (const auto watcher = weak.lock()) (*watcher)();
  }
}

std::string Module::path() const {
  const std::lock_guard lock(paths_mutex);
  return path_;
}

void Module::name_tensor(const std::string& key, const Tensor& tensor) const {
  const std::lock_guard lock(paths_mutex);
  engine::set_name(tensor, join(path_, key));
}

void Module::name_child(const std::string& key, Module& child) const {
  const std::lock_guard lock(paths_mutex);
  child.set_path(join(path_, key));
}

void Module::set_path(std::string path) {
  path_ = std::move(path);
  for (engine::Tracked* number : {&is_training_, &structure_, &hook_state_}) number->set_owner(path_);
  for (const Tensors* tensors : {&parameters_, &buffers_}) {
    for (const auto& item : *tensors) engine::set_name(*item, join(path_, item.key()));
  }
  for (const auto& child : children_) (*child)->set_path(join(path_, child.key()));
}

void Module::unregister_module(const std::string& name) { changing(children_).erase(name); }

Module::Tensors Module::gather(Tensors Module::* kind, bool recurse) const {
  Tensors found((this->*kind).key_description());
  const auto add = [&](const std::string& path, const Module& module) {
    for (const auto& item : module.current(module.*kind)) {
      if (item->defined()) found.insert(join(path, item.key()), *item);
    }
  };
  recurse ? apply(add) : add("", *this);
  return found;
}

std::vector<Tensor> Module::parameters(bool recurse) const { return named_parameters(recurse).values(); }
Module::Tensors Module::named_parameters(bool recurse) const { return gather(&Module::parameters_, recurse); }
std::vector<Tensor> Module::buffers(bool recurse) const { return named_buffers(recurse).values(); }
Module::Tensors Module::named_buffers(bool recurse) const { return gather(&Module::buffers_, recurse); }
std::vector<std::shared_ptr<Module>> Module::children() const { return current(children_).values(); }
OrderedDict<std::string, std::shared_ptr<Module>> Module::named_children() const { return current(children_); }

std::vector<std::shared_ptr<Module>> Module::modules(bool include_self) const {
  return named_modules("", include_self).values();
}

OrderedDict<std::string, std::shared_ptr<Module>> Module::named_modules(const std::string& name_prefix,
                                                                        bool include_self) const {
  OrderedDict<std::string, std::shared_ptr<Module>> found(children_.key_description());
  if (include_self) found.insert(name_prefix, shared_self());
  visit_descendants([&](const std::string& path, const auto& module) { found.insert(path, module); }, name_prefix);
  return found;
}

std::shared_ptr<Module> Module::shared_self() const {
  if (const auto self = weak_from_this().lock()) return std::const_pointer_cast<Module>(self);
  fail("{} is not yet owned by a holder or a shared_ptr, so it cannot list itself; pass include_self = false", name());
}

void Module::visit_descendants(const NamedModulePointerApplyFunction& function, const std::string& path) const {
  // Iterate over a copy, since the function may add or remove children.
  for (const auto& [key, child] : current(children_).pairs()) {
    const std::string child_path = join(path, key);
    function(child_path, child);
    child->visit_descendants(function, child_path);
  }
}

void Module::apply(const ModuleApplyFunction& function) {
  apply([&](const std::string&, Module& module) { function(module); });
}

void Module::apply(const ConstModuleApplyFunction& function) const {
  apply([&](const std::string&, const Module& module) { function(module); });
}

void Module::apply(const ModulePointerApplyFunction& function) const {
  apply([&](const std::string&, const std::shared_ptr<Module>& module) { function(module); });
}

void Module::apply(const NamedModuleApplyFunction& function, const std::string& name_prefix) {
  function(name_prefix, *this);
  visit_descendants([&](const std::string& path, const auto& module) { function(path, *module); }, name_prefix);
}

void Module::apply(const ConstNamedModuleApplyFunction& function, const std::string& name_prefix) const {
  const_cast<Module*>(this)->apply(NamedModuleApplyFunction(function), name_prefix);
}

void Module::apply(const NamedModulePointerApplyFunction& function, const std::string& name_prefix) const {
  function(name_prefix, shared_self());
  visit_descendants(function, name_prefix);
}

// These pass through each child's own virtual function, which it may override.

void Module::train(bool on) {
  for (const auto& child : current(children_)) (*child)->train(on);
  is_training_.set(on);
}

void Module::zero_grad(bool set_to_none) {
  for (const auto& child : current(children_)) (*child)->zero_grad(set_to_none);
  for (const auto& parameter : parameters_) {
    if (parameter->defined()) zero_grad_of(*parameter, set_to_none);
  }
}

void Module::to(Device device, Dtype dtype, bool non_blocking) {
  for (const auto& child : children_) (*child)->to(device, dtype, non_blocking);
  convert_own_tensors(TensorOptions(dtype).device(device), non_blocking);
}

void Module::to(Dtype dtype, bool non_blocking) {
  for (const auto& child : children_) (*child)->to(dtype, non_blocking);
  convert_own_tensors(dtype, non_blocking);
}

void Module::to(Device device, bool non_blocking) {
  for (const auto& child : children_) (*child)->to(device, non_blocking);
  convert_own_tensors(device, non_blocking);
}

void Module::convert_own_tensors(TensorOptions options, bool non_blocking) {
  const NoGradGuard no_grad;
  const auto convert = [&](const Tensor& tensor) {
    // A complex tensor stays complex, in the precision that is asked for.
    const bool is_widened = tensor.is_complex() && options.has_dtype();
    if (!tensor.is_complex() && options.has_dtype() && isComplexType(options.dtype()))
      fail("Module::to: real tensors cannot become {}. A real dtype sets the precision of complex ones too",
           options.dtype());
    const Tensor converted =
        tensor.to(is_widened ? options.dtype(promote_types(options.dtype(), kComplexFloat)) : options, non_blocking);
    if (!converted.is_same(tensor)) engine::replace_data(tensor, converted);
  };
  for (const Tensor& parameter : parameters(false)) {
    convert(parameter);
    if (parameter.grad().defined()) convert(parameter.grad());
  }
  for (const Tensor& buffer : buffers(false)) convert(buffer);
}

std::shared_ptr<Module> Module::clone(const std::optional<Device>& /*device*/) const {
  fail("clone: {} must derive from nn::Cloneable to be cloned", name());
}

void Module::become_clone_of(const Module& /*original*/, const std::optional<Device>& /*device*/) {
  fail("clone: the child {} must derive from nn::Cloneable too", name());
}

void Module::unregister_all() {
  parameters_.clear();
  buffers_.clear();
  children_.clear();
  watchers_.clear();
}

void Module::copy_registered(const Module& original, const std::optional<Device>& device) {
  const NoGradGuard no_grad;
  for (const auto kind : {&Module::parameters_, &Module::buffers_}) {
    const Tensors theirs = original.gather(kind, false), ours = gather(kind, false);
    check_same_names(original, theirs, ours);
    for (const auto& item : theirs) {
      ours[item.key()].set_data(item->to(device.value_or(item->device()), item->dtype(), false, /*copy=*/true));
    }
  }
  check_same_names(original, original.children_, children_);
  for (const auto& child : original.children_) children_[child.key()]->become_clone_of(**child, device);
}

void Module::pretty_print(std::ostream& out) const { out << name(); }

void Module::print_tree(std::ostream& out, const std::string& indent) const {
  pretty_print(out);
  if (children_.is_empty()) return;
  out << "(\n";
  for (const auto& child : children_) {
    out << indent << "  (" << child.key() << "): ";
    (*child)->print_tree(out, indent + "  ");
    out << '\n';
  }
  out << indent << ')';
}

std::ostream& operator<<(std::ostream& out, const Module& module) {
  module.print_tree(out, "");
  return out;
}

}  // namespace astern::nn
