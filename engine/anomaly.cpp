#include "engine/anomaly.h"

#include <execinfo.h>

#include <array>
#include <cstdlib>

#include "astern/engine/modes.h"
#include "core/check.h"
#include "core/log.h"

namespace astern::engine {
namespace {

std::string whereabouts(const NodeImpl& node) {
  if (node.origin().empty()) return "Run the forward pass in anomaly mode too, to see where this node was made.";
  return "The node was made here:" + node.origin();
}

}  // namespace

std::string call_stack() {
  std::array<void*, 24> frames{};
  const int count = backtrace(frames.data(), frames.size());
  const std::unique_ptr<char*[], void (*)(void*)> names(backtrace_symbols(frames.data(), count), std::free);
  std::string text;
  for (int i = 1; names && i < count; ++i) text += fmt::format("\n  {}", names[i]);
  return text;
}

void apply_watched(NodeImpl& node, const Invocation& call) {
  try {
    node.apply(call);
  } catch (...) {
    logging::warn(logging::Channel::kGraph, fmt::format("{} threw. {}", node.label(), whereabouts(node)));
    throw;
  }
  if (!autograd::AnomalyMode::should_check_nan()) return;
  const NoGradGuard no_grad;
  for (size_t i = 0; i < call.results.size(); ++i) {
    if (call.results[i].defined() && call.results[i].isnan().any().item<bool>()) {
      fail("{} returned nan values in gradient {}. {}", node.label(), i, whereabouts(node));
    }
  }
}

}  // namespace astern::engine
