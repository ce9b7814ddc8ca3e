#include "tracing/function/comparison.h"

#include <algorithm>

#include "core/check.h"
#include "tracing/function/inner_graph.h"

namespace astern::tracing {
namespace {

std::vector<const void*> captures_of(const Premises& premises) {
  std::vector<const void*> tensors;
  for (const Probe& probe : premises.probes) {
    if (const auto* captured = std::get_if<probe::Captured>(&probe)) tensors.push_back(captured->tensor.lock().get());
  }
  return tensors;
}

std::optional<std::string> difference(const std::shared_ptr<const compiler::Dataflow>& was,
                                      const std::shared_ptr<const compiler::Dataflow>& now) {
  const compiler::Dataflow none;
  return compiler::difference(was ? *was : none, now ? *now : none);
}

std::optional<std::string> difference(const std::vector<compiler::Segment>& was,
                                      const std::vector<compiler::Segment>& now) {
  if (was.size() != now.size()) return "it calls other hooks";
  for (size_t i = 0; i < was.size(); ++i) {
    if (std::optional<std::string> change = difference(was[i].dataflow, now[i].dataflow)) return change;
  }
  return std::nullopt;
}

// What shows in no dataflow: a number that only a view depends on, such as an index, and all that is not arithmetic.
bool do_the_same(const Stage& was, const Stage& now) {
  const auto same_tensor = [](const Made& a, const Made& b) { return a.memory == b.memory && a.layout == b.layout; };
  const auto same_setting = [](const Stage::Setting& a, const Stage::Setting& b) {
    return a.cell.lock() == b.cell.lock() && a.value == b.value;
  };
  return std::ranges::equal(was.made, now.made, same_tensor) && was.inputs == now.inputs && was.grads == now.grads &&
         was.flags == now.flags && std::ranges::equal(was.settings_written, now.settings_written, same_setting);
}

bool hand_on_the_same(const TracedFunction& was, const TracedFunction& now) {
  return was.script.results == now.script.results && have_same_numbers(was.numbers, now.numbers) &&
         was.script.registrations.size() == now.script.registrations.size() &&
         std::ranges::equal(was.script.stages, now.script.stages, do_the_same);
}

bool have_same_graph(const std::optional<NodeScript>& was, const std::optional<NodeScript>& now) {
  if (!was || !now) return !was && !now;
  const auto same_node = [](const InnerGraph::Member& a, const InnerGraph::Member& b) {
    constexpr auto kLeadsOn = &engine::Edge::is_valid;
    return a.node->label() == b.node->label() &&
           std::ranges::equal(a.node->next_edges(), b.node->next_edges(), {}, kLeadsOn, kLeadsOn);
  };
  return was->roots == now->roots && was->sinks == now->sinks && was->kept == now->kept &&
         std::ranges::equal(was->graph->members, now->graph->members, same_node);
}

}  // namespace

std::optional<std::string> find_change(const TracedFunction& cached, const Program& program,
                                       const TracedFunction& fresh) {
  if (fresh.refusal) return "could be traced before, and now " + *fresh.refusal;
  if (captures_of(fresh.premises) != captures_of(cached.premises)) {
    return "uses other tensors than when it was traced. A captured handle probably points at another tensor now; pass "
           "it as an argument, or copy_ into the old one";
  }
  std::optional<std::string> change = difference(program.impl()->source->segments, fresh.segments);
  if (!change && !hand_on_the_same(cached, fresh)) change = "it hands on other values";
  if (!change && !have_same_graph(cached.script.node, fresh.script.node)) change = "its results have another history";
  if (!change) change = difference(cached.users_backward, fresh.users_backward);
  if (!change) return std::nullopt;
  return fmt::format(
      "has changed since it was traced: {}. A captured number, or one that a traced hook reads, has probably changed; "
      "pass it as an argument, or as a 0-dim tensor",
      *change);
}

}  // namespace astern::tracing
