#include "tracing/function/inner_graph_capture.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <set>

#include "compiler/partition.h"
#include "core/check.h"
#include "engine/function_node.h"
#include "engine/history.h"
#include "tracing/function/declared.h"
#include "tracing/function/inner_graph.h"
#include "tracing/function/tracer.h"

namespace astern::tracing {
namespace {

using compiler::Value;
using dispatch::refuse_if_recording;
using engine::impl_of;
using engine::node_of;
using engine::NodeImpl;
using engine::Phase;
using StandIn = FunctionTracer::StandIn;

class Capture {
 public:
  explicit Capture(FunctionTracer& tracer) : tracer_(tracer), writer_(tracer.writer()) {}

  std::optional<NodeScript> run() {
    static std::atomic<int64_t> graphs = 0;
    find_roots();
    if (graph_->roots.empty()) return std::nullopt;
    graph_->number = ++graphs;

    const engine::Plan plan(graph_->roots, {});
    for (const engine::Task& task : plan.tasks()) add_node(*task.node);
    // In the order of the forward pass, and with all still intact, since a checkpoint's go together.
    for (auto member = graph_->members.rbegin(); member != graph_->members.rend(); ++member) add_saved(*member);
    find_routes();
    for (uint32_t root = 0; root < graph_->roots.size(); ++root) hoist_hooks(root);
    check_ways_to_dead_ends();
    for (const engine::Edge& leaf : graph_->dead_ends) add_hooks(*node_of(leaf));
    for (const InnerGraph::Member& member : graph_->members) {
      add_hooks(*member.node);
      member.node->finish(/*keeps_graph=*/false);
    }
    choose_kept();
    script_.graph = std::move(graph_);
    return std::move(script_);
  }

 private:
  void find_roots() {
    std::vector<const StandIn*> inputs(writer_.num_slots());
    for (const StandIn& input : tracer_.stand_ins()) inputs[input.slot] = &input;
    for (Slot slot = 0; slot < std::ssize(inputs); ++slot) {
      const std::shared_ptr<NodeImpl> node = history_at(slot);
      if (!node || (inputs[slot] != nullptr && node == inputs[slot]->outside)) continue;
      graph_->roots.push_back({node, impl_of(writer_[slot]).output_nr});
      script_.roots.push_back(writer_.use(slot));
      if (impl_of(writer_[slot]).is_stand_in) script_.changed.push_back(slot);
    }
  }

  std::shared_ptr<NodeImpl> history_at(Slot slot) {
    try {
      return engine::history_of(writer_[slot]);
    } catch (const Error&) {
      refuse_if_recording("returns a view that can no longer be used");
      throw;
    }
  }

  void add_node(NodeImpl& node) {
    const engine::Edge edge{node.shared_from_this(), 0};
    if (const StandIn* input = tracer_.input_behind(node)) {
      sinks_.emplace(&node, graph_->sinks.size());
      graph_->sinks.push_back(edge);
      script_.sinks.push_back(writer_.use(input->slot));
      return;
    }
    if (const Tensor* leaf = node.leaf()) {
      if (writer_.slot_of(leaf->impl().get()) != kNoSlot) {
        refuse_if_recording("returns a leaf that it has made, together with a result that depends on it");
      }
      graph_->dead_ends.push_back(edge);
      return;
    }
    graph_->has_user_code |= dynamic_cast<const engine::FunctionNode*>(&node) != nullptr;
    graph_->positions.emplace(&node, graph_->members.size());
    graph_->members.push_back({node.shared_from_this()});
  }

  // All the gradient of a result that the function does not use comes from outside. So its hooks can go on the call's
  // own node, where they take their place among those that the user adds later.
  void hoist_hooks(uint32_t root) {
    const uint32_t output = graph_->roots[root].input_nr;
    engine::LazyHookTable& table = node_of(graph_->roots[root])->hooks();
    for (const engine::HookTable::Entry& entry : table.entries()) {
      if (entry->phase > Phase::kRetainGrad || entry->output != output) continue;
      if (!graph_->users[root].empty() || shares_saved_result(graph_->roots[root])) {
        if (entry->hook) graph_->users[root].push_back(root);
        continue;
      }
      if (entry->hook) add_state(*entry);
      graph_->hoisted.push_back({root, entry});
      table.get()->remove(entry->phase, output, entry->position);
    }
  }

  // A replica of such a node can be reached through its other results, after the call's own node has gone.
  bool shares_saved_result(const engine::Edge& root) const {
    const InnerGraph::Member& member = graph_->members[graph_->positions.at(node_of(root))];
    return member.node->specs().size() > 1 &&
           std::ranges::count(member.saved, std::optional(root.input_nr), &InnerGraph::Saved::result) != 0;
  }

