#include "engine/swap.h"

#include <utility>

#include "astern/engine/swap.h"
#include "core/check.h"
#include "dispatch/recorder.h"
#include "engine/accumulate_grad.h"
#include "engine/complex.h"
#include "engine/history.h"

namespace astern {
namespace engine {
namespace {

void check_swappable(std::string_view which, const Tensor& tensor) {
  const IntArrayRef sizes = array_of(tensor, "swap_tensors").sizes();
  const TensorImpl& impl = impl_of(tensor);
  if (const std::shared_ptr<NodeImpl>& node = history_of(tensor)) {
    fail("swap_tensors: the {} tensor (shape {}) is not a leaf: it came from {}", which, sizes, node->label());
  }
  if (const int saves = impl.num_saves; saves > 0) {
    fail(
        "swap_tensors: the {} tensor (shape {}) is saved for backward {} time(s), by a graph that can still run. Run "
        "backward without retain_graph, or drop the graph's outputs",
        which, sizes, saves);
  }
  if (const int views = impl.num_views; views > 0) {
    fail("swap_tensors: the {} tensor (shape {}) has {} live view(s). Drop them, or keep clones", which, sizes, views);
  }
}

void poison_graphs_of(const Tensor& tensor) {
  count_restructuring(impl_of(tensor), "swaps tensors");
  poison_accumulator(tensor);
  ++impl_of(tensor).num_swaps;
}

}  // namespace

LeafClaim::LeafClaim(const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  const Tensor& leaf = impl.grad_fn ? impl.base : tensor;
  if (!leaf.defined() || leaf.impl()->grad_fn || impl.is_number) return;
  leaf_ = leaf.impl();
  swaps_ = leaf.impl()->num_swaps;
  ++leaf.impl()->num_saves;
}

LeafClaim::LeafClaim(const LeafClaim& other) : leaf_(other.leaf_), swaps_(other.swaps_) {
  if (const std::shared_ptr<TensorImpl> leaf = leaf_.lock()) ++leaf->num_saves;
}

LeafClaim& LeafClaim::operator=(LeafClaim other) noexcept {
  leaf_.swap(other.leaf_);
  swaps_ = other.swaps_;
  return *this;
}

LeafClaim::~LeafClaim() {
  if (const std::shared_ptr<TensorImpl> leaf = leaf_.lock()) --leaf->num_saves;
}

bool LeafClaim::is_stale() const {
  const std::shared_ptr<TensorImpl> leaf = leaf_.lock();
  return leaf && leaf->num_swaps != swaps_;
}

void replace_data(const Tensor& tensor, const Tensor& data) {
  if (tensor.is_complex()) {
    replace_data(parts_of(tensor), parts_of(data));
    return refresh(tensor);
  }
  tensor.set_data(data);
  impl_of(tensor).version = impl_of(data).version;
  poison_graphs_of(tensor);
}

void fail_as_poisoned(std::string_view node) {
  fail(
      "{}: this node was poisoned by swap_tensors, which Module::to uses too: its tensor was replaced after the "
      "forward pass. Change a module's device or dtype before the forward pass, not between forward and backward",
      node);
}

}  // namespace engine

void swap_tensors(const Tensor& a, const Tensor& b) {
  dispatch::forbid_repeating("swaps tensors");
  engine::check_swappable("first", a);
  engine::check_swappable("second", b);
  if (a.is_same(b)) return;
  engine::TensorImpl &x = engine::impl_of(a), &y = engine::impl_of(b);
  if (x.grad.is_same(b) || y.grad.is_same(a)) fail("swap_tensors: one tensor is the other's grad()");

  engine::poison_graphs_of(a);
  engine::poison_graphs_of(b);
  std::swap(x.array, y.array);
  std::swap(x.version, y.version);
  std::swap(x.base, y.base);
  std::swap(x.view_version, y.view_version);
  std::swap(x.view_kind, y.view_kind);
  std::swap(x.grad, y.grad);
  std::swap(x.requires_grad, y.requires_grad);
  std::swap(x.is_inference, y.is_inference);
}

}  // namespace astern
