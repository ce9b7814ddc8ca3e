#include "engine/plan.h"

#include <algorithm>
#include <array>
#include <queue>
#include <ranges>

#include "core/check.h"
#include "core/flat_map.h"
#include "core/printable.h"
#include "engine/names.h"
#include "engine/twins.h"

namespace astern::engine {
namespace {

constexpr int32_t kNone = -1;
constexpr size_t kMostReserved = 4096;

bool has_leaf(const edge_list& edges, const Tensor& leaf) {
  return std::ranges::any_of(edges, [&](const Edge& edge) {
    return edge.is_valid() && node_of(edge)->leaf() != nullptr && node_of(edge)->leaf()->is_same(leaf);
  });
}

// The nodes below the roots, numbered, with their edges as numbers.
class Reachable {
 public:
  struct Vertex {
    NodeImpl* node;
    size_t first_edge = 0;
    int32_t in_degree = 0;
    bool runs = true;
    bool is_wanted = true;  // Whether the node runs, or its gradients are captured.
  };

  // Leaves out the nodes that lie less than `least_depth` above their furthest leaf.
  Reachable(const edge_list& roots, uint64_t least_depth) : least_depth_(least_depth) {
    thread_local size_t latest_size = 0;  // A loop's graphs are much alike.
    numbers_.reserve(std::min(latest_size, kMostReserved));
    vertices_.reserve(std::min(latest_size, kMostReserved));
    for (const Edge& root : roots) roots_.push_back(visit(root));
    for (size_t v = 0; v < vertices_.size(); ++v) expand(v);
    latest_size = vertices_.size();
  }

  size_t size() const { return vertices_.size(); }
  const Vertex& operator[](int32_t v) const { return vertices_[v]; }
  ArrayRef<int32_t> roots() const { return roots_; }
  ArrayRef<int32_t> edges(int32_t v) const {
    return {edges_.data() + vertices_[v].first_edge, vertices_[v].node->num_outputs()};
  }
  int32_t find(const Edge& edge) const {
    const auto found = numbers_.find(node_of(edge));
    return found != numbers_.end() ? found->second : kNone;
  }

  // Returns the wanted vertices in the order in which they run. Ties, which only accumulators have, fall as they do in
  // LibTorch's heap.
  std::vector<int32_t> running_order() const {
    struct Ready {
      uint64_t sequence_nr;
      int32_t vertex;
    };
    const auto runs_later = [](const Ready& a, const Ready& b) { return a.sequence_nr < b.sequence_nr; };
    std::priority_queue<Ready, std::vector<Ready>, decltype(runs_later)> ready;
    std::vector<int32_t> arrived(size()), order;
    order.reserve(size());
    const auto arrive = [&](ArrayRef<int32_t> targets) {
      for (const int32_t v : targets) {
        if (v == kNone || ++arrived[v] < vertices_[v].in_degree || !vertices_[v].is_wanted) continue;
        ready.push({vertices_[v].node->sequence_nr(), v});
      }
    };
    for (arrive(roots_); !ready.empty();) {
      const int32_t v = order.emplace_back(ready.top().vertex);
      ready.pop();
      arrive(edges(v));
    }
    return order;
  }

  // Keeps only what leads to the goal's inputs.
  void prune(const Goal& goal) {
    const std::vector<int32_t> order = running_order();
    for (Vertex& vertex : vertices_) vertex.runs = vertex.is_wanted = false;
    for (const Edge& input : goal.inputs) {
      if (const int32_t v = find(input); v != kNone)
        (goal.captures ? vertices_[v].is_wanted : vertices_[v].runs) = true;
    }
    for (const int32_t v : std::views::reverse(order)) {
      Vertex& vertex = vertices_[v];
      // An input that was swapped has a new accumulator. The old one must throw, rather than seem unused.
      vertex.runs |= vertex.node->is_poisoned() && has_leaf(goal.inputs, *vertex.node->leaf());
      vertex.runs |= std::ranges::any_of(edges(v), [&](int32_t to) { return is_wanted(to); });
      vertex.is_wanted |= vertex.runs;
    }
  }

