#include "astern/nn/modules/module_containers.h"

#include <ostream>

#include "core/check.h"

namespace astern::nn {

void ModuleListImpl::add(size_t index, const std::shared_ptr<Module>& module) {
  if (index > size()) fail("ModuleList: cannot insert at position {} among {} modules", index, size());
  register_module(std::to_string(size()), module);  // First, so that nothing changes if the module is refused.
  modules_.insert(modules_.begin() + static_cast<ptrdiff_t>(index), module);
  for (size_t i = index; i < size(); ++i) replace_module(std::to_string(i), modules_[i]);
}

std::shared_ptr<Module> ModuleListImpl::ptr(size_t index) const {
  if (index >= size()) fail("ModuleList: there is no module {} among {}", index, size());
  return current(modules_)[index];
}

std::shared_ptr<Module> ModuleListImpl::clone(const std::optional<Device>& device) const {
  const auto copy = std::make_shared<ModuleListImpl>();
  copy->train(is_training());
  for (const auto& module : modules_) copy->push_back(module->clone(device));
  return copy;
}

void ModuleListImpl::pretty_print(std::ostream& out) const { out << "torch::nn::ModuleList"; }

void ModuleDictImpl::put(const std::string& key, const std::shared_ptr<Module>& module) {
  if (contains(key)) {
    modules_[key] = replace_module(key, module);
  } else {
    modules_.insert(key, register_module(key, module));
  }
}

void ModuleDictImpl::update(const Pairs& modules) {
  for (const auto& [key, module] : modules) put(key, module);
}

std::shared_ptr<Module> ModuleDictImpl::pop(const std::string& key) {
  std::shared_ptr<Module> module = modules_[key];
  unregister_module(key);
  modules_.erase(key);
  return module;
}

void ModuleDictImpl::clear() {
  for (const auto& item : modules_) unregister_module(item.key());
  modules_.clear();
}

ModuleDictImpl::Pairs ModuleDictImpl::items() const { return current(modules_).pairs(); }
std::vector<std::string> ModuleDictImpl::keys() const { return current(modules_).keys(); }
std::vector<std::shared_ptr<Module>> ModuleDictImpl::values() const { return current(modules_).values(); }
std::shared_ptr<Module> ModuleDictImpl::operator[](const std::string& key) const { return current(modules_)[key]; }

std::shared_ptr<Module> ModuleDictImpl::clone(const std::optional<Device>& device) const {
  const auto copy = std::make_shared<ModuleDictImpl>();
  copy->train(is_training());
  for (const auto& item : modules_) copy->put(item.key(), item.value()->clone(device));
  return copy;
}

void ModuleDictImpl::pretty_print(std::ostream& out) const { out << "torch::nn::ModuleDict"; }

}  // namespace astern::nn
