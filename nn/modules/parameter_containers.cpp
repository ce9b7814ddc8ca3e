#include "astern/nn/modules/parameter_containers.h"

#include <ostream>

namespace astern::nn {
namespace {

template <class Container>
std::shared_ptr<Module> deep_copy(const Container& original, const std::optional<Device>& device) {
  const auto copy = std::make_shared<Container>(original);
  for (auto& item : *copy) {
    if (!item->defined()) continue;
    const Tensor values = item->detach().to(device.value_or(item->device()), item->dtype(), false, /*copy=*/true);
    *item = values.set_requires_grad(item->requires_grad());
  }
  return copy;
}

void print(std::ostream& out, const char* name, const OrderedDict<std::string, Tensor>& parameters) {
  out << "torch::nn::" << name << "(\n";
  for (const auto& item : parameters) {
    out << '(' << item.key() << "): Parameter containing: [" << item->dtype() << " of size " << item->sizes() << "]\n";
  }
  out << ')';
}

}  // namespace

void ParameterListImpl::append(const Tensor& parameter) {
  register_parameter(std::to_string(size()), parameter, parameter.requires_grad());
}

std::shared_ptr<Module> ParameterListImpl::clone(const std::optional<Device>& device) const {
  return deep_copy(*this, device);
}

void ParameterListImpl::pretty_print(std::ostream& out) const { print(out, "ParameterList", named_parameters(false)); }

ParameterDictImpl::ParameterDictImpl(const Parameters& parameters) {
  for (const auto& item : parameters) insert(item.key(), item.value());
}

Tensor& ParameterDictImpl::insert(const std::string& key, const Tensor& parameter) {
  return register_parameter(key, parameter, parameter.requires_grad());
}

Tensor ParameterDictImpl::pop(const std::string& key) {
  Tensor parameter = parameters_[key];
  changing(parameters_).erase(key);
  return parameter;
}

std::vector<std::string> ParameterDictImpl::keys() const { return current(parameters_).keys(); }
std::vector<Tensor> ParameterDictImpl::values() const { return current(parameters_).values(); }

std::shared_ptr<Module> ParameterDictImpl::clone(const std::optional<Device>& device) const {
  return deep_copy(*this, device);
}

void ParameterDictImpl::pretty_print(std::ostream& out) const { print(out, "ParameterDict", named_parameters(false)); }

}  // namespace astern::nn
