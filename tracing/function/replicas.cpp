#include "tracing/function/replicas.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/scoped_value.h"
#include "dispatch/composite.h"
#include "engine/history.h"
#include "engine/thread_state.h"
#include "tracing/function/declared.h"

namespace astern::tracing {
namespace {

using engine::SavedTensor;

class Replica final : public engine::NodeImpl {
 public:
  Replica(std::shared_ptr<const InnerGraph> graph, const InnerGraph::Member& original, engine::NodeImpl& whole)
      : graph_(std::move(graph)), original_(original), whole_(whole.weak_from_this()) {
    for (const engine::GradSpec& spec : original.node->specs()) {
      add_result(spec.outline());
    }
    const auto is_root = [&](const engine::Edge& edge) { return std::ranges::count(graph_->roots, edge) != 0; };
    if (std::ranges::any_of(original.node->next_edges(), is_root) ||
        std::ranges::any_of(original.saved, [&](const auto& saved) { return is_root(history_of(saved)); })) {
      outside_hooks_ = whole.hooks().get();
      start_checking_passes(whole.depth());
    }
  }

  void apply(const engine::Invocation& call) override {
    if (original_.failure) std::rethrow_exception(original_.failure);
    std::vector<SavedTensor> saved;
    for (size_t i = 0; i < num_saved(); ++i) saved.push_back(SavedTensor::as_is(unpack_saved(call, i)));
    original_.node->apply({call.grads, call.results, call.targets, &saved});
  }

  bool collect(engine::NodeKey& key) const override {
    saved_by(*original_.node, &key.signature());
    lift_saved(key, /*writable=*/false);
    return !original_.failure;
  }

  // What goes from here to one of the call's results bypasses the call's own node.
  void check_pass(const engine::PassPreview& pass) override {
    const engine::edge_list& edges = original_.node->next_edges();
    const std::shared_ptr<NodeImpl> whole = whole_.lock();
    for (const auto& [node, root] : pass.inputs) {
      if (whole && node == whole && std::ranges::count(edges, graph_->roots[root]) != 0)
        fail_on_hidden_gradient(*graph_, root, "differentiate with respect to");
    }
    for (size_t i = 0; i < edges.size(); ++i) {
      if (pass.wants(i)) check_unwatched(edges[i]);
    }
  }

  const char* label() const override { return original_.node->label(); }

 private:
  engine::Edge history_of(const InnerGraph::Saved& saved) const {
    if (!saved.result) return saved.history;
    const std::shared_ptr<NodeImpl> view = original_.node->result_view();
    return view ? engine::Edge{view, 0} : engine::Edge{original_.node, *saved.result};
  }

  // Throws if the edge is that of a result with a hook on the call's own node.
  void check_unwatched(const engine::Edge& inner) const {
    for (const engine::HookTable::Entry& entry : outside_hooks_->entries()) {
      const bool watches = entry->phase <= engine::Phase::kRetainGrad && (entry->hook || !entry->retainer.expired());
      if (watches && graph_->roots[entry->output] == inner)
        fail_on_hidden_gradient(*graph_, entry->output, wish_of(*entry));
    }
  }

  // A later gradient for one of the call's results must go through the call's own node, where that result's hooks are.
  Tensor unpack_saved(const engine::Invocation& call, size_t index) {
    Tensor tensor = unpack(&call, index, engine::is_recording_graph());
    if (!engine::is_recording_graph()) return tensor;
    const auto root = std::ranges::find(graph_->roots, history_of(original_.saved[index]));
    if (root == graph_->roots.end()) return tensor;
    const std::shared_ptr<NodeImpl> whole = whole_.lock();
    if (!whole) return check_unwatched(*root), tensor;
    tensor = tensor.detach();
    engine::set_history(tensor, whole, static_cast<uint32_t>(root - graph_->roots.begin()));
    return tensor;
  }