 private:
  bool is_wanted(int32_t v) const { return v != kNone && vertices_[v].is_wanted; }

  int32_t visit(const Edge& edge, bool is_from_part = false) {
    if (!edge.is_valid() || node_of(edge)->depth() < least_depth_) return kNone;
    NodeImpl* node = is_from_part ? twins_.stand_in_for(edge) : node_of(edge);
    const auto [found, is_new] = numbers_.try_emplace(node, static_cast<int32_t>(vertices_.size()));
    if (is_new) vertices_.push_back({node});
    if (is_new && node->checks_passes()) node->check_pass();
    ++vertices_[found->second].in_degree;
    return found->second;
  }

  void expand(size_t v) {
    vertices_[v].first_edge = edges_.size();
    const NodeImpl& node = *vertices_[v].node;
    for (const Edge& edge : node.next_edges())
      edges_.push_back(visit(edge, node.can_work_in_place() && node.num_outputs() == 1));
  }

  uint64_t least_depth_;
  Twins twins_;
  FlatMap<const NodeImpl*, int32_t> numbers_;
  std::vector<Vertex> vertices_;
  std::vector<int32_t> roots_, edges_;
};

// Nothing shallower than all the inputs can lead to one.
uint64_t least_depth(const Goal& goal) {
  uint64_t least = goal.inputs.empty() ? 0 : UINT64_MAX;
  for (const Edge& input : goal.inputs) {
    if (input.is_valid()) least = std::min(least, node_of(input)->depth());
  }
  return least;
}

bool has_plain_step(const Task& task, Phase phase) {
  switch (phase) {
    case Phase::kCaptureEarly: return task.num_early > 0;
    case Phase::kCaptureLate: return task.num_captures > task.num_early;
    case Phase::kApply: return task.runs;
    case Phase::kPropagate: return true;
    default: return false;
  }
}

}  // namespace

struct Plan::PlacedCapture {
  int32_t task;
  bool is_late;
  int32_t from, to;

