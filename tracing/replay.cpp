#include "tracing/replay.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>

#include "compiler/dataflow.h"
#include "core/check.h"
#include "dispatch/prim.h"
#include "engine/accumulate_grad.h"
#include "engine/creation.h"
#include "engine/tensor_impl.h"
#include "hooks/inlining.h"
#include "hooks/lifting.h"
#include "tracing/stand_ins.h"

namespace astern::tracing {
namespace {

using engine::array_of;
using engine::impl_of;
using engine::Phase;
using engine::Step;

// Gives a node, in place of each tensor that it lifted, the stand-in.
class SavedStandIns final : public engine::NodeKey {
 public:
  SavedStandIns(const StandIns& stand_ins, int32_t first) : stand_ins_(stand_ins), first_(first) {}

  cache::Signature& signature() override { return ignored_; }
  void lift(const engine::SavedTensor& saved, bool /*writable*/) override {
    const engine::SavedTensor plain = saved.packed() != nullptr ? saved.peek().value_or(saved.outline()) : saved;
    list.push_back(plain.with_stand_in(stand_ins_[first_ + list.size()]));
  }

  std::vector<engine::SavedTensor> list;

 private:
  const StandIns& stand_ins_;
  int32_t first_;
  cache::Signature ignored_;
};

class Replay final : engine::Stepper {
 public:
  Replay(const Walk& walk, engine::Progress& progress, PromiseWatch* watch)
      : Stepper(walk.plan(), progress, /*keeps_graph=*/true),
        walk_(walk),
        progress_(progress),
        watch_(watch),
        stand_ins_(recorder_, walk.lifted()) {
    for (const Walk::Leaf& leaf : walk.leaves()) {
      impl_of(stand_ins_[leaf.lifted]).grad = stand_ins_[leaf.lifted + 1];
      impl_of(stand_ins_[leaf.lifted]).knows_grad = true;
      leaves_.emplace(leaf.task, leaf.lifted);
    }
    for (const auto& [slot, lifted, is_donated] : walk.slots()) {
      progress.slots[slot] = lifted < 0 ? Tensor() : is_donated ? borrow(lifted) : stand_ins_[lifted];
    }
  }

  ~Replay() override {
    for (const auto& [slot, lifted, is_donated] : walk_.slots()) {
      progress_.slots[slot] = lifted >= 0 ? walk_.lifted()[lifted].tensor : Tensor();
    }
    // A hook can make a stand-in its own `.grad`.
    for (const Walk::Leaf& leaf : walk_.leaves()) impl_of(stand_ins_[leaf.lifted]).grad.reset();
  }

  Replayed run() {
    while (current_ < walk_.visits().size() && try_step()) ++current_;
    if (refusals_.empty()) finish_recording();
    return {std::move(recording_), std::move(refusals_)};
  }

 private:
  const Walk::Visit& visit() const { return walk_.visits()[current_]; }

  // A stand-in has other holders, so the steps would not change it in place. They get a copy instead. If that is still
  // in a slot at the end, it is written back, and the passes remove both copies.
  Tensor borrow(int32_t lifted) {
    const Array& donated = array_of(stand_ins_[lifted]);
    Array copy = engine::copy_as(donated, donated.dtype(), donated.layout());
    loans_.emplace(copy.storage(), lifted);
    return engine::wrap(std::move(copy));
  }

  void give_back_if_borrowed(Tensor& grad) {
    const auto loan = loans_.find(array_of(grad).storage());
    if (loan == loans_.end() || !engine::can_be_reused(grad)) return;
    const Array& donated = array_of(stand_ins_[loan->second]);
    if (array_of(grad).layout() != donated.layout()) return;
    prim::map_into(donated, Op::kCopy, donated.dtype(), {&array_of(grad)});
    grad = Tensor(engine::make_impl(donated, impl_of(grad).version));
  }

