// Saving and loading any optimiser. For parameter I of group G, an archive holds `param_groups.G.OPTION`, `shapes.G.I`
// and `state.G.I.NAME`.
#include "astern/engine/modes.h"
#include "astern/nn/optim/optimizer.h"
#include "core/check.h"
#include "core/type_name.h"
#include "nn/files/access.h"
#include "nn/files/mismatch.h"
#include "nn/optim/field.h"
#include "nn/optim/libtorch_layout.h"

namespace astern::optim {
namespace {

using serialize::Access;
using serialize::InputArchive;
using serialize::OutputArchive;

std::string options_key(size_t group) { return fmt::format("param_groups.{}", group); }
std::string shape_key(size_t group, size_t index) { return fmt::format("shapes.{}.{}", group, index); }
std::string state_key(size_t group, size_t index) { return fmt::format("state.{}.{}", group, index); }

void for_each_parameter(const Optimizer& optimizer, FunctionRef<void(size_t, size_t, const Tensor&)> visit) {
  for (size_t group = 0; group < optimizer.param_groups().size(); ++group) {
    const std::vector<Tensor>& parameters = optimizer.param_groups()[group].params();
    for (size_t index = 0; index < parameters.size(); ++index) visit(group, index, parameters[index]);
  }
}

IValue value_of(const auto& member) { return member; }
IValue value_of(const std::tuple<double, double>& pair) { return std::vector{std::get<0>(pair), std::get<1>(pair)}; }

template <class T>
void assign(T& member, const IValue& value) {
  member = value.to<T>();
}
template <class T>
void assign(std::optional<T>& member, const IValue& value) {
  member = value.toOptional<T>();
}
void assign(std::deque<Tensor>& member, const IValue& value) {
  member.assign(value.toTensorList().begin(), value.toTensorList().end());
}
void assign(std::tuple<double, double>& member, const IValue& value) {
  const std::vector<IValue> pair = value.isTuple() ? value.toTupleRef().elements() : value.toList().vec();
  if (pair.size() != 2) fail("it has {} numbers, not 2", pair.size());
  member = {pair[0].toDouble(), pair[1].toDouble()};
}

void write_fields(const std::vector<Field>& fields, OutputArchive& archive) {
  for (const Field& field : fields) {
    archive.write(field.name, std::visit([](const auto* member) { return value_of(*member); }, field.member));
  }
}

void read_fields(const std::vector<Field>& fields, const InputArchive& archive) {
  for (const Field& field : fields) {
    IValue value;
    archive.read(field.name, value);
    try {
      std::visit([&](auto* member) { assign(*member, value); }, field.member);
    } catch (const Error& error) {
      fail("cannot load {}: {} is damaged: {}", Access::name(archive), field.name, error.what());
    }
    if (field.is_set != nullptr) *field.is_set = true;
  }
}

template <class Saved>
void write_nested(OutputArchive& archive, const std::string& key, const Saved& saved) {
  OutputArchive nested;
  saved.serialize(nested);
  archive.write(key, nested);
}

void write_groups(const Optimizer& optimizer, OutputArchive& archive) {
  for (size_t group = 0; group < optimizer.param_groups().size(); ++group) {
    write_nested(archive, options_key(group), optimizer.param_groups()[group].options());
  }
  for_each_parameter(optimizer, [&](size_t group, size_t index, const Tensor& parameter) {
    archive.write(shape_key(group, index), IValue(parameter.sizes()));
  });
}

// Throws unless the archive has this optimiser's groups and shapes. An archive from another kind of optimiser is caught
// too, because its options have other names.
void check_groups(const Optimizer& optimizer, const InputArchive& archive) {
  OutputArchive model;
  write_groups(optimizer, model);
  const files::Entries &wanted = Access::entries(model), &saved = Access::entries(archive);
  files::Mismatch mismatch;
  for (const auto& [key, value] : wanted) {
    if (!value) continue;
    if (IValue found; !archive.try_read(key, found)) {
      mismatch.missing.push_back(key);
    } else if (key.starts_with("shapes.")) {
      mismatch.compare_shapes(key, found.toIntVector(), value->toIntVector());
    }
  }
  for (const auto& [key, value] : saved) {
    const bool is_ours = key.starts_with("param_groups.") || key.starts_with("shapes.");
    if (value && is_ours && !wanted.contains(key)) mismatch.extra.push_back(key);
  }
  mismatch.throw_if_any(Access::name(archive), type_name(typeid(optimizer)));
}

// Replaces a loaded tensor with a copy in the parameter's dtype and device. The parameter may have been converted since
// the save, and the archive's own tensor must stay intact, since it may be loaded again.
void copy_to_suit(Tensor& tensor, const Tensor& parameter) {
  if (!tensor.defined()) return;
  const TensorOptions options = parameter.options();
  tensor = (tensor.is_same_size(parameter) ? empty_like(parameter) : empty_like(tensor, options)).copy_(tensor);
}

void copy_to_suit(const Field& field, const Tensor& parameter) {
  if (auto* const* tensor = std::get_if<Tensor*>(&field.member)) copy_to_suit(**tensor, parameter);
  if (auto* const* queue = std::get_if<std::deque<Tensor>*>(&field.member)) {
    for (Tensor& tensor : **queue) copy_to_suit(tensor, parameter);
  }
  if (auto* const* list = std::get_if<std::optional<std::vector<Tensor>>*>(&field.member); list && **list) {
    for (Tensor& tensor : ***list) copy_to_suit(tensor, parameter);
  }
}

std::vector<Field> required(std::vector<Field> fields, const std::type_info& owner) {
  if (fields.empty()) fail("{} must override serialize to be saved or loaded", type_name(owner));
  return fields;
}

}  // namespace

std::vector<Field> OptimizerOptions::fields() { return {}; }

void OptimizerOptions::serialize(InputArchive& archive) { read_fields(required(fields(), typeid(*this)), archive); }

void OptimizerOptions::serialize(OutputArchive& archive) const {
  write_fields(required(const_cast<OptimizerOptions*>(this)->fields(), typeid(*this)), archive);
}

std::vector<Field> OptimizerParamState::fields() { return {}; }

void OptimizerParamState::serialize(InputArchive& archive) { read_fields(required(fields(), typeid(*this)), archive); }

void OptimizerParamState::serialize(OutputArchive& archive) const {
  write_fields(required(const_cast<OptimizerParamState*>(this)->fields(), typeid(*this)), archive);
}

std::unique_ptr<OptimizerParamState> Optimizer::make_param_state() const {
  fail("{} must override make_param_state or load for its state to be loaded", type_name(typeid(*this)));
}

void Optimizer::save(OutputArchive& archive) const {
  write_groups(*this, archive);
  for_each_parameter(*this, [&](size_t group, size_t index, const Tensor& parameter) {
    const auto found = state_.find(parameter.impl().get());
    if (found != state_.end() && found->second) write_nested(archive, state_key(group, index), *found->second);
  });
}

void Optimizer::load(InputArchive& archive) {
  if (has_libtorch_layout(archive)) {
    InputArchive converted =
        from_libtorch_layout(archive, *this, [&](OutputArchive& blank) { make_param_state()->serialize(blank); });
    return Optimizer::load(converted);
  }
  const NoGradGuard no_grad;
  check_groups(*this, archive);
  const auto read_options = [&](size_t group, OptimizerOptions& options) {
    InputArchive nested = Access::nested(archive, options_key(group));
    options.serialize(nested);
    options.check();
  };
  // Load into copies first, so that the optimiser is unchanged if any group's options are invalid.
  for (size_t group = 0; group < param_groups_.size(); ++group) {
    read_options(group, *param_groups_[group].options().clone());
  }

  State loaded;
  for_each_parameter(*this, [&](size_t group, size_t index, const Tensor& parameter) {
    InputArchive nested;
    if (!archive.try_read(state_key(group, index), nested)) return;
    std::unique_ptr<OptimizerParamState>& state = loaded[parameter.impl().get()] = make_param_state();
    state->serialize(nested);
    for (const Field& field : state->fields()) copy_to_suit(field, parameter);
  });

  for (size_t group = 0; group < param_groups_.size(); ++group) read_options(group, param_groups_[group].options());
  state_ = std::move(loaded);
}

}  // namespace astern::optim
