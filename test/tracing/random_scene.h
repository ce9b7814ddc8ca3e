// The state of one run of a random program: its choices, its tensors, and a transcript of all that a user could see.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "astern/astern.h"

namespace astern::test {

/// One choice of a program: the `number`-th that its statement makes.
struct Choice {
  uint32_t statement = 0, number = 0;

  auto operator<=>(const Choice&) const = default;
};

/// Everything about a program but its data.
struct Structure {
  uint64_t seed = 0;
  std::optional<Choice> twist = {};  // A twin makes this one choice differently.
  Device device = kCPU;
  bool spans_devices = false;  // Whether some tensors and ops are on the CPU all the same.
};

struct Observation {
  std::string text;            // Must match exactly,
  std::vector<double> values;  // and these up to rounding.
};

struct Transcript {
  std::string listing;
  std::vector<Observation> observations;
  std::vector<Choice> details;  // The choices that are worth a twin.
  bool has_float32 = false;
  bool may_fall_back = false;  // Something ran that compiled backward is allowed to hand to the eager engine.
  // Together these allow it too: after a call, a `.grad` may be found to be shared, or not to fit.
  bool has_calls = false, assigns_grads = false;
  int64_t passes = 0, failed_passes = 0;
};

/// What only a call on real tensors can do: observe, and perhaps meddle with the rest of the program.
using SideEffect = std::function<void(const variable_list& grads)>;

uint64_t scramble(uint64_t bits);

class Scene {
 public:
  using Test = std::function<bool(const Tensor&)>;

  Scene(const Structure& structure, uint64_t data_seed, Transcript& transcript);
  Scene(const Scene&) = delete;
  Scene& operator=(const Scene&) = delete;
  ~Scene();

  /// Runs one line of the listing, and observes the error if it throws. No statement's choices depend on how many
  /// the earlier ones made, which keeps twins alike.
  void statement(const std::function<void()>& body);
  /// Adds a word to that line.
  void note(std::string_view word);
  uint32_t line() const { return next_choice_.statement; }

  // Structure.

  /// From 0 to `count - 1`.
  int64_t pick(int64_t count);
  /// As `pick`, and listed.
  int64_t attribute(std::string_view name, int64_t count);
  /// The same, for a choice that would make a twin wholly different, or not at all.
  int64_t draw(int64_t count);
  bool one_in(int64_t count) { return draw(count) == 0; }
  /// Listed if true.
  bool flag(std::string_view name, int64_t one_in_count);
  /// A row of a table, listed by its `name`.
  template <class Table>
  const auto& row_of(const Table& table) {
    const auto& row = table[pick(std::ssize(table))];
    note(row.name);
    return row;
  }
  Dtype pick_dtype();
  std::vector<int64_t> pick_shape();

  // Data.

  /// From -1.5 to 1.5.
  double real();
  int64_t integer(int64_t bound);
  Tensor indices(IntArrayRef sizes, int64_t bound);

  // Tensors. Each is listed by its number.

  /// A new one, in any layout.
  Tensor fresh(IntArrayRef sizes, Dtype dtype);
  /// One that exists and passes the test, more likely a recent one; or an undefined tensor.
  Tensor existing(const Test& test);
  /// Either, with this shape and dtype. It may share memory with any other.
  Tensor like(IntArrayRef sizes, Dtype dtype, bool likes_sharing = false);
  /// A new one that no other statement can pick.
  Tensor private_state(IntArrayRef sizes, Dtype dtype);
  const variable_list& held() const { return tensors_; }
  /// Makes it one of those that exist.
  void hold(const Tensor& tensor);
  /// Those that have a history, and that no other was computed from in one step.
  variable_list loose_ends() const;
  /// Lets go of those that have a history, so that only the graph holds them.
  void drop_intermediates();

  /// Compiles statements into a function of some of the tensors, which captures the rest. Every run of it makes the
  /// same choices, and meets the same new data. It returns some of what it holds.
  std::function<variable_list()> function(std::function<void()> body, bool detaches, const CompileOptions& options);

  // Observing.

  void observe(std::string text);
  void observe(std::string_view name, const Tensor& tensor);
  void observe_shared_memory(const Tensor& tensor, const variable_list& others);
  /// Each tensor that exists, and its `.grad`.
  void observe_all();
  /// Counts a backward pass, and observes its error and what it leaves.
  void pass(const std::function<void()>& body);
  void allow_fall_back() { transcript_.may_fall_back = true; }
  void note_call() { transcript_.has_calls = true; }
  void note_assigned_grad() { transcript_.assigns_grads = true; }

  /// Whether the program may do what is likely to end a pass in an error.
  bool is_reckless() const { return is_reckless_; }

  bool spans_devices() const { return structure_.spans_devices; }

  std::vector<HookHandle> handles;
  std::deque<SideEffect> side_effects;  // Those of custom functions, whose contexts cannot hold a closure.

 private:
  using Acquaintance = std::weak_ptr<engine::TensorImpl>;  // Weak, since a tensor with one owner may be reused.

  bool attempt(const std::function<void()>& body);
  Tensor filled(IntArrayRef sizes, Dtype dtype);
  /// Inside a function: what `make` gave, on real tensors, when this choice was first made for this `kind`.
  Tensor captured(IntArrayRef sizes, Dtype dtype, int64_t kind, const std::function<Tensor()>& make);
  void get_to_know(const Tensor& tensor);
  std::string identity_of(const Tensor& tensor) const;

  Structure structure_;
  uint64_t data_state_;
  Transcript& transcript_;
  Choice next_choice_;
  bool is_reckless_ = false;
  variable_list tensors_;
  std::vector<Acquaintance> known_, made_in_function_;
  bool is_in_function_ = false;
  std::map<std::tuple<Choice, std::vector<int64_t>, Dtype, int64_t>, Tensor> captured_;
};

}  // namespace astern::test