  // Goes on past a refusal, so that one replay finds them all. Returns false if the step threw for another reason.
  bool try_step() {
    const Step& step = visit().step;
    std::exception_ptr failure;
    if (visit().is_opaque) {
      recorder_.note_refusal("");
    } else {
      const bool is_watched = watch_ != nullptr && hooks::user_type_of(plan(), step) != nullptr;
      if (is_watched) watch_->begin_step(current_, reachable_from(step));
      try {
        execute(step);
      } catch (...) {
        failure = std::current_exception();
      }
      if (is_watched) recording_.fingerprints.push_back(watch_->end_step(reachable_from(step)));
      if (step.phase == Phase::kPostAccumulateHook) check_are_fake(impl_of(parameter(step)).grad);
    }
    if (std::optional<std::string> action = recorder_.take_refusal()) {
      refusals_.push_back({current_, std::move(*action)});
      predict(plan(), step, progress_);
      return true;
    }
    recording_.failure = failure;
    return !failure;
  }

  // The handles through which the step's code gets its tensors, and gives its results.
  std::vector<const Tensor*> reachable_from(const Step& step) const {
    std::vector<const Tensor*> tensors;
    for_each_slot(plan(), step, [&](int32_t slot) { tensors.push_back(&progress_.slots[slot]); });
    for (int32_t i = 0; i < visit().num_lifted; ++i) tensors.push_back(&stand_ins_[visit().first_lifted + i]);
    if (step.phase == Phase::kPostAccumulateHook) {
      const Tensor& leaf = stand_ins_[leaves_.at(step.task)];
      tensors.insert(tensors.end(), {&leaf, &leaf.impl()->grad});
    }
    return tensors;
  }

  void finish_recording() {
    std::vector<Effect>& effects = recording_.effects;
    for (const Walk::Slot& slot : walk_.slots()) {
      Tensor& grad = progress_.slots[slot.number];
      // A step that threw may have left anything in the slots.
      if (!grad.defined() || !recorder_.owns(*array_of(grad).storage())) continue;
      give_back_if_borrowed(grad);
      effects.push_back(effect(Effect::Kind::kFillSlot, slot.number, grad));
    }
    for (const Walk::Visit& visit : walk_.visits()) add_new_grad(visit.step);
    effects.insert(effects.end(), deliveries_.begin(), deliveries_.end());

    const std::shared_ptr<const compiler::Dataflow> dataflow = stand_ins_.finish(recording_.boundary);
    recording_.may_fault = walk_.has_user_code() && compiler::can_fault(*dataflow);
    if (compiler::has_effect(*dataflow)) {
      recording_.subprogram =
          std::make_shared<dispatch::Subprogram>(*dataflow, dispatch::Subprogram::Origin::kBackward);
      recording_.dataflow = recording_.subprogram->dataflow();
    }
    recording_.steps_done = current_;

    std::vector<bool> is_used_later(recording_.boundary.results.size());
    for (Effect& effect : std::views::reverse(effects)) {
      if (effect.result < 0) continue;
      effect.is_last_use = !is_used_later[effect.result];
      is_used_later[effect.result] = true;
    }
  }

  // Leaves are taken in the order of the steps, since the order of their addresses changes from pass to pass.
  void add_new_grad(const Step& step) {
    const auto leaf = leaves_.extract(step.task);
    if (leaf.empty()) return;
    const Tensor& grad = impl_of(stand_ins_[leaf.mapped()]).grad;
    if (grad.impl() == stand_ins_[leaf.mapped() + 1].impl()) return;
    stand_ins_.keep(leaf.mapped());
    recording_.effects.push_back(effect(Effect::Kind::kSetGrad, leaf.mapped(), grad));
  }

  Effect effect(Effect::Kind kind, int32_t target, const Tensor& fake) {
    return {kind, target, fake.defined() ? stand_ins_.escape(fake) : -1};
  }

  // Whether a gradient is stolen, copied or added is decided when the program runs. Here it is only made ready to be
  // stolen, which also puts it out of reach of later in-place ops.
  void deliver(Effect::Kind kind, const Layout& layout, Tensor grad) {
    if (!stand_ins_.is_constant(grad)) grad = engine::as_leaf_grad(layout, std::move(grad));
    deliveries_.push_back(effect(kind, static_cast<int32_t>(current_), grad));
  }

  void check_are_fake(TensorList tensors) {
    for (const Tensor& tensor : tensors) {
      if (tensor.defined() && !recorder_.owns(*array_of(tensor).storage())) {
        recorder_.note_refusal("hands on a tensor that is not one of its inputs");
      }
    }
  }

