#pragma once

#include <cstdint>
#include <limits>
#include <unordered_map>
#include <vector>

#include "engine/stepper.h"
#include "hooks/key.h"
#include "tracing/lifted.h"

namespace astern::tracing {

/// Looks ahead over some steps of a pass, without running them, and gathers all that a replay of them can depend on:
/// their signature, and the tensors that they read. This is the whole cost of finding a program on a hit.
class Walk final : engine::NodeKey, hooks::SignedHookKey {
 public:
  struct Visit {
    engine::Step step;
    int32_t first_lifted = 0, num_lifted = 0;  // The tensors that the step's node or hook lifted.
    bool is_opaque = false;                    // Whether the step must run on real tensors.
  };
  /// A slot that the steps use, and the position among the lifted tensors of the gradient that they find in it. The
  /// position is negative if the slot is empty.
  struct Slot {
    int32_t number, lifted;
    bool is_donated = false;  // Whether that gradient is to be changed in place, which nothing else would see.
  };
  /// A leaf that a traced post-accumulate-grad hook is given. Its `.grad` is lifted right after it.
  struct Leaf {
    engine::TensorImpl* impl;
    uint32_t task;
    int32_t lifted;
  };

  static constexpr size_t kToTheEnd = std::numeric_limits<size_t>::max();

  /// Every signature ends with `settings`. `plan` and `settings` must outlive the walk.
  Walk(const engine::Plan& plan, const cache::Signature& settings);
  Walk(const Walk&) = delete;
  Walk& operator=(const Walk&) = delete;
  ~Walk();

  /// Forgets the earlier steps, and takes up to `most_steps` from `from`'s cursor.
  void take(const engine::Progress& from, size_t most_steps);

  /// From now on the signature has the names of parameters and hooks, which only a miss has use for.
  void start_naming() { is_naming_ = true; }

  /// The offsets of the nodes, which are no part of the signature, in the order of their tasks.
  IntArrayRef offsets() const { return offsets_; }
  uint32_t task_of_offset(size_t position) const { return offset_tasks_[position]; }
  /// From now on lifts the offsets at these positions, each after its node's other tensors. The walk must have been
  /// taken from `start` to the end, and is so again afterwards.
  void lift_offsets(ArrayRef<size_t> positions, const engine::Progress& start);

  const engine::Plan& plan() const { return plan_; }
  const cache::Signature& key() const { return signature_; }
  ArrayRef<Visit> visits() const { return visits_; }
  ArrayRef<Slot> slots() const { return slots_; }
  ArrayRef<Leaf> leaves() const { return leaves_; }
  LiftedList& lifted() { return lifted_; }
  const LiftedList& lifted() const { return lifted_; }
  const engine::StepCursor& end() const { return end_; }
  bool has_user_code() const { return has_user_code_; }
  /// Whether a lifted tensor is only the outline of one that is still to be unpacked.
  bool has_outlines() const { return has_outlines_; }

 private:
  struct Spare;

  void swap_with_spare();
  void visit(const engine::Progress& from, Visit& visit);
  void visit_slots(const engine::Progress& from, const engine::Step& step);
  void visit_hook(const engine::Task& task, Visit& visit);
  void visit_offset(uint32_t task, int64_t offset);
  void visit_edges(const engine::Task& task);
  void lift_leaf(const Tensor& leaf, uint32_t task);
  void watch_grad(engine::TensorImpl& owner, const engine::GradSpec& spec);
  void isolate_shared_grads();
  void isolate_repeated_leaves();
  void make_opaque(size_t visit);
  engine::SavedTensor unpacked(const engine::SavedTensor& saved);
  int32_t lift_visible(const cache::Field& field, const Tensor& tensor, bool is_writable, int64_t notes = 0);

  cache::Signature& signature() override { return signature_; }
  void lift(const engine::SavedTensor& saved, bool writable) override;
  void input(const Tensor& tensor) override;

  const engine::Plan& plan_;
  const cache::Signature& settings_;
  std::vector<Visit> visits_;
  std::vector<Slot> slots_;
  std::vector<uint8_t> is_slot_used_;
  std::vector<Leaf> leaves_;
  LiftedList lifted_;
  std::vector<int64_t> offsets_;
  std::vector<uint32_t> offset_tasks_;
  std::vector<bool> lifts_offset_;  // For each task. It is empty if none does.
  engine::StepCursor end_;
  bool has_user_code_ = false;
  bool has_outlines_ = false;
  bool is_naming_ = false;
  // For each source of packed tensors, the first task to need it.
  std::unordered_map<const void*, uint32_t> unpackers_;

  // The `.grad`s that are added to after the dataflow has run, and the visits that do so.
  variable_list watched_grads_;
  std::vector<size_t> watchers_;
  bool may_share_grads_ = false;
};

}  // namespace astern::tracing
