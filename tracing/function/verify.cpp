#include "tracing/function/verify.h"

#include <algorithm>

#include "core/check.h"

namespace astern::tracing {
namespace {

std::vector<const void*> captures_of(const Premises& premises) {
  std::vector<const void*> tensors;
  for (const Probe& probe : premises.probes) {
    if (const auto* captured = std::get_if<probe::Captured>(&probe)) tensors.push_back(captured->tensor.lock().get());
  }
  return tensors;
}

std::optional<std::string> difference(const std::vector<compiler::Segment>& was,
                                      const std::vector<compiler::Segment>& now) {
  if (was.size() != now.size()) return "it calls other hooks";
  for (size_t i = 0; i < was.size(); ++i) {
    const compiler::Dataflow none, &a = was[i].dataflow ? *was[i].dataflow : none,
                                   &b = now[i].dataflow ? *now[i].dataflow : none;
    if (std::optional<std::string> change = compiler::difference(a, b)) return change;
  }
  return std::nullopt;
}

// A number that only a view depends on, such as an index, shows in no dataflow.
bool hand_on_the_same(const Script& was, const Script& now) {
  const auto same_tensor = [](const Made& a, const Made& b) {
    return a.memory.index == b.memory.index && a.layout == b.layout;
  };
  const auto same_stage = [&](const Stage& a, const Stage& b) {
    return std::ranges::equal(a.made, b.made, same_tensor);
  };
  return was.results == now.results && std::ranges::equal(was.stages, now.stages, same_stage);
}

}  // namespace

void verify_trace(const TracedFunction& cached, const Program& program, const TracedFunction& fresh) {
  if (fresh.refusal) fail("verify: the function could be traced before, and now it {}", *fresh.refusal);
  if (captures_of(fresh.premises) != captures_of(cached.premises)) {
    fail(
        "verify: the function uses other tensors than when it was traced. A captured handle probably points at "
        "another tensor now; pass it as an argument, or copy_ into the old one");
  }
  std::optional<std::string> change = difference(program.impl()->source->segments, fresh.segments);
  if (!change && !hand_on_the_same(cached.script, fresh.script)) change = "it hands on other tensors";
  if (change) {
    fail(
        "verify: tracing the function again gave another graph than the cached one: {}. A captured number has "
        "probably changed; pass it as an argument, or as a 0-dim tensor",
        *change);
  }
}

}  // namespace astern::tracing
