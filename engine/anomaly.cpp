#include "engine/anomaly.h"

#include <execinfo.h>

#include <array>
#include <cstdlib>
#include <typeinfo>

#include "astern/engine/modes.h"
#include "core/check.h"
#include "core/log.h"
#include "core/scoped_value.h"
#include "dispatch/prim.h"
#include "engine/access.h"

namespace astern::engine {
namespace {

thread_local const NodeImpl* running = nullptr;

std::string describe_origin(const NodeImpl& node) {
  if (node.origin().empty()) return "Run the forward pass in anomaly mode too, to see where this node was made.";
  return fmt::format("Traceback of forward, where {} was made:{}", node.label(), node.origin());
}

bool has_nan(const Array& array) {
  const Array is_nan = prim::map(Op::kNe, array.dtype(), {&array, &array});
  return wrap(prim::reduce(Reducer::kSum, kBool, is_nan, ~DimSet{0})).item<bool>();
}

void apply_explained(NodeImpl& node, const Invocation& call) {
  const ScopedValue scope(running, &node);
  const auto warn = [&] {
    logging::write_lines(LogLevel::kWarning, logging::Channel::kGraph,
                         fmt::format("{} threw. {}", node.label(), describe_origin(node)));
  };
  try {
    node.apply(call);
  } catch (const Error& error) {
    if (typeid(error) == typeid(Error)) fail("{}\n{}", error.what(), describe_origin(node));
    warn();
    throw;
  } catch (...) {
    warn();
    throw;
  }
}

}  // namespace

std::string origin_of_new_node() {
  std::array<void*, 24> frames{};
  const int count = backtrace(frames.data(), frames.size());
  const std::unique_ptr<char*[], void (*)(void*)> names(backtrace_symbols(frames.data(), count), std::free);
  std::string text;
  // The library's private functions come first, and have no names to show.
  const auto is_nameless = [&](int i) {
    return std::string_view(names[i]).find("libastern") != std::string_view::npos &&
           std::string_view(names[i]).find("(+0x") != std::string_view::npos;
  };
  int first = 1;
  while (names && first < count && is_nameless(first)) ++first;
  for (int i = first; names && i < count; ++i) text += fmt::format("\n  {}", names[i]);
  if (running != nullptr)
    text += fmt::format("\nThat was in the backward of {}. {}", running->label(), describe_origin(*running));
  return text;
}

void apply_watched(NodeImpl& node, const Invocation& call) {
  apply_explained(node, call);
  if (!autograd::AnomalyMode::should_check_nan()) return;
  const NoGradGuard no_grad;
  for (size_t i = 0; i < call.results.size(); ++i) {
    if (call.results[i].defined() && has_nan(array_of(call.results[i]))) {
      fail("{} returned nan values in gradient {}. {}", node.label(), i, describe_origin(node));
    }
  }
}

}  // namespace astern::engine
