#include "tracing/walk.h"

#include <algorithm>
#include <bit>
#include <mutex>

#include "core/check.h"
#include "core/per_thread.h"
#include "core/words.h"
#include "engine/accumulate_grad.h"
#include "engine/names.h"
#include "engine/packing.h"
#include "engine/tensor_impl.h"
#include "tracing/tensor_fields.h"

namespace astern::tracing {
namespace {

using cache::Field;
using engine::GradSpec;
using engine::Phase;
using engine::Step;
using engine::Task;

template <class T>
int64_t word_of(const T* address) {
  return reinterpret_cast<intptr_t>(address);
}

std::string describe_node(IntArrayRef values) {
  return fmt::format("{} ({})", values[0], std::bit_cast<const char*>(values[1]));
}

std::string describe_spec(IntArrayRef values) {
  return to_text(static_cast<Dtype>(values[0]), values.slice(2), device_in(values[1]));
}

constexpr Field kNode{"node", describe_node, cache::FieldRole::kHeading};
constexpr Field kSlot{"gradient slot"};
constexpr Field kGradient{"incoming gradient", describe_tensor};
constexpr Field kSaved{"saved tensor", describe_tensor};
constexpr Field kOpaque{"opaque backward function"};
constexpr Field kEdge{"input", describe_spec};
constexpr Field kNoEdge{"input that needs no gradient"};
constexpr Field kWiring{"wiring to later nodes"};
constexpr Field kCaptures{"capture of gradients"};
constexpr Field kRetain{"retain_grad of output", nullptr, cache::FieldRole::kOptional};
constexpr Field kLeaf{"leaf", describe_tensor};
constexpr Field kKeepsGradient{"a post-hook", nullptr, cache::FieldRole::kOptional};
constexpr Field kLeafGrad{"leaf's grad()", describe_tensor};
constexpr Field kHookedGradient{"gradient given to a hook", describe_spec};
constexpr Field kHookInput{"hook's tensor", describe_tensor};
constexpr Field kWhole{"the pass", nullptr, cache::FieldRole::kHeading};
constexpr Field kExtent{"extent"};
constexpr Field kIsolated{"a grad() that is shared or does not fit, at step", nullptr, cache::FieldRole::kOptional};

void add_spec(cache::Signature& signature, const Field& field, const GradSpec& spec) {
  signature.add(field, {static_cast<int64_t>(spec.dtype), word_of(spec.device)});
  signature.extend(spec.sizes);
}

// A graph that is too large for the processor's cache would stall at each pointer. So each link is prefetched some
// nodes ahead.
constexpr size_t kLargeGraph = 2000, kAhead = 3;

// A retained gradient is replaced by the sum, whose strides follow the new term's unless its own are dense. A program
// delivers that term in other strides than eager.
bool can_be_added_to(const Tensor& grad, const GradSpec& spec, Phase phase) {
  const engine::TensorImpl& impl = *grad.impl();
  const Layout& layout = impl.array.layout();
  return spec.fits(grad) && !impl.is_inference &&
         (phase == Phase::kRetainGrad ? layout.is_dense() : !layout.may_overlap_itself());
}

}  // namespace

// The lists of a thread's latest walk, kept for their memory: getting that anew would cost more than filling it.
struct Walk::Spare {
  cache::Signature signature;
  std::vector<Visit> visits;
  std::vector<Slot> slots;
  LiftedList lifted;
};

Walk::Walk(const engine::Plan& plan, const cache::Signature& settings)
    : plan_(plan), settings_(settings), is_slot_used_(plan.num_slots()) {
  swap_with_spare();
}

Walk::~Walk() {
  visits_.clear();
  slots_.clear();
  lifted_.clear();
  swap_with_spare();
}

void Walk::swap_with_spare() {
  Spare& spare = per_thread<Spare>();
  std::swap(signature_, spare.signature);
  visits_.swap(spare.visits);
  slots_.swap(spare.slots);
  lifted_.swap(spare.lifted);
}

void Walk::take(const engine::Progress& from, size_t most_steps) {
  for (const Slot& slot : slots_) is_slot_used_[slot.number] = false;
  signature_.clear();
  visits_.clear();
  slots_.clear();
  leaves_.clear();
  lifted_.clear();
  offsets_.clear();
  offset_tasks_.clear();
  has_user_code_ = has_outlines_ = false;

  end_ = from.cursor;
  while (visits_.size() < most_steps && end_.task < plan_.tasks().size()) {
    Visit& next = visits_.emplace_back();
    plan_.next(end_, next.step);
    visit(from, next);
  }

  const int64_t first_phase = visits_.empty() ? -1 : static_cast<int64_t>(visits_[0].step.phase);
  signature_.add(kWhole);
  signature_.add(kExtent, {first_phase, std::ssize(visits_), plan_.first_result_slot()});
  for (const Slot& slot : slots_) {
    if (slot.lifted >= 0) lifted_[slot.lifted].is_writable = has_user_code_ || slot.is_donated;
  }
  find_aliases(lifted_, signature_);
  isolate_shared_grads();
  isolate_repeated_leaves();
  signature_.append(settings_);
}

void Walk::lift_offsets(ArrayRef<size_t> positions, const engine::Progress& start) {
  if (positions.empty()) return;
  lifts_offset_.resize(plan_.tasks().size());
  for (const size_t position : positions) lifts_offset_[offset_tasks_[position]] = true;
  take(start, kToTheEnd);
}

void Walk::visit(const engine::Progress& from, Visit& visit) {
  const Step& step = visit.step;
  const Task& task = plan_.tasks()[step.task];
  const Step* before = visits_.size() > 1 ? &visits_[visits_.size() - 2].step : nullptr;
  const bool starts_task = before == nullptr || before->task != step.task;
  if (starts_task && step.task + kLargeGraph < plan_.tasks().size()) {
    for (int link = 0; link < engine::NodeImpl::kLinks; ++link) {
      plan_.tasks()[step.task + (engine::NodeImpl::kLinks - link) * kAhead].node->prefetch(link);
    }
  }
  if (starts_task) signature_.add(kNode, {step.task, word_of(task.node->label())});
  if (starts_task && is_naming_) signature_.name(engine::name_of(*task.node));
  // Shapes come first, and slot numbers last, since the first difference is what explains a miss.
  const bool reaches_edges = step.phase >= Phase::kApply && (starts_task || before->phase < Phase::kApply);
  if (reaches_edges) visit_edges(task);
  visit_slots(from, step);

  switch (step.phase) {
    case Phase::kCaptureEarly:
    case Phase::kCaptureLate:
      signature_.add(kCaptures, static_cast<int64_t>(step.phase));
      for (const engine::GradCapture& capture : plan_.captures(step)) signature_.extend({capture.from, capture.to});
      break;
    case Phase::kRetainGrad:
      signature_.add(kRetain, step.entry->output);
      if (const auto owner = step.entry->retainer.lock()) watch_grad(*owner, task.node->specs()[step.entry->output]);
      break;
    case Phase::kApply:
      if (const Tensor* leaf = task.node->leaf()) {
        engine::TensorImpl& impl = *leaf->impl();
        add_tensor(signature_, kLeaf, *leaf,
                   (impl.requires_grad ? kRequiresGrad : 0) | (impl.grad_fn ? kHasHistory : 0));
        // The post-hooks may lie beyond the end of the walk, so the signature notes them here.
        if (step.has_post_hooks) signature_.add(kKeepsGradient);
        watch_grad(impl, task.node->specs()[0]);
        break;
      }
      visit.first_lifted = static_cast<int32_t>(lifted_.size());
      if (!task.node->collect(*this)) visit.is_opaque = true;
      if (const std::optional<int64_t>& offset = task.node->offset()) visit_offset(step.task, *offset);
      if (step.has_post_hooks && task.node->can_work_in_place()) signature_.add(kKeepsGradient);
      visit.num_lifted = static_cast<int32_t>(lifted_.size()) - visit.first_lifted;
      if (visit.is_opaque) signature_.add(kOpaque);
      break;
    case Phase::kPropagate: break;
    default: visit_hook(task, visit);
  }

  if (!reaches_edges) return;
  signature_.add(kWiring, {task.first_slot, std::ssize(task.node->specs())});
  for (const int32_t target : plan_.targets(task)) signature_.extend(target);
}

void Walk::visit_slots(const engine::Progress& from, const Step& step) {
  for_each_slot(plan_, step, [&](int32_t slot) {
    if (is_slot_used_[slot]) return;
    is_slot_used_[slot] = true;
    slots_.push_back({slot, -1});
    if (!from.slots[slot].defined()) return;
    // Who else holds a pass's first gradients is left out of its key.
    const bool has_begun = from.cursor.task > 0 || from.cursor.phase != Phase::kCaptureEarly;
    const bool is_donated = works_in_place(plan_, step) && has_begun && engine::can_be_overwritten(from.slots[slot]);
    slots_.back() = {slot, lift_visible(kGradient, from.slots[slot], false, is_donated ? kDonated : 0), is_donated};
    signature_.add(kSlot, slot);
  });
}

void Walk::visit_hook(const Task& task, Visit& visit) {
  const engine::HookEntry& entry = *visit.step.entry;
  const Hook& hook = *entry.hook;
  visit.is_opaque = entry.is_opaque();
  hooks::add_hook(signature_, entry, visit.is_opaque);
  if (is_naming_) signature_.name(entry.name);
  if (visit.is_opaque) return;

  has_user_code_ = true;
  signature_.add(kSlot, task.first_slot);
  for (const GradSpec& spec : task.node->specs()) add_spec(signature_, kHookedGradient, spec);
  if (entry.phase == Phase::kPostAccumulateHook) lift_leaf(*task.node->leaf(), visit.step.task);
  visit.first_lifted = static_cast<int32_t>(lifted_.size());
  collect(hook, is_naming_ ? std::string_view(entry.name) : std::string_view());
  visit.num_lifted = static_cast<int32_t>(lifted_.size()) - visit.first_lifted;
}

void Walk::visit_offset(uint32_t task, int64_t offset) {
  offsets_.push_back(offset);
  offset_tasks_.push_back(task);
  if (!lifts_offset_.empty() && lifts_offset_[task]) tracing::lift(lifted_, engine::number(offset), false);
}

void Walk::visit_edges(const Task& task) {
  for (const engine::Edge& edge : task.node->next_edges()) {
    if (edge.is_valid()) {
      add_spec(signature_, kEdge, engine::spec_of(edge));
      if (is_naming_) signature_.name(engine::name_behind(edge));
    } else {
      signature_.add(kNoEdge);
    }
  }
}

void Walk::lift_leaf(const Tensor& leaf, uint32_t task) {
  if (!leaves_.empty() && leaves_.back().task == task) return;
  // The graph adds to this `.grad` itself.
  if (!watchers_.empty() && watchers_.back() + 2 == visits_.size() && visits_[watchers_.back()].step.task == task) {
    watchers_.pop_back();
    watched_grads_.pop_back();
  }
  engine::TensorImpl& impl = *leaf.impl();
  leaves_.push_back({&impl, task, lift_visible(kLeaf, leaf, true)});
  const std::lock_guard lock(impl.grad_lock);
  lift_visible(kLeafGrad, impl.grad, true);
}

void Walk::watch_grad(engine::TensorImpl& owner, const GradSpec& spec) {
  const std::lock_guard lock(owner.grad_lock);
  if (!owner.grad.defined()) return;
  if (!can_be_added_to(owner.grad, spec, visits_.back().step.phase)) return make_opaque(visits_.size() - 1);
  may_share_grads_ |= !engine::is_sole_owner(owner.grad);
  watched_grads_.push_back(owner.grad);
  watchers_.push_back(visits_.size() - 1);
}

// A gradient reaches its `.grad` only after the dataflow has run. That is too late if the dataflow uses that `.grad`.
void Walk::isolate_shared_grads() {
  const auto is_borrowed = [](const Lifted& lifted) {
    return lifted.tensor.defined() && lifted.tensor.impl()->array.storage()->is_borrowed();
  };
  if (!watchers_.empty() && (may_share_grads_ || std::ranges::any_of(lifted_, is_borrowed))) {
    const std::vector<bool> is_shared = find_shared(lifted_, watched_grads_);
    for (size_t i = 0; i < watchers_.size(); ++i) {
      if (is_shared[i]) make_opaque(watchers_[i]);
    }
  }
  watched_grads_.clear();
  watchers_.clear();
  may_share_grads_ = false;
}

// After `set_data` a leaf can have two accumulators in one graph, and their stand-ins would not share a `.grad`.
void Walk::isolate_repeated_leaves() {
  std::ranges::sort(leaves_, {}, &Leaf::impl);
  if (std::ranges::adjacent_find(leaves_, {}, &Leaf::impl) == leaves_.end()) return;
  for (size_t i = 0; i < visits_.size(); ++i) {
    if (visits_[i].step.phase == Phase::kPostAccumulateHook) make_opaque(i);
  }
}

void Walk::make_opaque(size_t visit) {
  visits_[visit].is_opaque = true;
  signature_.add(kIsolated, static_cast<int64_t>(visit));
}

int32_t Walk::lift_visible(const Field& field, const Tensor& tensor, bool is_writable, int64_t notes) {
  add_tensor(signature_, field, tensor, notes | (tensor.requires_grad() ? kRequiresGrad : 0));
  return tracing::lift(lifted_, tensor, is_writable);
}

void Walk::lift(const engine::SavedTensor& saved, bool writable) {
  if (saved.packed() != nullptr) return lift(unpacked(saved), writable);
  const bool is_changed = saved.changes() != 0 || saved.is_poisoned();
  const int64_t notes = (saved.is_released() ? kReleased : 0) | (is_changed ? kChangedSinceSaved : 0);
  if (writable) {
    has_user_code_ = true;
    lift_visible(kSaved, saved.tensor(), true, notes);
  } else {
    add_tensor(signature_, kSaved, saved.tensor(), notes);
    tracing::lift(lifted_, saved.tensor(), false);
  }
}

// The first node that needs a source of packed tensors becomes a call, and unpacks. That makes the source's other
// tensors available by the time their segment begins.
engine::SavedTensor Walk::unpacked(const engine::SavedTensor& saved) {
  if (std::optional<engine::SavedTensor> at_hand = saved.peek()) return std::move(*at_hand);
  Visit& visit = visits_.back();
  visit.is_opaque |= unpackers_.try_emplace(saved.packed()->source(), visit.step.task).first->second == visit.step.task;
  has_outlines_ = true;
  return saved.outline();
}

void Walk::input(const Tensor& tensor) {
  lift_visible(kHookInput, tensor, true);
  name_entry();
}

}  // namespace astern::tracing
