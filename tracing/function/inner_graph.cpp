#include "tracing/function/inner_graph.h"

#include "astern/engine/modes.h"
#include "core/check.h"
#include "dispatch/prim.h"
#include "engine/fake_tracker.h"
#include "engine/stepper.h"
#include "tracing/function/declared.h"
#include "tracing/stand_ins.h"

namespace astern::tracing {
namespace {

using engine::Step;
using Apply = FunctionRef<void(size_t member, engine::Invocation& call)>;

class InnerStepper final : public engine::Stepper {
 public:
  InnerStepper(const InnerGraph& graph, const engine::Plan& plan, engine::Progress& progress, TensorList states,
               Apply apply)
      : Stepper(plan, progress, /*keeps_graph=*/true),
        retained(graph.roots.size()),
        graph_(graph),
        states_(states),
        apply_(apply) {}

  variable_list retained;

 private:
  void apply(const Step& step, engine::Invocation& call) override {
    const size_t member = graph_.positions.at(&node(step));
    if (graph_.members[member].failure) std::rethrow_exception(graph_.members[member].failure);
    apply_(member, call);
  }

  void call_hook(const Step& step, HookArgs& args) override {
    const auto [first, count] = graph_.states.at(step.entry.get());
    trace_hook(*step.entry->hook, states_.slice(first, count), args);
  }

  // A later hook may change the gradient in place.
  void retain(const Step& step, const Tensor& grad) override {
    const auto root = graph_.retained.find(step.entry.get());
    if (root != graph_.retained.end()) retained[root->second] = grad.clone();
  }

  void finish_node(const Step& /*step*/) override {}

  const InnerGraph& graph_;
  TensorList states_;
  Apply apply_;
};

class BoundHook final : public Hook {
 public:
  BoundHook(std::shared_ptr<const InnerGraph> graph, Hook& original, TensorList state)
      : graph_(std::move(graph)), original_(original), state_(state.vec()) {}

  void call(HookArgs& args) override { trace_hook(original_, state_, args); }

  void collect(HookKey& key) const override {
    key.add({graph_->number, reinterpret_cast<intptr_t>(&original_)});
    for (const Tensor& tensor : state_) key.input(tensor);
  }

  void trace(Tracer& tracer, HookArgs& args) override {
    variable_list stand_ins;
    for (size_t i = 0; i < state_.size(); ++i) stand_ins.push_back(tracer.input(i));
    trace_hook(original_, stand_ins, args);
  }

