#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "astern/engine/tensor.h"
#include "astern/engine/tracked.h"

#pragma GCC visibility push(default)
namespace astern::serialize {
class InputArchive;
class OutputArchive;
}  // namespace astern::serialize

namespace astern::optim {

struct Field;
class ParameterUpdater;

/// What an optimiser remembers about one parameter. Derive from `OptimizerCloneableParamState`.
class OptimizerParamState {
 public:
  virtual ~OptimizerParamState() = default;

  /// The copy shares its tensors with the original.
  virtual std::unique_ptr<OptimizerParamState> clone() const = 0;

  /// A class of your own overrides these two to be saved and loaded.
  virtual void serialize(astern::serialize::InputArchive& archive);
  virtual void serialize(astern::serialize::OutputArchive& archive) const;

 private:
  friend class Optimizer;

  /// The members that are saved, for the library's own optimisers.
  virtual std::vector<Field> fields();
};

/// Supplies `clone`, by `Derived`'s copy constructor.
template <class Derived>
class OptimizerCloneableParamState : public OptimizerParamState {
 public:
  std::unique_ptr<OptimizerParamState> clone() const override {
    // Not `make_unique`: a pointer type for each optimiser would slow every compilation.
    return std::unique_ptr<OptimizerParamState>(new Derived(static_cast<const Derived&>(*this)));
  }
};

/// An optimiser's settings for one group. They may change between steps. Derive from `OptimizerCloneableOptions`.
class OptimizerOptions {
 public:
  virtual ~OptimizerOptions() = default;

  /// A copy of the most derived class.
  virtual std::unique_ptr<OptimizerOptions> clone() const = 0;

  /// The learning rate. These throw unless they are overridden.
  virtual double get_lr() const;
  virtual void set_lr(double lr);

  /// A class of your own overrides these two to be saved and loaded.
  virtual void serialize(astern::serialize::InputArchive& archive);
  virtual void serialize(astern::serialize::OutputArchive& archive) const;

 private:
  friend class Optimizer;

  /// Throws if a value is out of range.
  virtual void check() const {}
  /// The members that are saved and inherited, for the library's own optimisers.
  virtual std::vector<Field> fields();
};

/// As `ASTERN_ARG`, for an option of the library's optimisers, which remembers whether it has been set. The reference
/// from the non-const getter may be written at any time, so taking it counts as setting the option.
#define ASTERN_OPTIMIZER_ARG(Type, name)       \
 public:                                       \
  auto name(Type value) -> decltype(*this) {   \
    name() = std::move(value);                 \
    return *this;                              \
  }                                            \
  const Type& name() const { return name##_; } \
  Type& name() {                               \
    name##_is_set_ = true;                     \
    return name##_;                            \
  }                                            \
                                               \
 private:                                      \
  bool name##_is_set_ = false;                 \
  Type name##_

/// Supplies `clone`, by `Derived`'s copy constructor.
template <class Derived>
class OptimizerCloneableOptions : public OptimizerOptions {
 public:
  std::unique_ptr<OptimizerOptions> clone() const override {
    return std::unique_ptr<OptimizerOptions>(new Derived(static_cast<const Derived&>(*this)));
  }
};

/// Parameters that share their options.
class OptimizerParamGroup {
 public:
  /// With null `options`, the group takes its optimiser's defaults.
  OptimizerParamGroup(std::vector<Tensor> params, std::unique_ptr<OptimizerOptions> options = nullptr)
      : params_(std::move(params)), options_(std::move(options)) {}
  /// Shares the tensors, and clones the options.
  OptimizerParamGroup(const OptimizerParamGroup& other)
      : params_(other.params_), options_(other.has_options() ? other.options_->clone() : nullptr) {}

  OptimizerParamGroup(OptimizerParamGroup&&) = default;
  OptimizerParamGroup& operator=(OptimizerParamGroup&&) = default;

  /// Handles to the tensors that a step changes in place.
  std::vector<Tensor>& params() { return params_; }
  const std::vector<Tensor>& params() const { return params_; }

  /// A group in an optimiser always has options. `options()` throws if there are none.
  bool has_options() const { return options_ != nullptr; }
  OptimizerOptions& options();
  const OptimizerOptions& options() const;
  /// Unlike `add_param_group`, it does not check them, or fill them in from the defaults.
  void set_options(std::unique_ptr<OptimizerOptions> options);

 private:
  std::vector<Tensor> params_;
  std::unique_ptr<OptimizerOptions> options_;
};

/// Updates parameters from their gradients. A parameter whose gradient is undefined is skipped. If one is converted, as
/// by `Module::to`, its state follows at the next step.
class Optimizer {
 public:
  /// Computes the loss and its gradients, and returns the loss.
  using LossClosure = std::function<Tensor()>;
  /// Keyed by `parameter.unsafeGetTensorImpl()`. A parameter has no entry until a step needs one.
  using State = std::unordered_map<void*, std::unique_ptr<OptimizerParamState>>;

  /// These add each group, or one of all `parameters`, by `add_param_group`. They throw if `defaults` is null or out of
  /// range.
  Optimizer(const std::vector<OptimizerParamGroup>& param_groups, std::unique_ptr<OptimizerOptions> defaults);
  Optimizer(std::vector<Tensor> parameters, std::unique_ptr<OptimizerOptions> defaults);

  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(Optimizer&&) = default;
  virtual ~Optimizer() = default;

  /// The parameters must be leaves, and in no other group. Each option that the group has not set takes its value from
  /// `defaults()`, and counts as set from then on. One that it has set is used, whatever its value.
  void add_param_group(const OptimizerParamGroup& param_group);

  /// Makes one update. If there is a `closure`, it runs first, with grad mode on, and its loss is returned.
  virtual Tensor step(LossClosure closure = nullptr) = 0;

  /// Makes every parameter's gradient undefined, or else fills those that exist with zeros.
  void zero_grad(bool set_to_none = true);

  /// The first group's parameters. These throw if there is no group.
  std::vector<Tensor>& parameters();
  const std::vector<Tensor>& parameters() const;
  /// Appends leaves to the first group. Throws if there is none, or if a group has one of them already.
  void add_parameters(const std::vector<Tensor>& parameters);

  /// The number of parameters in all groups.
  size_t size() const;

  /// Each group's options and each parameter's state. `load` throws, changing nothing, unless the groups have the saved
  /// kind of options and the saved shapes.
  virtual void save(serialize::OutputArchive& archive) const;
  virtual void load(serialize::InputArchive& archive);

  /// In the order in which they were added. Change a group's options here.
  std::vector<OptimizerParamGroup>& param_groups() { return param_groups_; }
  const std::vector<OptimizerParamGroup>& param_groups() const { return param_groups_; }
  /// What is remembered about each parameter. Reading it throws while a function is being traced.
  State& state() { return const_cast<State&>(std::as_const(*this).state()); }
  const State& state() const;
  /// What new groups start from; changing it leaves existing ones alone. It too throws while a function is traced.
  OptimizerOptions& defaults() { return const_cast<OptimizerOptions&>(std::as_const(*this).defaults()); }
  const OptimizerOptions& defaults() const;

 protected:
  std::vector<OptimizerParamGroup> param_groups_;
  State state_;
  std::unique_ptr<OptimizerOptions> defaults_;

 private:
  friend class ParameterUpdater;

  /// An empty state of this optimiser's kind, for `load` to fill.
  virtual std::unique_ptr<OptimizerParamState> make_param_state() const;

  engine::Tracked presence_{"an optimiser"};  // Tells frozen functions when this object is gone.
};

}  // namespace astern::optim
#pragma GCC visibility pop
