#pragma once

#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "astern/engine/tensor.h"
#include "astern/nn/module_holder.h"
#include "astern/nn/module_hooks.h"
#include "astern/nn/named_tensors.h"
#include "astern/nn/ordered_dict.h"

#pragma GCC visibility push(default)
namespace astern::serialize {
class InputArchive;
class OutputArchive;
}  // namespace astern::serialize

namespace astern::nn {

/// What `load_state_dict` passed over: the module's keys that had no value, and the keys that the module lacks.
struct IncompatibleKeys {
  std::vector<std::string> missing_keys;
  std::vector<std::string> unexpected_keys;
};

/// A layer or a model: named parameters, buffers and child modules. A derived class registers those in its constructor,
/// and has a `forward` of any signature. Changing a module while another thread uses it needs the caller's own lock.
class Module : public std::enable_shared_from_this<Module>, public ModuleHookMethods {
 public:
  /// Empty and training. `name` is what `name()` then gives.
  Module() = default;
  explicit Module(std::string name) : name_(std::move(name)) {}
  /// A copy shares its tensors and children with the original, and has no hooks. `clone` makes a deep one.
  Module(const Module&) = default;
  Module(Module&&) = default;
  Module& operator=(const Module&) = default;
  Module& operator=(Module&&) = default;
  virtual ~Module() = default;

  /// The name given to the constructor, or else that of the most derived class. The library's own have LibTorch's,
  /// such as `torch::nn::LinearImpl`.
  const std::string& name() const;

  /// A deep copy, on `device` if one is given. Throws unless the class derives from `Cloneable`.
  virtual std::shared_ptr<Module> clone(const std::optional<Device>& device = std::nullopt) const;

  // Registering. A name must be new among its kind, not empty, and free of dots. An undefined tensor reserves its name,
  // but is left out of the lists below.

  /// Sets the tensor's `requires_grad`, and keeps a handle to it. Copy the result: the reference lasts only until the
  /// next parameter is registered.
  Tensor& register_parameter(std::string name, Tensor tensor, bool requires_grad = true);
  /// State that is converted with the parameters, but not trained.
  Tensor& register_buffer(std::string name, Tensor tensor);

  /// These share the child, and return it. They throw if it is null, or if this module would then contain itself.
  template <class M>
  std::shared_ptr<M> register_module(std::string name, std::shared_ptr<M> module) {
    add_child(std::move(name), module);
    return module;
  }
  template <class M>
  std::shared_ptr<M> register_module(std::string name, const ModuleHolder<M>& holder) {
    return register_module(std::move(name), holder.ptr());
  }

  /// These need a child of that name. Assign the result to the member that held the old one.
  template <class M>
  std::shared_ptr<M> replace_module(const std::string& name, std::shared_ptr<M> module) {
    replace_child(name, module);
    return module;
  }
  template <class M>
  std::shared_ptr<M> replace_module(const std::string& name, const ModuleHolder<M>& holder) {
    return replace_module(name, holder.ptr());
  }
  /// Throws if there is no child of that name.
  void unregister_module(const std::string& name);

  // Listing. A module's own entries come in the order of registration, before its children's, which are named by their
  // path, as in `encoder.0.weight`. What is registered twice is listed twice.

  /// Handles to the tensors themselves, not copies. Without `recurse`, only this module's own.
  std::vector<Tensor> parameters(bool recurse = true) const;
  OrderedDict<std::string, Tensor> named_parameters(bool recurse = true) const;
  std::vector<Tensor> buffers(bool recurse = true) const;
  OrderedDict<std::string, Tensor> named_buffers(bool recurse = true) const;
  /// The direct children alone.
  std::vector<std::shared_ptr<Module>> children() const;
  OrderedDict<std::string, std::shared_ptr<Module>> named_children() const;
  /// All descendants. To be included itself, this module must be owned by a holder or a `std::shared_ptr`.
  std::vector<std::shared_ptr<Module>> modules(bool include_self = true) const;
  OrderedDict<std::string, std::shared_ptr<Module>> named_modules(const std::string& name_prefix = {},
                                                                  bool include_self = true) const;

  // Calling a function on each of `named_modules`. Only the forms that pass a pointer need this module to be shared.

  /// The named ones get the module's path first.
  using ModuleApplyFunction = std::function<void(Module&)>;
  using ConstModuleApplyFunction = std::function<void(const Module&)>;
  using ModulePointerApplyFunction = std::function<void(const std::shared_ptr<Module>&)>;
  using NamedModuleApplyFunction = std::function<void(const std::string&, Module&)>;
  using ConstNamedModuleApplyFunction = std::function<void(const std::string&, const Module&)>;
  using NamedModulePointerApplyFunction = std::function<void(const std::string&, const std::shared_ptr<Module>&)>;

  /// A parent is visited before its children. Paths start with `name_prefix`, which is this module's own.
  void apply(const ModuleApplyFunction& function);
  void apply(const ConstModuleApplyFunction& function) const;
  void apply(const ModulePointerApplyFunction& function) const;
  void apply(const NamedModuleApplyFunction& function, const std::string& name_prefix = {});
  void apply(const ConstNamedModuleApplyFunction& function, const std::string& name_prefix = {}) const;
  void apply(const NamedModulePointerApplyFunction& function, const std::string& name_prefix = {}) const;

  /// Sets the mode of this module and its descendants. A new module is training.
  virtual void train(bool on = true);
  /// `train(false)`. It leaves grad mode as it is.
  void eval() { train(false); }
  /// The mode of this module alone; a child's may differ.
  virtual bool is_training() const noexcept { return is_training_.get() != 0; }

