// A warm call does not run the function, so it must find the function's inputs some other way. The trace notes each
// look that it takes at the real world as a probe, and a later call takes the same looks in the same order.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <variant>
#include <vector>

#include "engine/function_trace.h"
#include "hooks/key.h"
#include "tracing/lifted.h"

namespace astern::tracing {

/// None keeps anything of the user's alive. An `owner` is a position in the survey's tensors.
namespace probe {

struct Captured {
  std::weak_ptr<engine::TensorImpl> tensor;
};
struct Grad {
  int32_t owner;
};
struct Hooks {
  int32_t owner;
};
struct Setting {
  std::weak_ptr<engine::TrackedCell> cell;
  int64_t value;
};
struct Supplied {
  engine::CallInputSource supplier;
  std::optional<std::vector<int64_t>> key;  // Nothing accepts any.
};

}  // namespace probe

using Probe = std::variant<probe::Captured, probe::Grad, probe::Hooks, probe::Setting, probe::Supplied>;

/// All that a trace depends on besides its arguments' layouts and the modes.
struct Premises {
  /// Whether something that it refers to is gone, so that no call can meet them again.
  bool has_expired() const;

  std::vector<Probe> probes;
  std::vector<int32_t> written;  // Positions.
  cache::Signature signature;
};

/// What suppliers have given. Unless it is committed, what they have changed is undone at the end.
class Supplies {
 public:
  Supplies() = default;
  Supplies(const Supplies&) = delete;
  Supplies& operator=(const Supplies&) = delete;
  ~Supplies() { undo(); }

  const engine::CallInputs& take(const engine::CallInputSource& supplier);
  const engine::CallInputs& operator[](size_t index) const { return list_[index]; }
  size_t size() const { return list_.size(); }

  /// Both leave it empty.
  void commit() { list_.clear(); }
  void undo();

 private:
  std::vector<engine::CallInputs> list_;
};

/// The real state that one call finds. It must be taken on real tensors, outside any trace.
class Survey final : hooks::SignedHookKey {
 public:
  struct SeenHook {
    engine::HookTable::Entry entry;
    bool is_opaque;
    int32_t first_input, num_inputs;  // What its `collect` lifted.
  };

  /// One that `is_naming` puts the names of tensors and hooks in its signature.
  explicit Survey(TensorList arguments, bool is_naming = false);

  /// Each of these returns how what it finds differs from what was expected, if it does.
  std::optional<cache::Change> take(const Probe& probe);
  std::optional<cache::Change> check(const Premises& premises);

  /// After the last probe: adds how the tensors that are written overlap others.
  void finish(const std::vector<int32_t>& written);

  /// The arguments, and then what the probes found. A tensor that is found again is undefined the second time, and its
  /// `identity` is the first position.
  LiftedList& tensors() { return tensors_; }
  const LiftedList& tensors() const { return tensors_; }
  /// For each `probe::Hooks`.
  const std::vector<std::vector<SeenHook>>& hooks() const { return hooks_; }
  Supplies& supplies() { return supplies_; }
  size_t num_probes_taken() const { return num_probes_taken_; }
  const cache::Signature& signature() const { return signature_; }

 private:
  using Trouble = std::optional<cache::Change>;

  Trouble look(const probe::Captured& probe);
  Trouble look(const probe::Grad& probe);
  Trouble look(const probe::Hooks& probe);
  Trouble look(const probe::Setting& probe);
  Trouble look(const probe::Supplied& probe);
  engine::TensorImpl* tensor_at(int32_t position) const;
  void add_heading(const cache::Field& field, int64_t position, const Tensor& subject);
  void add_input(const cache::Field& field, const Tensor& tensor, const Tensor& subject);
  void place(const Tensor& tensor);
  void input(const Tensor& tensor) override;

  bool is_naming_;
  size_t num_probes_taken_ = 0;
  LiftedList tensors_;
  std::unordered_map<const engine::TensorImpl*, int32_t> positions_;
  std::vector<std::vector<SeenHook>> hooks_;
  Supplies supplies_;
};

/// Whether gradients would go on from a real tensor, rather than end in its `.grad`.
bool has_history(const engine::TensorImpl& impl);

/// Adds all that a function's trace can learn of a real tensor.
void add_real_tensor(cache::Signature& signature, const cache::Field& field, const Tensor& tensor);

}  // namespace astern::tracing