  std::shared_ptr<const InnerGraph> graph_;  // It owns the original.
  const InnerGraph::Member& original_;
  std::weak_ptr<NodeImpl> whole_;                     // It may own this one.
  std::shared_ptr<engine::HookTable> outside_hooks_;  // Its hooks, if this one saves a result or leads to one.
};

// Each value in which a member has saved something.
std::map<compiler::Value, Array> recompute(const InnerGraph& graph, TensorList kept) {
  std::map<compiler::Value, Array> buffers;
  for (const InnerGraph::Member& member : graph.members) {
    for (const InnerGraph::Saved& saved : member.saved) buffers.try_emplace(saved.place.value);
  }
  buffers.erase(compiler::kNoValue);

  static constexpr char kThisBody = 0;
  std::vector<Array> inputs;
  for (const Tensor& tensor : kept) inputs.push_back(engine::array_of(tensor));
  const std::vector<Array> arrays = dispatch::run_composite(
      {reinterpret_cast<intptr_t>(&kThisBody), graph.number}, inputs, [&](ArrayRef<Array> fakes) {
        dispatch::Splice splice = splice_of(graph, fakes);
        std::vector<Array> all;
        for (const auto& [value, unset] : buffers) {
          const compiler::Node& node = graph.forward->nodes[value];
          all.emplace_back(splice.fake_of(value), node.dtype, Layout::contiguous(node.size));
        }
        return all;
      });
  auto next = arrays.begin();
  for (auto& [value, buffer] : buffers) buffer = *next++;
  return buffers;
}

void copy_hooks(const std::shared_ptr<const InnerGraph>& graph, engine::NodeImpl& from, engine::NodeImpl& to,
                TensorList states, TensorList results) {
  for (const engine::HookTable::Entry& entry : from.hooks().entries()) {
    engine::HookEntry copy{.phase = entry->phase, .output = entry->output, .name = entry->name};
    if (entry->hook) {
      copy.hook = bind_hook(graph, *entry, states);
    } else if (const auto root = graph->retained.find(entry.get()); root != graph->retained.end()) {
      copy.retainer = results[root->second].impl();
    }
    to.hooks().get()->add(std::move(copy));
  }
}

}  // namespace

Replicas::Replicas(std::shared_ptr<const InnerGraph> graph, const InnerCall& call, engine::NodeImpl& whole,
                   TensorList results)
    : graph_(std::move(graph)), nodes_(graph_->members.size()) {
  // These stand for what the call saved long before, which is no business of a checkpoint that this pass is in.
  const ScopedValue<engine::Packer*> unpacked(engine::thread_state().packer, nullptr);
  const engine::edge_list& inputs = whole.next_edges();
  for (size_t i = 0; i < graph_->sinks.size(); ++i) inputs_.emplace(engine::node_of(graph_->sinks[i]), inputs[i]);
  const std::map<compiler::Value, Array> buffers = recompute(*graph_, call.kept);
  const auto restore = [&](const InnerGraph::Saved& saved) {
    if (saved.place.value == compiler::kNoValue) return SavedTensor::as_is(saved.number);
    const Tensor tensor = engine::wrap(buffers.at(saved.place.value).view(saved.place.layout));
    engine::impl_of(tensor).is_number = saved.is_number;
    if (saved.result) return SavedTensor::of_result(tensor, *saved.result);
    const engine::Edge history = edge_for(saved.history);
    engine::set_history(tensor, std::static_pointer_cast<engine::NodeImpl>(history.function), history.input_nr);
    return SavedTensor::of_operand(tensor);
  };

  for (size_t i = nodes_.size(); i-- > 0;) {
    const InnerGraph::Member& member = graph_->members[i];
    const std::shared_ptr<Replica> replica = engine::make_node<Replica>(graph_, member, whole);
    engine::edge_list edges;
    for (const engine::Edge& edge : member.node->next_edges()) edges.push_back(edge_for(edge));
    replica->set_edges(std::move(edges));
    for (const InnerGraph::Saved& saved : member.saved) replica->save(restore(saved));
    copy_hooks(graph_, *member.node, *replica, call.states, results);
    nodes_[i] = replica;
  }
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const auto view = graph_->positions.find(graph_->members[i].node->result_view().get());
    if (view != graph_->positions.end()) nodes_[i]->set_result_view(nodes_[view->second]);
  }
}

engine::Edge Replicas::edge_for(const engine::Edge& inner) const {
  if (const auto input = inputs_.find(engine::node_of(inner)); input != inputs_.end()) return input->second;
  const auto member = graph_->positions.find(engine::node_of(inner));
  return member != graph_->positions.end() ? engine::Edge{nodes_[member->second], inner.input_nr} : engine::Edge();
}

variable_list Replicas::run(const InnerCall& call) const {
  return run_inner_graph(*graph_, call, [&](size_t member, engine::Invocation& own) { nodes_[member]->apply(own); });
}

Detour::Detour(std::shared_ptr<const InnerGraph> graph, engine::edge_list sinks) : graph_(std::move(graph)) {
  sinks.resize(sinks.size() + graph_->roots.size());
  set_edges(std::move(sinks));
  set_routes(graph_->direct_routes);
  for (const engine::Edge& root : graph_->roots) add_result(engine::spec_of(root).outline());
}

std::shared_ptr<const Replicas> Detour::lead_to(std::shared_ptr<const Replicas> replicas) {
  const std::lock_guard lock(lock_);
  if (replicas_) return replicas_;
  for (size_t i = 0; i < graph_->roots.size(); ++i)
    edges_[graph_->sinks.size() + i] = replicas->edge_for(graph_->roots[i]);
  return replicas_ = std::move(replicas);
}

void Detour::apply(const engine::Invocation& call) { hand_on(*graph_, call); }

bool hand_on(const InnerGraph& graph, const engine::Invocation& call) {
  bool is_direct = false;
  for (size_t edge = graph.sinks.size(); edge < call.results.size(); ++edge) {
    if (!call.wants(edge)) continue;
    call.results[edge] = call.grads[edge - graph.sinks.size()];
    is_direct = true;
  }
  return is_direct;
}

}  // namespace astern::tracing
