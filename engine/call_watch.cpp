#include "engine/call_watch.h"

#include <mutex>

#include "engine/plan.h"

namespace astern::engine {

CallWatch::CallWatch() : first_node_(next_sequence_nr()) {}

bool CallWatch::has_made(const NodeImpl& node) const {
  return node.leaf() != nullptr ? has_made(*node.leaf()->impl()) : node.sequence_nr() >= first_node_;
}

Tensor CallWatch::marked_number(const Scalar& value) {
  Tensor marked = number(value);
  array_of(marked).storage()->pending().slot = notes_.num_marks++;
  return marked;
}

void CallWatch::note_read(const std::shared_ptr<TrackedCell>& cell, int64_t value) {
  if (cells_.insert(cell).second) notes_.settings_read.push_back({cell, value});
}

void CallWatch::note_write(const std::shared_ptr<TrackedCell>& cell, int64_t value) {
  cells_.insert(cell);
  notes_.settings_written.push_back({cell, value});
}

void CallWatch::note_grad(const Tensor& owner, bool is_read) {
  TensorImpl& impl = *owner.impl();
  if (has_made(impl) || !grad_owners_.insert(&impl).second) return;
  const std::lock_guard lock(impl.grad_lock);
  notes_.grads.push_back({owner.impl(), is_read, is_read ? impl.grad : Tensor()});
}

void CallWatch::note_change(const std::shared_ptr<Version>& counter, int64_t times) {
  const auto [entry, is_new] = changes_.try_emplace(counter.get(), notes_.changes.size());
  if (is_new) notes_.changes.push_back({counter, 0});
  notes_.changes[entry->second].times += times;
}

void CallWatch::note_pass(const Plan& plan) {
  for (const Task& task : plan.tasks()) {
    if (has_made(*task.node)) continue;
    const Tensor* leaf = task.node->leaf();
    if (leaf == nullptr) return note("runs backward through a graph that was made outside");
    note_grad(*leaf, /*is_read=*/true);
    if (leaves_.insert(leaf->impl().get()).second) notes_.leaves.push_back(leaf->impl());
  }
}

}  // namespace astern::engine
