#include "tracing/function/compiled_node.h"

#include <algorithm>
#include <mutex>
#include <ranges>

#include "cache/key_lock.h"
#include "core/check.h"
#include "engine/accumulate_grad.h"
#include "engine/history.h"
#include "engine/thread_state.h"
#include "tracing/function/inner_graph.h"
#include "tracing/function/replicas.h"
#include "tracing/report.h"
#include "tracing/settings.h"
#include "tracing/tensor_fields.h"
#include "tracing/verify.h"

namespace astern::tracing {
namespace {

using engine::impl_of;
using engine::SavedTensor;

constexpr size_t kMostVariants = 32;

constexpr cache::Field kFunction{"trace of a compiled function"};
constexpr cache::Field kGradient{"incoming gradient", describe_tensor};
constexpr cache::Field kKept{"saved tensor", describe_tensor};
constexpr cache::Field kState{"hook's tensor", describe_tensor};
constexpr cache::Field kWanted{"which inputs want a gradient"};

class CompiledNode final : public engine::NodeImpl {
 public:
  CompiledNode(std::shared_ptr<const InnerGraph> graph, std::shared_ptr<const CompileOptions> options,
               variable_list states)
      : graph_(std::move(graph)), options_(std::move(options)), states_(std::move(states)) {
    set_routes(graph_->routes);
    start_checking_passes();
  }

  // Replicas may keep the table, for the sake of the results that they lead to. Another's hook may own a replica.
  ~CompiledNode() override {
    for (const engine::HookTable::Entry& entry : hooks().entries()) {
      const bool is_needed =
          entry->phase <= engine::Phase::kRetainGrad &&
          (!graph_->users[entry->output].empty() || engine::node_of(graph_->roots[entry->output])->num_inputs() > 1);
      if (!is_needed) hooks().peek()->remove(entry->phase, entry->output, entry->position);
    }
  }

  void add_root(const Tensor& tensor) {
    add_result(tensor);
    if (!graph_->retained.empty()) roots_.push_back(tensor.impl());
  }

  // One of the graph's `origins`. A write to it would change values that eager would have saved.
  void watch(const Tensor& tensor) {
    const engine::TensorImpl& impl = impl_of(tensor);
    watched_.push_back({impl.array.storage(), impl.array.storage()->writes(), impl.version, *impl.version});
  }

  void apply(const engine::Invocation& call) override {
    if (hand_on(*graph_, call)) return;
    variable_list kept(num_saved()), states = states_;
    for (size_t i = 0; i < kept.size(); ++i) kept[i] = unpack(&call, i, /*with_history=*/false);
    kept.resize(graph_->kept.size());
    if (std::ranges::none_of(call.grads, &Tensor::defined)) return;
    for (size_t i = 0; call.stand_ins != nullptr && i < states.size(); ++i) {
      states[i] = call.stand_ins->at(num_saved() + i).tensor();
    }
    InnerCall inner{call.grads, {}, kept, states};
    for (size_t i = 0; i < graph_->sinks.size(); ++i) inner.wanted.push_back(call.wants(i));

    variable_list results = call.stand_ins != nullptr      ? trace_inner_graph(*graph_, inner)
                            : engine::is_recording_graph() ? run_replicas(inner)
                                                           : run_program(inner);
    std::move(results.begin(), results.begin() + std::ssize(graph_->sinks), call.results.begin());
    const variable_list retainers = this->retainers();
    for (size_t i = 0; i < retainers.size(); ++i) {
      Tensor& grad = results[graph_->sinks.size() + i];
      if (retainers[i].defined() && grad.defined())
        engine::accumulate_retained_grad(impl_of(retainers[i]), std::move(grad));
    }
  }

  bool collect(engine::NodeKey& key) const override {
    if (!graph_->retained.empty()) return false;  // A backward program could not deliver those.
    key.signature().add(kFunction, graph_->number);
    lift_saved(key, /*writable=*/false);
    for (const Tensor& state : states_) key.lift(SavedTensor::as_is(state), /*writable=*/true);
    if (graph_->has_user_code) key.lift(SavedTensor(), /*writable=*/true);  // So that its gradients are writable too.
    return true;
  }