  // The call's node cannot tell whether a pass wants the leaves that the function has made, and always goes there.
  void check_ways_to_dead_ends() const {
    std::set<const NodeImpl*> ways;
    const auto add = [&](NodeImpl& node) {
      ways.insert(&node);
      for (const engine::HookTable::Entry& entry : node.hooks().entries()) {
        if (!entry->hook || state_of(*entry->hook).empty()) continue;
        refuse_if_recording("has a hook with state on a tensor that depends on a leaf that it has made");
      }
    };
    for (const engine::Edge& leaf : graph_->dead_ends) add(*node_of(leaf));
    const auto is_way = [&](const engine::Edge& edge) { return ways.contains(node_of(edge)); };
    for (auto member = graph_->members.rbegin(); member != graph_->members.rend(); ++member) {
      if (std::ranges::any_of(member->node->next_edges(), is_way)) add(*member->node);
    }
  }

  void add_hooks(NodeImpl& node) {
    for (const engine::HookTable::Entry& entry : node.hooks().entries()) {
      if (entry->phase == Phase::kRetainGrad) {
        add_retainer(*entry);
        continue;
      }
      if (node.leaf() != nullptr && entry->phase != Phase::kTensorHook) {
        refuse_if_recording("puts a hook on the accumulation of a leaf that it has made");
      }
      graph_->has_user_code = true;
      add_state(*entry);
    }
  }

  void add_retainer(const engine::HookEntry& entry) {
    const auto root = std::ranges::find(script_.roots, writer_.slot_of(entry.retainer.lock().get()));
    if (root == script_.roots.end()) return;
    if (is_changed(writer_[*root]))
      refuse_if_recording("retains the gradient of an input that it changes and then uses");
    graph_->retained.emplace(&entry, root - script_.roots.begin());
  }

  void add_state(const engine::HookEntry& entry) {
    const variable_list state = state_of(*entry.hook);
    graph_->states.emplace(&entry, InnerGraph::State{script_.states.size(), state.size()});
    for (const Tensor& tensor : state) {
      if (tensor.requires_grad() && (!impl_of(tensor).is_stand_in || is_changed(tensor))) {
        refuse_if_recording("gives a hook a tensor that has a history; detach it");
      }
      script_.states.push_back(writer_.escape(tensor));
    }
  }

  bool is_changed(const Tensor& input) const {
    return std::ranges::count(script_.changed, writer_.slot_of(&impl_of(input))) != 0;
  }

  void add_saved(InnerGraph::Member& member) {
    const char* label = member.node->label();
    for (engine::SavedTensor& saved : saved_by(*member.node)) {
      InnerGraph::Saved& described = member.saved.emplace_back();
      try {
        saved.check(label);
      } catch (const Error&) {
        member.failure = std::current_exception();
        continue;
      }
      describe(saved.unpack(label, /*with_history=*/true), saved.output_nr(), described);
      saved.release();
      graph_->runs_once |= saved.is_released();
    }
  }

  void describe(const Tensor& tensor, std::optional<uint32_t> result, InnerGraph::Saved& described) {
    if (!tensor.defined() || engine::array_of(tensor).storage()->is_number()) {
      described.number = tensor;
      return;
    }
    if (!writer_.is_first_stage()) {
      refuse_if_recording(
          "calls an ordinary hook, and then returns a result that backward can still go through; detach it");
    }
    const Array& array = engine::array_of(tensor);
    const Value value = writer_.recorder().contents_of(array.storage());
    described = {{value, array.layout()}, {}, impl_of(tensor).is_number, engine::gradient_edge(tensor), result};
    needed_.push_back(value);
    if (writer_.is_output(array.storage().get())) escaping_.emplace(value, tensor);
  }

  void find_routes() {
    const engine::edge_list& roots = graph_->roots;
    std::multimap<const NodeImpl*, uint32_t> roots_at;
    for (uint32_t root = 0; root < roots.size(); ++root) roots_at.emplace(node_of(roots[root]), root);
    graph_->users.resize(roots.size());
    std::vector<const void*> last_search(graph_->members.size());
    for (uint32_t root = 0; root < roots.size(); ++root) {
      std::set<uint32_t> sinks, beside, below;
      for (std::vector<const engine::Edge*> pending{&roots[root]}; !pending.empty();) {
        const engine::Edge& edge = *pending.back();
        pending.pop_back();
        for (auto [at, end] = roots_at.equal_range(node_of(edge)); at != end; ++at) {
          if (at->second != root && roots[at->second] == edge) graph_->users[at->second].push_back(root);
          (edge.function == roots[root].function ? beside : below).insert(at->second);
        }
        if (const auto sink = sinks_.find(node_of(edge)); sink != sinks_.end()) sinks.insert(sink->second);
        const auto member = graph_->positions.find(node_of(edge));
        if (member == graph_->positions.end() ||
            std::exchange(last_search[member->second], &roots[root]) == &roots[root])
          continue;
        for (const engine::Edge& next : edge.function->next_edges()) pending.push_back(&next);
      }
      engine::Route route{{sinks.begin(), sinks.end()}, {beside.begin(), beside.end()}, {below.begin(), below.end()}};
      graph_->routes.push_back(route);
      route.edges = {static_cast<uint32_t>(graph_->sinks.size() + root)};
      graph_->direct_routes.push_back(std::move(route));
    }
  }

