#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "astern/engine/node.h"
#include "astern/engine/tensor.h"
#include "core/array.h"
#include "core/lock.h"
#include "dispatch/recorder.h"
#include "engine/access.h"
#include "engine/hook_table.h"

namespace astern::engine {

class NodeImpl;

/// Counts in-place changes. A tensor shares it with its views, and with what is detached from it.
using Version = std::atomic<int64_t>;

/// How a view came about. Only the history of a `kPlain` view can be rebuilt after its base changes.
enum class ViewKind : uint8_t { kPlain, kOneOfSeveral, kWithoutGrad, kInInference, kFromFunction };

struct TensorImpl {
  TensorImpl(Array data, std::shared_ptr<Version> counter) : array(std::move(data)), version(std::move(counter)) {}
  ~TensorImpl() {
    set_base({});
    if (counts_as_save) --array.storage()->pending().saves;
  }

  void set_base(const Tensor& tensor) {
    if (tensor.defined()) ++tensor.impl()->num_views;
    if (base.defined()) --base.impl()->num_views;
    base = tensor;
  }

  Array array;
  std::shared_ptr<Version> version;

  // A view's `grad_fn` is out of date unless `view_version == *version`. So read it through `history_of`.
  std::shared_ptr<NodeImpl> grad_fn;
  uint32_t output_nr = 0;
  Tensor base;  // Defined for a view: the tensor that a chain of views started from.
  int64_t view_version = 0;
  ViewKind view_kind = ViewKind::kPlain;

  Tensor parts;  // Defined for a complex tensor, whose `array` is only an outline; see engine/complex.h.

  Tensor grad;
  std::weak_ptr<NodeImpl> accumulator;    // The graph owns the accumulator, and the accumulator owns the leaf.
  std::weak_ptr<TensorImpl> saved_alias;  // What nodes hold in its place; see `SavedTensor::hold_by_alias`.
  LazyHookTable hooks;                    // The hooks of a leaf, which its accumulator shares.

  std::unique_ptr<const std::string> name;  // See engine/names.h.

  // For `swap_tensors`.
  std::atomic<int> num_views = 0;
  std::atomic<int> num_saves = 0;  // Counted for leaves alone, and their views.
  uint32_t num_swaps = 0;

  Lock grad_lock;     // Held while backward reads or changes `grad`.
  Lock history_lock;  // Guards `accumulator`, `saved_alias`, `name`, and the rebuilding of a view's `grad_fn`.

  bool requires_grad = false;  // As set on a leaf.
  bool retains_grad = false;
  bool is_number = false;  // Stands for a Scalar, and so gives way to tensors in type promotion.
  bool is_inference = false;
  bool is_about_to_change = false;  // An in-place op's old value, which must be copied if it is saved.
  bool counts_as_save = false;      // Whether it is among its storage's `Pending::saves`.
  bool is_stand_in = false;         // Stands for a real tensor in a trace.
  bool knows_grad = false;          // Whether a stand-in's `grad` stands for the real tensor's `grad` too.
};

/// Every tensor but a number is made here.
std::shared_ptr<TensorImpl> make_impl(Array array, std::shared_ptr<Version> version);

/// Notes that the tensor's elements have been changed in place, `times` times.
void count_change(TensorImpl& impl, int64_t times = 1);

/// Called before the tensor gets other data, another shape or another autograd state. `action` completes "it ...", for
/// a tensor that a frozen call has not made itself.
void count_restructuring(const TensorImpl& impl, std::string_view action);

[[noreturn]] void fail_as_undefined();
[[noreturn]] void fail_as_complex(std::string_view op);

/// Throws if the tensor is undefined or complex.
inline TensorImpl& impl_of(const Tensor& tensor) {
  if (!tensor.defined()) fail_as_undefined();
  if (tensor.impl()->parts.defined()) fail_as_complex("autograd");
  return *tensor.impl();
}

/// The tensor's `grad`. If `is_read` is false, the caller only replaces it.
Tensor& grad_of(const Tensor& tensor, bool is_read = true);

/// A tensor with no history that shares `model`'s version counter, over the same storage.
Tensor alias_of(const Tensor& model, Layout layout);

/// Whether nothing else can see this tensor's memory, so that it can be kept or overwritten.
bool is_sole_owner(const Tensor& tensor);

}  // namespace astern::engine
