#include "nn/files/module_state.h"

#include <cstring>
#include <set>

#include "astern/engine/modes.h"
#include "core/check.h"
#include "dispatch/prim.h"
#include "engine/access.h"
#include "engine/complex.h"
#include "engine/in_place.h"
#include "nn/files/access.h"
#include "nn/files/mismatch.h"

namespace astern {
namespace {

using files::Entries;
using files::find_tensor;
using files::Mismatch;
using serialize::Access;
using StateDict = OrderedDict<std::string, Tensor>;

StateDict own_state(const nn::Module& module) {
  StateDict state = module.named_parameters(false);
  state.update(module.named_buffers(false));
  for (auto& item : state) *item = engine::parts_of(*item).detach();
  return state;
}

const Storage* storage_of(const Tensor& tensor) { return engine::array_of(tensor).storage().get(); }

bool have_same_bits(const Tensor& a, const Tensor& b) {
  const Dtype dtype = promote_types(a.dtype(), b.dtype());
  const Tensor x = a.detach().to(kCPU, dtype).contiguous(), y = b.detach().to(kCPU, dtype).contiguous();
  return x.numel() == 0 || std::memcmp(prim::read_data(engine::array_of(x), "load"),
                                       prim::read_data(engine::array_of(y), "load"), x.nbytes()) == 0;
}

// Pairs of a module's tensors, and the saved values that they are to take.
struct Matching {
  StateDict sources;  // By the name of the target.
  Mismatch mismatch;
};

// Tied tensors are the same elements under several names. Any one of those names is enough to load them all.
Matching match(const StateDict& targets, const Entries& saved) {
  const auto elements_of = [](const Tensor& tensor) {
    return std::tuple(storage_of(tensor), tensor.storage_offset(), tensor.sizes().vec(), tensor.strides().vec());
  };
  Matching matching;
  std::map<decltype(elements_of(Tensor())), std::string> saved_names;
  for (const auto& target : targets) {
    const Tensor* source = find_tensor(saved, target.key());
    if (source == nullptr) continue;
    matching.mismatch.compare_shapes(target.key(), source->sizes(), target->sizes());
    const std::string& first = saved_names.try_emplace(elements_of(*target), target.key()).first->second;
    const Tensor& tied = *find_tensor(saved, first);
    if (!tied.is_same(*source) && tied.is_same_size(*source) && !have_same_bits(tied, *source)) {
      matching.mismatch.untied.push_back(first + " and " + target.key());
    }
  }
  for (const auto& target : targets) {
    if (const auto name = saved_names.find(elements_of(*target)); name != saved_names.end()) {
      engine::check_writable(fmt::format("load of {}", target.key()), *target);
      matching.sources.insert(target.key(), *find_tensor(saved, name->second));
    } else {
      matching.mismatch.missing.push_back(target.key());
    }
  }
  return matching;
}

// A module may override `save` to write more or less than its state. So the keys that `save` writes decide what the
// archive should hold.
Matching match(const nn::Module& module, const serialize::InputArchive& archive) {
  serialize::OutputArchive model;
  module.save(model);
  const Entries &written = Access::entries(model), &saved = Access::entries(archive);
  StateDict targets;
  for (const auto& item : module.state_dict()) {
    if (written.contains(item.key())) targets.insert(item.key(), *item);
  }
  Matching matching = match(targets, saved);
  for (const auto& [key, value] : saved) {
    if (value && !written.contains(key)) matching.mismatch.extra.push_back(key);
  }
  return matching;
}

void copy_into(const StateDict& targets, StateDict sources) {
  const NoGradGuard no_grad;
  // A source that is part of the module must be read before anything is overwritten.
  std::set<const Storage*> overwritten;
  for (const auto& target : targets) overwritten.insert(storage_of(*target));
  for (auto& source : sources) {
    if (overwritten.contains(storage_of(*source))) *source = source->clone();
  }
  for (const auto& target : targets) {
    if (const Tensor* source = sources.find(target.key())) target->copy_(*source);
  }
}

}  // namespace

void serialize::check_holds_only(const InputArchive& archive, const nn::Module& module) {
  match(module, archive).mismatch.throw_if_any(Access::name(archive), module.name());
}

namespace nn {

StateDict Module::state_dict() const {
  StateDict state;
  apply([&](const std::string& path, const Module& module) {
    for (const auto& item : own_state(module)) state.insert(path.empty() ? item.key() : path + '.' + item.key(), *item);
  });
  return state;
}

IncompatibleKeys Module::load_state_dict(const NamedTensors& state, bool strict) {
  const StateDict targets = state_dict();
  auto [sources, mismatch] = match(targets, Entries(state.begin(), state.end()));
  for (const auto& [key, tensor] : state) {
    if (!targets.contains(key)) mismatch.extra.push_back(key);
  }
  IncompatibleKeys keys;
  if (!strict) keys = {std::exchange(mismatch.missing, {}), std::exchange(mismatch.extra, {})};
  mismatch.throw_if_any("the state dict", name());
  copy_into(targets, std::move(sources));
  return keys;
}

void Module::save(serialize::OutputArchive& archive) const {
  for (const auto& item : own_state(*this)) archive.write(item.key(), *item);
  for (const auto& child : children_) {
    if (!(*child)->is_serializable()) continue;
    serialize::OutputArchive nested;
    (*child)->save(nested);
    archive.write(child.key(), nested);
  }
}

void Module::load(serialize::InputArchive& archive) {
  auto [sources, mismatch] = match(*this, archive);
  mismatch.extra.clear();
  mismatch.throw_if_any(Access::name(archive), name());

  // A child cannot see the names that its tensors are tied to elsewhere, so the archive is given an entry under every
  // name.
  serialize::InputArchive complete = archive;
  for (const auto& source : sources) Access::entries(complete).insert_or_assign(source.key(), *source);

  copy_into(own_state(*this), std::move(sources));
  for (const auto& child : children_) {
    serialize::InputArchive nested = Access::nested(complete, child.key());
    if ((*child)->is_serializable()) (*child)->load(nested);
  }
}

}  // namespace nn
}  // namespace astern