  void check_pass(const engine::PassPreview& pass) override {
    if (std::ranges::any_of(std::views::iota(size_t{0}, edges_.size()), pass.wants)) check_unwritten();
    const auto is_used_by = [&](uint32_t root, ArrayRef<uint32_t> others) {
      return std::ranges::find_first_of(others, graph_->users[root]) != others.end();
    };
    for (const auto& [node, root] : pass.inputs) {
      if (node.get() != this) continue;
      if (is_used_by(root, pass.reached) || (std::ranges::count(pass.reached, root) != 0 && is_retained_inside(root)))
        fail_on_hidden_gradient(*graph_, root, "differentiate with respect to");
    }
    for (const engine::HookTable::Entry& entry : hooks().entries()) {
      if (entry->phase <= engine::Phase::kRetainGrad && is_used_by(entry->output, pass.served))
        fail_on_hidden_gradient(*graph_, entry->output, wish_of(*entry));
    }
  }

  const char* label() const override { return kCompiledNodeName; }

 private:
  struct Watched {
    std::weak_ptr<Storage> storage;
    int64_t writes;
    std::shared_ptr<engine::Version> counter;
    int64_t version;
  };

  // A write that has changed the version too is found when the node runs, as for any saved tensor.
  void check_unwritten() const {
    for (const auto& [weak, writes, counter, version] : watched_) {
      const std::shared_ptr<Storage> storage = weak.lock();
      if (!storage || storage->writes() == writes || *counter != version) continue;
      fail(
          "{}: an input of the frozen function, from which backward computes values again, was modified by an inplace "
          "operation through data(), as by SGD::step. Change it after backward, or do not declare the function frozen",
          label());
    }
  }

  bool is_retained_inside(uint32_t root) const {
    return std::ranges::any_of(graph_->retained, [&](const auto& retained) { return retained.second == root; });
  }

  // For each root, if any retains its gradient: the tensor, while its history is still this node.
  variable_list retainers() const {
    variable_list tensors;
    for (const std::weak_ptr<engine::TensorImpl>& root : roots_) {
      std::shared_ptr<engine::TensorImpl> impl = root.lock();
      tensors.emplace_back(impl && impl->grad_fn.get() == this ? std::move(impl) : nullptr);
    }
    return tensors;
  }

  variable_list run_replicas(const InnerCall& call) {
    auto replicas = std::make_shared<const Replicas>(graph_, call, *this, retainers());
    if (graph_->has_user_code) {
      replicas = static_cast<Detour*>(engine::node_of(edges_.back()))->lead_to(std::move(replicas));
      set_routes(graph_->direct_routes);
    }
    return replicas->run(call);
  }

  variable_list run_program(const InnerCall& call) const {
    cache::Signature key;
    LiftedList lifted;
    const auto add = [&](const cache::Field& field, TensorList tensors, bool is_writable) {
      for (const Tensor& tensor : tensors) {
        add_tensor(key, field, tensor, is_writable && tensor.requires_grad() ? kRequiresGrad : 0);
        lift(lifted, tensor, is_writable);
      }
    };
    add(kGradient, call.grads, graph_->has_user_code);
    key.add(kWanted, std::vector<int64_t>(call.wanted.begin(), call.wanted.end()));
    add(kKept, call.kept, false);
    add(kState, call.states, true);
    find_aliases(lifted, key);
    key.append(settings(0));

    const std::shared_ptr<const Variant> variant = variant_for(key, lifted, call.wanted);
    const Recording& recording = variant->recording;
    Storages outputs;
    if (recording.dataflow) {
      std::vector<compiler::InputMemory> inputs = recording.boundary.bind(lifted);
      if (variant->compilation->finish(*options_)) {
        report_program(variant->compilation->program());
        if (options_->verify) verify_results(*variant, lifted);
        variant->executable()->run(inputs, outputs);
      } else {
        report_waiting(*options_);
        compiler::compile_unoptimised(*recording.dataflow)->run(inputs, outputs);
      }
    }
    recording.boundary.bump_versions(lifted);
    const variable_list gathered = recording.boundary.gather(lifted, outputs);
    variable_list results(graph_->sinks.size() + graph_->roots.size());
    for (const Effect& effect : recording.effects) results[effect.target] = gathered[effect.result];
    return results;
  }