  auto operator<=>(const PlacedCapture&) const = default;
};

Plan::Plan(edge_list roots, const Goal& goal)
    : roots_(std::move(roots)),
      first_phase_(goal.accumulates_only ? Phase::kApply : Phase::kCaptureEarly),
      totals_(goal.totals) {
  Reachable graph(roots_, least_depth(goal));
  if (!goal.inputs.empty()) graph.prune(goal);
  const std::vector<int32_t> order = goal.accumulates_only ? graph.roots().vec() : graph.running_order();

  std::vector<int32_t> task_of(graph.size(), kNone);
  first_result_slot_ = goal.captures ? static_cast<int32_t>(goal.inputs.size()) : 0;
  uint32_t most_results = 0;
  tasks_.reserve(order.size());
  for (const int32_t v : order) {
    NodeImpl* node = graph[v].node;
    task_of[v] = static_cast<int32_t>(tasks_.size());
    tasks_.push_back({.node = node, .first_slot = first_result_slot_, .first_target = 0, .runs = graph[v].runs});
    first_result_slot_ += static_cast<int32_t>(node->specs().size());
    if (!runner_) runner_ = node->runner();
    most_results = std::max(most_results, node->num_outputs());
  }
  num_slots_ = first_result_slot_ + static_cast<int32_t>(most_results);

  const auto slot_of = [&](const Edge& edge, int32_t v) {
    if (v == kNone || task_of[v] == kNone) return kNone;
    return tasks_[task_of[v]].first_slot + static_cast<int32_t>(edge.input_nr);
  };
  for (size_t i = 0; i < roots_.size(); ++i) root_targets_.push_back(slot_of(roots_[i], graph.roots()[i]));
  for (const int32_t v : order) {
    tasks_[task_of[v]].first_target = static_cast<uint32_t>(targets_.size());
    const edge_list& edges = graph[v].node->next_edges();
    for (size_t i = 0; i < edges.size(); ++i) targets_.push_back(slot_of(edges[i], graph.edges(v)[i]));
  }

  std::vector<PlacedCapture> captures;
  for (int32_t i = 0; goal.captures && i < std::ssize(goal.inputs); ++i) {
    const int32_t v = graph.find(goal.inputs[i]), slot = slot_of(goal.inputs[i], v);
    if (slot != kNone) captures.push_back({task_of[v], !graph[v].runs, slot, i});
  }
  add_captures(std::move(captures));
  find_buckets();
}

void Plan::add_captures(std::vector<PlacedCapture> captures) {
  std::ranges::sort(captures);
  for (const auto& [index, is_late, from, to] : captures) {
    Task& task = tasks_[index];
    if (task.num_captures++ == 0) task.first_capture = static_cast<uint32_t>(captures_.size());
    task.num_early += is_late ? 0 : 1;
    captures_.push_back({from, to});
  }
}

GradientTotals* Plan::totals_for(const Task& task) const {
  return totals_ != nullptr && task.node->leaf() != nullptr ? totals_ : nullptr;
}

HookTable::Entry Plan::entry_after(const Task& task, Phase phase, HookCursor& hook_cursor) const {
  HookTable* table = task.node->hooks().peek();
  if (table == nullptr || !table->may_have(phase) || (!task.runs && phase > Phase::kCaptureLate)) return nullptr;
  return phase > Phase::kApply && totals_for(task) != nullptr ? nullptr : table->next(phase, hook_cursor);
}

// Gives the next entry of the cursor's phase that is to run, if there is one.
bool Plan::next_entry(StepCursor& cursor, Step& step) const {
  const Task& task = tasks_[cursor.task];
  step = {cursor.task, cursor.phase, false, nullptr};
  while ((step.entry = entry_after(task, cursor.phase, cursor.hook_cursor))) {
    if (!step.entry->membership) return true;
    const auto ended = buckets_.find({cursor.task, step.entry});
    if (ended == buckets_.end()) continue;
    step.bucket = &ended->second;
    return true;
  }
  return false;
}

bool Plan::next(StepCursor& cursor, Step& step) const {
  if (cursor.task == tasks_.size()) return false;
  const Task& task = tasks_[cursor.task];
  const HookTable* table = task.node->hooks().peek();
  if (table == nullptr && task.runs && task.num_captures == 0) {  // The usual case.
    const bool applies = cursor.phase <= Phase::kApply;
    step = {cursor.task, applies ? Phase::kApply : Phase::kPropagate, false, nullptr};
    cursor = applies ? StepCursor{cursor.task, Phase::kPostAccumulateHook, {}}
                     : StepCursor{cursor.task + 1, Phase::kCaptureEarly, {}};
    return true;
  }
  cursor.phase = std::max(cursor.phase, first_phase_);
  Phase phase{};
  do {
    phase = cursor.phase;
    if (table != nullptr && table->may_have(phase) && next_entry(cursor, step)) return true;
    cursor = phase == Phase::kPropagate ? StepCursor{cursor.task + 1, Phase::kCaptureEarly, {}}
                                        : StepCursor{cursor.task, Phase(static_cast<int>(phase) + 1), {}};
  } while (!has_plain_step(task, phase));
  step = {static_cast<uint32_t>(&task - tasks_.data()), phase, false, nullptr};
  HookCursor first;
  step.has_post_hooks = step.phase == Phase::kApply && entry_after(task, Phase::kPostHook, first);
  return true;
}

std::string Plan::describe(const Step& step) const {
  const std::string parameter = printable(name_of(*tasks_[step.task].node));
  std::string node = fmt::format("node {} ({}{}{})", step.task, tasks_[step.task].node->label(),
                                 parameter.empty() ? "" : ", ", parameter);
  if (!step.entry) return node;
  const std::string name = printable(step.entry->name);
  return fmt::format("{}{} of {}", step.bucket != nullptr ? "bucket hook" : name_of(step.phase),
                     name.empty() ? "" : " \"" + name + "\"", node);
}

const char* name_of(Phase phase) {
  constexpr std::array kNames{"capture",
                              "tensor hook",
                              "retain_grad",
                              "capture",
                              "pre-hook",
                              "backward function",
                              "post-accumulate-grad hook",
                              "post-hook",
                              "hand-over"};
  return kNames[static_cast<size_t>(phase)];
}

}  // namespace astern::engine
