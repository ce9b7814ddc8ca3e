#include "tracing/function/inner_pass.h"

#include <algorithm>

#include "core/check.h"
#include "hooks/inlining.h"
#include "hooks/lifting.h"
#include "tracing/function/declared.h"
#include "tracing/function/tracer.h"
#include "tracing/report.h"

namespace astern::tracing {
namespace {

using dispatch::refuse_if_recording;
using engine::node_of;
using engine::Step;
using StandIn = FunctionTracer::StandIn;

class InnerPass final : engine::Stepper {
 public:
  InnerPass(FunctionTracer& tracer, engine::Pass& pass)
      : Stepper(pass.plan, pass.progress, pass.keeps_graph), tracer_(tracer), pass_(pass) {}

  ~InnerPass() override {
    for (const auto& [task, leaf] : leaves_) leaf->fake.impl()->hooks.reset();
  }

  void run() {
    const dispatch::Recorder::Section section(/*is_recomputed=*/false);
    for (uint32_t task = 0; task < plan().tasks().size(); ++task) lend_hooks(task);
    pass_.plan.find_buckets();
    for (Step step; plan().next(pass_.progress.cursor, step);) {
      if (const auto leaf = leaves_.find(step.task); leaf != leaves_.end()) note_reached(*leaf->second);
      execute(step);
    }
    for (const auto& [task, leaf] : leaves_) check_has_hooks(*leaf, tracer_.hooks(*leaf->hook_list).size());
  }

 private:
  // A leaf's own hooks would stay on it, and so pile up from call to call.
  static void check_has_hooks(const StandIn& input, size_t count) {
    const engine::LazyHookTable& table = input.outside ? input.outside->hooks() : input.fake.impl()->hooks;
    if (table.entries().size() != count) refuse_if_recording("puts a hook on a tensor from outside, and runs backward");
  }

  // For the length of the pass, a stand-in has its leaf's hooks.
  void lend_hooks(uint32_t task) {
    StandIn* input = tracer_.input_behind(*plan().tasks()[task].node);
    if (input == nullptr) return;
    check_has_hooks(*input, 0);
    const std::vector<Survey::SeenHook>& hooks = tracer_.hooks(tracer_.list_hooks(*input));
    if (input->outside) {
      if (!hooks.empty()) refuse_if_recording("differentiates with respect to an input that is no leaf, and has hooks");
      return;
    }
    leaves_.emplace(task, input);
    for (int32_t i = 0; i < std::ssize(hooks); ++i) {
      positions_.emplace(input->fake.impl()->hooks.get()->add(*hooks[i].entry).get(), i);
    }
  }

  void note_reached(const StandIn& leaf) {
    ScriptWriter& writer = tracer_.writer();
    std::vector<Stage::Leaf>& reached = writer.stage().leaves;
    if (writer.is_first_stage() || (!reached.empty() && reached.back().slot == leaf.slot)) return;
    reached.push_back({writer.use(leaf.slot), *leaf.hook_list, leaf.requires_grad});
  }

  void apply(const Step& step, engine::Invocation& call) override {
    if (!tracer_.writer().is_first_stage()) {
      for (const engine::SavedTensor& saved : saved_by(node(step))) {
        if (!saved.tensor().defined()) continue;
        tracer_.writer().watch(*engine::impl_of(saved.tensor()).version, node(step).sequence_nr());
      }
    }
    Stepper::apply(step, call);
  }

  void call_hook(const Step& step, HookArgs& args) override {
    const auto lent = positions_.find(step.entry.get());
    if (lent == positions_.end()) return trace_hook(*step.entry->hook, state_of(*step.entry->hook), args);

    const StandIn& leaf = *leaves_.at(step.task);
    const Survey::SeenHook hook = tracer_.hooks(*leaf.hook_list)[lent->second];
    if (hook.is_opaque)
      return add_call({hooks::lift(plan(), step), leaf.slot, *leaf.hook_list, lent->second, args.kind, 0}, args);

    variable_list state;
    for (int32_t i = 0; i < hook.num_inputs; ++i) state.push_back(tracer_.stand_in_at(hook.first_input + i));
    try {
      trace_hook(*hook.entry->hook, state, args);
    } catch (const Untraceable& refusal) {
      tracer_.writer().recorder().note_refusal(refusal.what());
    }
    if (const std::optional<std::string> action = tracer_.writer().recorder().take_refusal()) {
      demote(step, *action);
    } else {
      hooks::report_inlined(plan(), step);
    }
  }

  // The pass goes on, so that one attempt finds them all.
  void demote(const Step& step, const std::string& action) {
    hooks::note_failure_to_trace(step);
    tracer_.ask_for_another_attempt();
    if (action == kHasOpaqueHook || std::exchange(has_warned_, true)) return;
    hooks::warn_of_lifting(plan(), step, action);
  }

  void add_call(HookCall call, HookArgs& args) {
    if (pass_.creates_graph) refuse_if_recording("runs backward with create_graph through an ordinary hook");
    ScriptWriter& writer = tracer_.writer();
    const variable_list& given = args.kind == HookKind::kPost ? args.grad_outputs : args.grads;
    writer.use(call.leaf);
    if (args.bucket != nullptr) call.bucket = *args.bucket;
    call.grad = given.empty() ? kNoSlot : writer.escape(given[0]);
    tracer_.cut(std::move(call));
    if (args.grads.empty() || !args.grads[0].defined()) return;

    const Array& grad = engine::array_of(args.grads[0]);
    const Slot result = writer.admit_new(grad.dtype(), grad.layout().densified(), grad.device());
    writer.script().stages.end()[-2].call->result = result;
    args.grads[0] = writer[result];
  }

  FunctionTracer& tracer_;
  engine::Pass& pass_;
  std::unordered_map<uint32_t, StandIn*> leaves_;                    // By task.
  std::unordered_map<const engine::HookEntry*, int32_t> positions_;  // Of the hooks that are lent, in their lists.
  bool has_warned_ = false;
};

}  // namespace

void check_stays_inside(FunctionTracer& tracer, ArrayRef<engine::Edge> roots, ArrayRef<engine::Edge> inputs) {
  if (std::ranges::none_of(tracer.stand_ins(), [](const StandIn& input) { return input.outside != nullptr; })) return;
  const engine::Plan whole(roots.vec(), {});
  for (const engine::Task& task : whole.tasks()) {
    const StandIn* reached = tracer.input_behind(*task.node);
    if (reached == nullptr || !reached->outside) continue;
    // That history may lead to any other input.
    const auto is_beyond = [&](const engine::Edge& input) {
      return input.is_valid() && node_of(input) != task.node && tracer.input_behind(*node_of(input)) != nullptr;
    };
    if (inputs.empty() || std::ranges::any_of(inputs, is_beyond)) {
      refuse_if_recording("runs backward into a graph that was made outside it; detach that input, or make it inside");
    }
  }
}

void run_inner_pass(FunctionTracer& tracer, engine::Pass& pass) { InnerPass(tracer, pass).run(); }

}  // namespace astern::tracing