  void choose_kept() {
    dispatch::Recorder& recorder = writer_.recorder();
    graph_->forward =
        std::make_shared<compiler::Dataflow>(needed_.empty() ? compiler::Dataflow() : recorder.dataflow());
    if (needed_.empty()) return;

    std::vector<bool> stays(graph_->forward->nodes.size());
    std::unordered_map<Value, Tensor> inputs;
    const std::set<Value> needed(needed_.begin(), needed_.end());
    for (const StandIn& input : tracer_.stand_ins()) {
      if (!input.can_be_saved || recorder.contents_of(engine::array_of(input.fake).storage()) != input.input) continue;
      // What eager does not save, its user may refill through a pointer, or give other data.
      if (!needed.contains(input.input) && !input.fake.requires_grad()) continue;
      stays[input.input] = true;
      inputs.emplace(input.input, needed.contains(input.input) ? input.fake : input.fake.detach());
    }
    for (const Value value : compiler::choose_saved_values(*graph_->forward, needed_, stays)) {
      const Tensor tensor = stays[value] ? inputs.at(value) : buffer_of(value);
      graph_->kept.push_back({value, engine::array_of(tensor).layout()});
      script_.kept.push_back(writer_.escape(tensor));
    }
    find_origins();
  }

  void find_origins() {
    const std::vector<compiler::Node>& nodes = graph_->forward->nodes;
    std::vector<bool> is_kept(nodes.size()), is_read(nodes.size()), is_needed(nodes.size());
    for (const InnerGraph::Placed& kept : graph_->kept) is_kept[kept.value] = true;
    for (const Value value : needed_) is_needed[value] = true;
    for (size_t value = nodes.size(); value-- > 0;) {
      if (is_kept[value] || !(is_needed[value] || is_read[value])) continue;
      compiler::Node::for_each_use(nodes[value], [&](Value used) { is_read[used] = true; });
    }
    for (size_t i = 0; i < graph_->kept.size(); ++i) {
      if (is_read[graph_->kept[i].value]) graph_->origins.push_back(i);
    }
  }

  // It shares memory with a result only where eager would, so that the user may change the others in place.
  Tensor buffer_of(Value value) {
    const compiler::Node& node = graph_->forward->nodes[value];
    const Layout all = Layout::contiguous(node.size);
    if (const auto shared = escaping_.find(value); shared != escaping_.end())
      return engine::alias_of(shared->second, all);
    Tensor buffer = engine::wrap({writer_.recorder().fake_of(value), node.dtype, all});
    impl_of(buffer).is_inference = false;
    return buffer;
  }

  FunctionTracer& tracer_;
  ScriptWriter& writer_;
  std::shared_ptr<InnerGraph> graph_ = std::make_shared<InnerGraph>();
  NodeScript script_;
  std::unordered_map<const NodeImpl*, uint32_t> sinks_;
  std::vector<Value> needed_;
  std::unordered_map<Value, Tensor> escaping_;  // The saved tensors that lie in a result's memory.
};

}  // namespace

std::optional<NodeScript> capture_inner_graph(FunctionTracer& tracer) { return Capture(tracer).run(); }

std::shared_ptr<const compiler::Dataflow> try_backward(const NodeScript& node, const ScriptWriter& writer) {
  const InnerGraph& graph = *node.graph;
  if (!graph.has_user_code) return nullptr;
  LiftedList lifted;
  for (const engine::Edge& root : graph.roots) {
    const engine::GradSpec& spec = engine::spec_of(root);
    lift(lifted, spec.outline(), true);
  }
  for (const Slot slot : node.kept) lift(lifted, writer[slot], false);
  for (const Slot slot : node.states) lift(lifted, slot != kNoSlot ? writer[slot] : Tensor(), true);
  try {
    return record_inner_graph(graph, lifted, std::vector(graph.sinks.size(), true)).dataflow;
  } catch (const Untraceable&) {
    throw;
  } catch (...) {
    return nullptr;  // It is backward's to throw.
  }
}

variable_list tensors_held_by(const InnerGraph& graph) {
  variable_list held;
  for (const engine::edge_list* edges : {&graph.sinks, &graph.dead_ends}) {
    for (const engine::Edge& edge : *edges) {
      if (const Tensor* leaf = node_of(edge)->leaf()) held.push_back(*leaf);
    }
  }
  for (const auto& [entry, place] : graph.states) std::ranges::move(state_of(*entry->hook), std::back_inserter(held));
  for (const InnerGraph::Member& member : graph.members) {
    for (const engine::SavedTensor& saved : saved_by(*member.node)) held.push_back(saved.tensor());
  }
  return held;
}

}  // namespace astern::tracing
