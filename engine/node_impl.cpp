#include "engine/node_impl.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "astern/engine/modes.h"
#include "core/check.h"
#include "dispatch/tape.h"
#include "engine/anomaly.h"
#include "engine/history.h"
#include "engine/tensor_impl.h"
#include "engine/thread_state.h"

namespace astern {

uint32_t autograd::Node::num_inputs() const {
  return static_cast<uint32_t>(static_cast<const engine::NodeImpl*>(this)->specs().size());
}

const autograd::Edge& autograd::Node::next_edge(size_t index) const {
  if (index >= edges_.size()) fail("{} has {} edges, so there is no edge {}", name(), edges_.size(), index);
  return edges_[index];
}

namespace engine {
namespace {

std::atomic<uint64_t> nodes_made = 0;

// GCC drops a call to a function that only prefetches.
[[gnu::always_inline]] inline void fetch(const void* first, size_t bytes) {
  constexpr size_t kLine = 64;
  for (size_t at = 0; at < bytes + kLine; at += kLine)
    __builtin_prefetch(static_cast<const char*>(first) + std::min(at, bytes));
}

}  // namespace

GradSpec GradSpec::of(const Tensor& tensor) {
  const Array& array = array_of(tensor);
  return {array.sizes(), array.dtype(), array.device()};
}

bool GradSpec::fits(const Tensor& tensor) const {
  const Array& array = array_of(tensor);
  return array.sizes() == sizes && array.dtype() == dtype && array.device() == device;
}

std::string GradSpec::text() const { return to_text(dtype, sizes, device); }

void GradSpec::check_replacement(const Tensor& grad, FunctionRef<std::string()> hook) const {
  if (fits(grad)) return;
  const char* what = grad.dtype() != dtype ? "type" : grad.device() != device ? "device" : "size";
  fail("the {} has changed the {} of a gradient: it was given {} and returned {}", hook(), what, text(),
       of(grad).text());
}

Tensor GradSpec::outline() const { return wrap(Array::outline(dtype, Layout::contiguous(sizes), device)); }

NodeImpl::NodeImpl() : Node(nodes_made.fetch_add(1, std::memory_order_relaxed)) {
  dispatch::refuse_if_recording("records a backward graph");
  if (dispatch::Tape::active() != nullptr) runner_ = thread_state().runner;
  if (autograd::AnomalyMode::is_enabled()) origin_ = origin_of_new_node();
}

void NodeImpl::set_edges(edge_list edges) {
  edges_ = std::move(edges);
  for (const Edge& edge : edges_) {
    if (edge.is_valid()) depth_ = std::max(depth_, node_of(edge)->depth_ + 1);
  }
}

uint32_t NodeImpl::add_result(const Tensor& result) {
  specs_.push_back(result.defined() ? GradSpec::of(result) : GradSpec{});
  return static_cast<uint32_t>(specs_.size() - 1);
}

void NodeImpl::move_saved_result(uint32_t output_nr, const Tensor& tensor) {
  for (SavedTensor& saved : saved_) {
    if (saved.output_nr() == output_nr) saved.move_result_to(tensor);
  }
}

Tensor NodeImpl::unpack(const Invocation* call, size_t index, bool with_history) {
  if (call != nullptr && call->stand_ins != nullptr) {
    const SavedTensor& stand_in = call->stand_ins->at(index);
    stand_in.check(label());
    return stand_in.tensor();
  }
  std::unique_lock lock(saved_lock_);
  const std::optional<uint32_t> output_nr = saved_[index].output_nr();
  Tensor tensor;
  if (saved_[index].packed() != nullptr) {
    const SavedTensor copy = saved_[index];
    lock.unlock();  // Unpacking may run this very node.
    tensor = copy.unpack(label(), with_history);
  } else {
    tensor = saved_[index].unpack(label(), with_history);
  }
  if (!with_history || !output_nr) return tensor;
  Tensor result = tensor.detach();
  const std::shared_ptr<NodeImpl> view = result_view();
  view ? set_history(result, view, 0) : set_history(result, shared_from_this(), *output_nr);
  return result;
}

void NodeImpl::lift_saved(NodeKey& key, bool writable) const {
  if (saved_.empty()) return;
  const std::lock_guard lock(saved_lock_);
  for (const SavedTensor& saved : saved_) key.lift(saved, writable);
}

void NodeImpl::finish(bool keeps_graph) {
  for (SavedTensor& saved : saved_) {
    SavedTensor freed;  // Outlives the lock, since freeing it may run the user's code.
    const std::lock_guard lock(saved_lock_);
    if (keeps_graph) {
      saved.drop_unpacked();
    } else {
      freed = saved.release();
    }
  }
}

void NodeImpl::prefetch(int link) const {
  if (link == 0) return fetch(this, sizeof *this);
  if (link == 1) {
    fetch(edges_.data(), edges_.size() * sizeof(Edge));
    fetch(specs_.data(), specs_.size() * sizeof(GradSpec));
    return fetch(saved_.data(), saved_.size() * sizeof(SavedTensor));
  }
  if (saved_.empty()) return;
  const std::lock_guard lock(saved_lock_);
  for (const SavedTensor& saved : saved_) {
    const TensorImpl* tensor = saved.tensor().impl().get();
    if (tensor == nullptr) continue;
    if (link == 2) {
      fetch(tensor, sizeof *tensor);
    } else {
      __builtin_prefetch(tensor->version.get());
      fetch(tensor->array.storage().get(), sizeof(Storage));
    }
  }
}

uint64_t next_sequence_nr() { return nodes_made.load(std::memory_order_relaxed); }

void destroy_node(NodeImpl* node) {
  thread_local NodeImpl* waiting = nullptr;
  thread_local bool is_destroying = false;

  node->next_to_destroy_ = std::exchange(waiting, node);
  if (is_destroying) return;
  is_destroying = true;
  while (waiting != nullptr) delete std::exchange(waiting, waiting->next_to_destroy_);
  is_destroying = false;
}

}  // namespace engine
}  // namespace astern