  /// Converts all parameters, their gradients and all buffers, as seen through every handle to them.
  virtual void to(Device device, Dtype dtype, bool non_blocking = false);
  virtual void to(Dtype dtype, bool non_blocking = false);
  virtual void to(Device device, bool non_blocking = false);

  /// Makes every parameter's gradient undefined, or else fills those that exist with zeros.
  virtual void zero_grad(bool set_to_none = true);

  // Saving and loading. Loading copies into the tensors that are there, so handles, hooks, optimisers and ties stay
  // valid. One name is enough for tied tensors. A load that fails changes nothing, and lists the keys at fault.

  /// Parameters and buffers, detached but not copied.
  OrderedDict<std::string, Tensor> state_dict() const;
  /// Shapes must match. Unless `strict`, keys may be missing or extra.
  IncompatibleKeys load_state_dict(const NamedTensors& state, bool strict = true);
  /// These pass through each child's own. `load` leaves the keys that it has no use for to the caller.
  virtual void save(serialize::OutputArchive& archive) const;
  virtual void load(serialize::InputArchive& archive);
  /// Whether a parent's `save` and `load` include this module.
  virtual bool is_serializable() const { return true; }

  /// This module as an `M`, which is a module's class or its holder's; null if it is something else.
  template <class M>
  auto* as() noexcept {
    if constexpr (std::is_base_of_v<Module, M>) {
      return dynamic_cast<M*>(this);
    } else {
      return as<typename M::ContainedType>();
    }
  }
  template <class M>
  const auto* as() const noexcept {
    return const_cast<Module*>(this)->as<M>();
  }

  /// Writes one line about this module alone, with no newline. `operator<<` adds the children's, indented.
  /// The library's modules print what LibTorch's do, as in `torch::nn::ReLU()`.
  virtual void pretty_print(std::ostream& out) const;
  friend std::ostream& operator<<(std::ostream& out, const Module& module);

  /// For data parallelism: while `watcher` lasts, it is called after this module has gained a parameter or a child.
  void watch_registrations(const std::shared_ptr<std::function<void()>>& watcher) const;

 protected:
  /// For containers, so that frozen functions follow them: the first reads one of their lists, the second changes it.
  template <class List>
  List& current(List& list) const {
    structure_.get();
    return list;
  }
  template <class List>
  List& changing(List& list) {
    structure_.set(structure_.get() + 1);
    return list;
  }
  /// For a container that has put another parameter in the place of one; see `watch_registrations`.
  void tell_watchers() const;

  OrderedDict<std::string, Tensor> parameters_{"Parameter"};  ///< This module's own, with undefined ones.

 private:
  template <class Derived>
  friend class Cloneable;
  friend class ModuleHookMethods;
  using Tensors = OrderedDict<std::string, Tensor>;

  static const char* name_of_mode(int64_t is_training) { return is_training != 0 ? "train" : "eval"; }
  void add_child(std::string name, std::shared_ptr<Module> child);
  void replace_child(const std::string& name, std::shared_ptr<Module> child);
  std::string path() const;
  void name_tensor(const std::string& key, const Tensor& tensor) const;
  void name_child(const std::string& key, Module& child) const;
  void set_path(std::string path);
  Tensors gather(Tensors Module::* kind, bool recurse) const;
  std::shared_ptr<Module> shared_self() const;
  void visit_descendants(const NamedModulePointerApplyFunction& function, const std::string& path) const;
  void convert_own_tensors(TensorOptions options, bool non_blocking);
  void print_tree(std::ostream& out, const std::string& indent) const;

  // The steps of `Cloneable::clone`.
  void unregister_all();
  void copy_registered(const Module& original, const std::optional<Device>& device);
  virtual void become_clone_of(const Module& original, const std::optional<Device>& device);

  Tensors buffers_{"Buffer"};
  OrderedDict<std::string, std::shared_ptr<Module>> children_{"Submodule"};
  std::optional<std::string> name_;
  std::string path_;  // From the outermost module that it was last registered in. Its tensors are named so in the log.
  mutable std::vector<std::weak_ptr<std::function<void()>>> watchers_;
  engine::Tracked is_training_{"a module's training mode", 1, name_of_mode};
  engine::Tracked structure_{"a module's list of parameters, buffers or children"};
};

/// Prints the module and, indented, its descendants.
std::ostream& operator<<(std::ostream& out, const Module& module);

/// The base of a module that can be cloned. `Derived` must be copyable, and register everything in `reset`, which its
/// constructor calls.
template <class Derived>
class Cloneable : public Module {
 public:
  using Module::Module;

  /// Makes and registers the parameters, buffers and children. `clone` calls it on a copy with nothing registered, then
  /// copies the values in. A second call on one module throws if it registers a name again.
  virtual void reset() = 0;

  std::shared_ptr<Module> clone(const std::optional<Device>& device = std::nullopt) const override {
    // Not `make_shared`: a pointer type for each module would slow every compilation.
    Cloneable* const copy = new Derived(static_cast<const Derived&>(*this));
    std::shared_ptr<Module> owner(static_cast<Module*>(copy));
    copy->unregister_all();
    copy->reset();
    copy->copy_registered(*this, device);
    return owner;
  }

 private:
  // In place, since the parent's members already point at this object.
  void become_clone_of(const Module& original, const std::optional<Device>& device) override {
    const std::shared_ptr<Module> owner = original.clone(device);
    const auto* copy = dynamic_cast<const Derived*>(owner.get());
    if (!copy) throw Error("clone: reset() made a " + name() + " where the original has a " + original.name());
    static_cast<Derived&>(*this) = *copy;
  }
};

}  // namespace astern::nn
#pragma GCC visibility pop