  std::shared_ptr<const Variant> variant_for(const cache::Signature& key, const LiftedList& lifted,
                                             const std::vector<bool>& wanted) const {
    std::shared_ptr<const Variant> known, latest;
    const auto look = [&] {
      const std::lock_guard lock(graph_->variants_lock);
      const auto found = std::ranges::find(graph_->variants, key, &Variant::signature);
      if (found != graph_->variants.end()) known = *found;
      if (!graph_->variants.empty()) latest = graph_->variants.front();
      return known && !options_->verify;
    };
    if (look()) return known;
    const cache::KeyLock turn(key.hash() + graph_->number);
    if (look()) return known;

    const CompileCost cost;
    std::shared_ptr<const Variant> variant = make_variant(key, record(lifted, wanted));
    if (known) return verify_trace(known->recording, variant->recording), known;
    report_backward(*options_, latest ? key.change_from(latest->signature).text : "it is the first",
                    cost.text(variant->compilation->finish(*options_)));

    const std::lock_guard lock(graph_->variants_lock);
    if (graph_->variants.size() == kMostVariants) graph_->variants.pop_back();
    graph_->variants.insert(graph_->variants.begin(), variant);
    return variant;
  }

  Recording record(const LiftedList& lifted, const std::vector<bool>& wanted) const {
    try {
      return record_inner_graph(*graph_, lifted, wanted);
    } catch (const Untraceable& refusal) {
      fail("{}: with these gradients, a hook or a custom function in the compiled function {}", label(),
           refusal.what());
    }
  }

  std::shared_ptr<const InnerGraph> graph_;
  std::shared_ptr<const CompileOptions> options_;
  variable_list states_;
  std::vector<Watched> watched_;
  std::vector<std::weak_ptr<engine::TensorImpl>> roots_;
};

bool is_changed(const NodeScript& script, Slot slot) { return std::ranges::count(script.changed, slot) != 0; }

}  // namespace

void check_can_attach(const NodeScript& script, TensorList slots) {
  for (const Slot slot : script.sinks) engine::history_of(slots[slot]);
  for (const Slot slot : script.changed) {
    // The trace has seen all but what a view's base forbids.
    if (impl_of(slots[slot]).base.defined()) engine::check_can_record_change("a compiled function", slots[slot]);
  }
}

void attach_node(const NodeScript& script, TensorList slots, std::shared_ptr<const CompileOptions> options) {
  const InnerGraph& graph = *script.graph;
  engine::edge_list edges;
  for (const Slot slot : script.sinks) {
    const bool is_changed_view = is_changed(script, slot) && impl_of(slots[slot]).base.defined();
    edges.push_back(engine::gradient_edge(is_changed_view ? engine::before_change(slots[slot]) : slots[slot]));
  }
  if (graph.has_user_code) {
    const auto detour = engine::make_node<Detour>(script.graph, edges);
    for (uint32_t i = 0; i < graph.roots.size(); ++i) edges.push_back({detour, i});
  }
  variable_list states;
  for (const Slot slot : script.states) states.push_back(slot != kNoSlot ? slots[slot] : Tensor());

  const auto node = engine::make_node<CompiledNode>(script.graph, std::move(options), states);
  node->set_edges(std::move(edges));
  for (const Slot slot : script.kept) node->save(SavedTensor::of_operand(slots[slot]));
  for (const size_t origin : graph.origins) node->watch(slots[script.kept[origin]]);
  if (graph.runs_once) node->save(SavedTensor::token());
  for (const Slot slot : script.roots) node->add_root(slots[slot]);

  for (uint32_t i = 0; i < script.roots.size(); ++i) {
    const Tensor& root = slots[script.roots[i]];
    if (is_changed(script, script.roots[i])) {
      const Tensor value = root.detach();
      engine::set_history(value, node, i);
      engine::inherit_history(root, value);
    } else {
      engine::set_history(root, node, i);
    }
  }
  for (const auto& [entry, root] : graph.retained) impl_of(slots[script.roots[root]]).retains_grad = true;
  for (const auto& [root, entry] : graph.hoisted) {
    if (!entry->hook) {
      slots[script.roots[root]].retain_grad();
      continue;
    }
    node->hooks().get()->add(
        {.phase = entry->phase, .output = root, .hook = bind_hook(script.graph, *entry, states), .name = entry->name});
  }
}

}  // namespace astern::tracing