 private:
  std::shared_ptr<const InnerGraph> graph_;  // It owns the original.
  Hook& original_;
  variable_list state_;
};

// The buffer in which the tensor lay when it was kept. Hooks on saved tensors may have given it other strides since.
Array as_buffer(const Array& array, const Layout& layout, const compiler::Node& saved) {
  const Dtype dtype = saved.dtype;
  if (array.sizes() != layout.sizes || array.dtype() != dtype || array.device() != saved.device) {
    fail("{}: it saved a tensor that was {}, and is now {}", kCompiledNodeName,
         to_text(dtype, layout.sizes, saved.device), to_text(array.dtype(), array.sizes(), array.device()));
  }
  if (array.strides() == layout.strides) {
    const Array all = array.view({{layout.span()}, {1}, array.layout().offset});
    return prim::map(Op::kCopy, dtype, {&all});
  }
  Array buffer = prim::empty(dtype, layout, saved.device);
  prim::map_into(buffer, Op::kCopy, dtype, {&array});
  return buffer;
}

}  // namespace

variable_list run_inner_graph(const InnerGraph& graph, const InnerCall& call, Apply apply) {
  engine::edge_list roots;
  variable_list grads;
  for (size_t i = 0; i < graph.roots.size(); ++i) {
    if (!call.grads[i].defined()) continue;
    roots.push_back(graph.roots[i]);
    grads.push_back(call.grads[i]);
  }
  engine::Goal goal{graph.sinks, /*captures=*/true};
  for (size_t i = 0; i < graph.sinks.size(); ++i) {
    if (!call.wanted[i]) goal.inputs[i] = {};
  }
  goal.inputs.insert(goal.inputs.end(), graph.dead_ends.begin(), graph.dead_ends.end());
  goal.inputs.emplace_back();  // A goal without any would mean every leaf.

  const engine::Plan plan(std::move(roots), goal);
  engine::Progress progress{{}, variable_list(plan.num_slots())};
  for (size_t i = 0; i < grads.size(); ++i) {
    if (const int32_t slot = plan.root_targets()[i]; slot >= 0) engine::add_to_slot(progress.slots[slot], grads[i]);
  }
  InnerStepper stepper(graph, plan, progress, call.states, apply);
  stepper.finish();

  variable_list results = std::move(progress.slots);
  results.resize(graph.sinks.size());
  results.insert(results.end(), stepper.retained.begin(), stepper.retained.end());
  return results;
}

std::shared_ptr<Hook> bind_hook(std::shared_ptr<const InnerGraph> graph, const engine::HookEntry& entry,
                                TensorList states) {
  const auto [first, count] = graph->states.at(&entry);
  return std::make_shared<BoundHook>(std::move(graph), *entry.hook, states.slice(first, count));
}

void fail_on_hidden_gradient(const InnerGraph& graph, uint32_t root, std::string_view what) {
  fail(
      "{}: cannot {} the result of shape {}, because the compiled function also uses it, and that part of its "
      "gradient stays inside. Do so inside the function, or compile its two halves apart",
      kCompiledNodeName, what, engine::spec_of(graph.roots[root]).sizes);
}

dispatch::Splice splice_of(const InnerGraph& graph, ArrayRef<Array> kept) {
  dispatch::Splice splice(*dispatch::Recorder::active(), *graph.forward);
  for (size_t i = 0; i < kept.size(); ++i) {
    const auto& [value, layout] = graph.kept[i];
    splice.provide(value, as_buffer(kept[i], layout, graph.forward->nodes[value]).storage());
  }
  return splice;
}

variable_list trace_inner_graph(const InnerGraph& graph, const InnerCall& call) {
  std::vector<Array> kept;
  for (const Tensor& tensor : call.kept) kept.push_back(engine::array_of(tensor));
  dispatch::Splice splice = splice_of(graph, kept);

  const auto restore = [&](const InnerGraph::Saved& saved) {
    const auto& [value, layout] = saved.place;
    if (value == compiler::kNoValue) return saved.number;
    const std::shared_ptr<Storage> storage = splice.fake_of(value);
    dispatch::Recorder::active()->forbid_writes(*storage);
    Tensor fake = engine::wrap({storage, graph.forward->nodes[value].dtype, layout});
    engine::impl_of(fake).is_number = saved.is_number;
    return fake;
  };
  return run_inner_graph(graph, call, [&](size_t index, engine::Invocation& invocation) {
    const InnerGraph::Member& member = graph.members[index];
    std::vector<engine::SavedTensor> stand_ins;
    for (const InnerGraph::Saved& saved : member.saved) stand_ins.push_back(engine::SavedTensor::as_is(restore(saved)));
    invocation.stand_ins = &stand_ins;
    member.node->apply(invocation);
    // A gradient is the engine's to change in place.
    for (Tensor& result : invocation.results) {
      const auto is_its_storage = [&](const engine::SavedTensor& saved) {
        return saved.tensor().defined() &&
               engine::array_of(saved.tensor()).storage() == engine::array_of(result).storage();
      };
      if (result.defined() && std::ranges::any_of(stand_ins, is_its_storage)) result = result.clone();
    }
  });
}

Recording record_inner_graph(const InnerGraph& graph, const LiftedList& lifted, std::vector<bool> wanted) {
  const NoGradGuard no_grad;
  dispatch::Recorder recorder;
  engine::FakeTracker::note_recorder(recorder);
  StandIns stand_ins(recorder, lifted);
  variable_list fakes;
  for (size_t i = 0; i < lifted.size(); ++i) fakes.push_back(stand_ins[i]);
  const TensorList all = fakes;
  const size_t roots = graph.roots.size(), kept = graph.kept.size();
  const variable_list results = trace_inner_graph(
      graph, {all.slice(0, roots), std::move(wanted), all.slice(roots, kept), all.slice(roots + kept)});

  Recording recording;
  for (int32_t i = 0; i < std::ssize(results); ++i) {
    if (!results[i].defined()) continue;
    if (!recorder.owns(*engine::array_of(results[i]).storage())) {
      recorder.note_refusal("hands on a tensor that is not one of its inputs");
    } else {
      recording.effects.push_back({Effect::Kind::kFillSlot, i, stand_ins.escape(results[i])});
    }
  }
  if (const std::optional<std::string> refusal = recorder.take_refusal()) throw Untraceable(*refusal);
  recording.dataflow = stand_ins.finish(recording.boundary);
  if (!compiler::has_effect(*recording.dataflow)) recording.dataflow.reset();
  return recording;
}

}  // namespace astern::tracing
