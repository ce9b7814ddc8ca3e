// The interface through which the engine calls every kind of hook.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include "astern/engine/tensor.h"

namespace astern::engine {
class HookTable;
}

#pragma GCC visibility push(default)
namespace astern {

/// Leaves whose gradients have become complete; see `register_bucket_hook`.
struct GradBucket {
  /// Positions in the list that the hook was registered on, in the order in which the pass reached them.
  std::vector<size_t> leaves = {};
  /// How many buckets came before it in this pass.
  size_t index = 0;
  /// Whether the pass reaches no more of that list.
  bool is_last = false;
};

/// What a hook is called with. Any gradient may be undefined.
struct HookArgs {
  /// Where the hook was registered, which decides which of the fields below are filled.
  HookKind kind = HookKind::kTensor;
  /// What the hook may replace, with tensors of the same shape and dtype: a tensor hook's one gradient, a pre-hook's
  /// `grad_outputs`, a post-hook's `grad_inputs`. Empty for a post-accumulate-grad hook.
  variable_list grads;
  /// For a post-hook: the gradients that the node was given.
  variable_list grad_outputs;
  /// For a post-accumulate-grad hook: the leaf.
  Tensor parameter;
  /// For a bucket hook, which is a post-accumulate-grad hook of the bucket's last leaf.
  const GradBucket* bucket = nullptr;
};

/// Where a hook declares what its `trace` depends on. The hook's type is always part of the key.
class HookKey {
 public:
  /// Specialises the program on a value: another value is a cache miss.
  template <class T>
    requires std::is_arithmetic_v<T> || std::is_enum_v<T>
  void add(T value) {
    if constexpr (std::is_enum_v<T>) {
      add_number(static_cast<int64_t>(value));
    } else {
      add_number(value);
    }
  }
  virtual void add(std::string_view text) = 0;
  virtual void add(IntArrayRef list) = 0;

  /// Lifts a tensor to an input of the graph: it may be read and written, and its values may change between passes.
  virtual void input(const Tensor& tensor) = 0;

 protected:
  ~HookKey() = default;
  /// Where `add` sends numbers and enums.
  virtual void add_number(const Scalar& value) = 0;
};

class Hook;

namespace detail {

/// Tells one loading of the user's program or shared library from every other, since a plug-in that is rebuilt and
/// opened again may put other code at the same addresses. It is 0 until `load_number` has been asked.
[[gnu::visibility("hidden")]] inline std::atomic<uint64_t> this_load = 0;
uint64_t load_number(std::atomic<uint64_t>& load);

}  // namespace detail

/// Lent to `Hook::trace` for the length of that call.
class Tracer {
 public:
  /// Makes the hook an input of the graph, to be called on real tensors in every pass. Whatever else this `trace` does
  /// is discarded: the registered hook's `call` stands for all of it.
  virtual void lift(Hook& hook, HookArgs& args) = 0;

  /// The stand-in for the `index`-th tensor that `collect` lifted.
  virtual Tensor input(size_t index) = 0;

 protected:
  ~Tracer() = default;
};

/// Override `call` alone for a hook that runs as it is, on every pass. Override all three to have its arithmetic fused
/// into compiled backward. Backward passes on several threads may call one hook at once.
class Hook {
 public:
  /// Always inlined, so that it notes the library that has the derived class.
  [[gnu::always_inline]] Hook() : load_(detail::load_number(detail::this_load)) {}
  virtual ~Hook() = default;

  /// Runs on real tensors, on the thread that called backward.
  virtual void call(HookArgs& args) = 0;

  /// Runs on every compiled pass, perhaps more than once, and must change nothing.
  virtual void collect(HookKey& /*key*/) const {}

  /// Runs on fake tensors, and must do what `call` would: on a cache miss, and again as a check, as for `traced`. If it
  /// reads a value, or uses a tensor that `collect` did not lift, the hook is lifted instead.
  virtual void trace(Tracer& tracer, HookArgs& args) { tracer.lift(*this, args); }

 private:
  friend class engine::HookTable;

  uint64_t load_;
};

}  // namespace astern
#pragma GCC visibility pop