  void call_hook(const Step& step, HookArgs& args) override {
    variable_list inputs;
    for (int32_t i = 0; i < visit().num_lifted; ++i) inputs.push_back(stand_ins_[visit().first_lifted + i]);
    hooks::inline_hook(plan(), step, inputs, args);
    check_are_fake(args.grads);
  }

  void apply(const Step& step, engine::Invocation& call) override {
    SavedStandIns saved(stand_ins_, visit().first_lifted);
    node(step).collect(saved);
    call.stand_ins = &saved.list;
    if (std::ssize(saved.list) < visit().num_lifted)
      call.offset = &stand_ins_[visit().first_lifted + saved.list.size()];
    node(step).apply(call);
    check_are_fake({call.results.data(), call.results.size()});
  }

  void accumulate(const Step& step, Tensor grad) override {
    if (leaves_.contains(step.task)) return engine::accumulate_grad(parameter(step), std::move(grad));
    deliver(Effect::Kind::kAccumulate, array_of(*node(step).leaf()).layout(), std::move(grad));
  }

  void retain(const Step& /*step*/, const Tensor& grad) override {
    deliver(Effect::Kind::kRetain, Layout::contiguous(grad.sizes()), grad);
  }

  void finish_node(const Step& /*step*/) override {}

  Tensor parameter(const Step& step) override { return stand_ins_[leaves_.at(step.task)]; }

  const Walk& walk_;
  engine::Progress& progress_;
  PromiseWatch* watch_;  // Null if none of the user's code is traced.
  dispatch::Recorder recorder_;
  StandIns stand_ins_;
  std::unordered_map<uint32_t, int32_t> leaves_;  // For each task, the position of its lifted leaf.
  std::map<std::weak_ptr<Storage>, int32_t, std::owner_less<>> loans_;  // For each copy, the gradient that was donated.
  size_t current_ = 0;
  std::vector<Effect> deliveries_;
  Recording recording_;
  std::vector<Refusal> refusals_;
};

Tensor without_data(const engine::GradSpec& spec) {
  const Layout layout = Layout::contiguous(spec.sizes);
  dispatch::Recorder* recorder = dispatch::Recorder::active();
  if (recorder == nullptr) return spec.outline();
  return engine::wrap({recorder->input(spec.dtype, layout.numel(), spec.device), spec.dtype, layout});
}

}  // namespace

Replayed replay(const Walk& walk, engine::Progress& progress) {
  const auto is_promised = [&](const Walk::Visit& visit) {
    return !visit.is_opaque && hooks::user_type_of(walk.plan(), visit.step) != nullptr;
  };
  if (std::ranges::none_of(walk.visits(), is_promised)) return Replay(walk, progress, nullptr).run();
  PromiseWatch watch;
  Replayed replayed = Replay(walk, progress, &watch).run();
  std::shared_ptr<KeptBySteps> kept = watch.find_kept_fakes();
  if (!kept) return replayed;
  if (replayed.refusals.empty() && !replayed.recording.failure && !kept->visits.empty()) {
    replayed.recording.kept = std::move(kept);
    return replayed;
  }
  kept->fakes.make_real();
  for (const size_t visit : kept->visits) {
    std::erase_if(replayed.refusals, [&](const Refusal& other) { return other.visit == visit; });
    replayed.refusals.push_back({visit, kKeepsFake, /*breaks_promise=*/true});
  }
  return replayed;
}

void predict(const engine::Plan& plan, const Step& step, engine::Progress& progress) {
  if (step.phase != Phase::kApply) return;
  const engine::Task& task = plan.tasks()[step.task];
  if (task.node->leaf() != nullptr && !step.has_post_hooks) progress.slots[task.first_slot].reset();
  const engine::edge_list& edges = task.node->next_edges();
  for (size_t i = 0; i < edges.size(); ++i) {
    progress.slots[plan.first_result_slot() + i] =
        edges[i].is_valid() ? without_data(engine::spec_of(edges[i])) : Tensor();
  }
}

}  // namespace astern::tracing
