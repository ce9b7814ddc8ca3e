// The backward graph that a function built while it was traced. It outlives the trace, as the derivative of every call.
//
// Its nodes have given up their tensors. A call keeps a few values of the forward dataflow, from which all of those
// follow, and a node gets its own back just before it runs.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "core/function_ref.h"
#include "dispatch/splice.h"
#include "engine/node_impl.h"
#include "tracing/backward_program.h"

namespace astern::tracing {

struct InnerGraph {
  /// A tensor that lies in a value of the forward dataflow.
  struct Placed {
    compiler::Value value = compiler::kNoValue;
    Layout layout = {};
  };
  struct Saved {
    Placed place = {};
    Tensor number = {};  // Without a place, it is this, which may be undefined.
    bool is_number = false;
    engine::Edge history = {};            // Of an operand,
    std::optional<uint32_t> result = {};  // or which of its node's results it is.
  };
  struct Member {
    std::shared_ptr<engine::NodeImpl> node;
    std::vector<Saved> saved = {};
    std::exception_ptr failure = {};  // If a saved tensor had been freed or changed.
  };
  /// Where a hook's tensors are among those of the call's node.
  struct State {
    size_t first, count;
  };

  /// A hook, or a request to retain a gradient, that has gone from a root to each call's own node.
  struct Hoisted {
    uint32_t root;
    engine::HookTable::Entry entry;
  };

  int64_t number;  // No other graph has it.
  std::shared_ptr<const compiler::Dataflow> forward;
  std::vector<Placed> kept;
  std::vector<size_t> origins;  // Of those, the ones from which backward computes again what eager would have saved.

  engine::edge_list roots;       // One for each result that has a history.
  engine::edge_list sinks;       // One for each input that they lead to, in the order in which a pass gets there.
  engine::edge_list dead_ends;   // The leaves that the function made.
  engine::Routes routes;         // From roots to sinks.
  engine::Routes direct_routes;  // From each root to an edge of its own, after those of the sinks.
  std::vector<Member> members;   // All other nodes, each before those that it leads to.
  std::unordered_map<const engine::NodeImpl*, size_t> positions;

  /// For each root, those from which it gets a gradient that the call's node cannot show: the ones computed from it,
  /// and itself if its hooks have stayed inside.
  std::vector<std::vector<uint32_t>> users;
  std::vector<Hoisted> hoisted;
  std::unordered_map<const engine::HookEntry*, State> states;
  std::unordered_map<const engine::HookEntry*, uint32_t> retained;  // The root that retains its gradient there.
  bool has_user_code = false;
  bool runs_once = false;  // Whether a pass frees something.

  /// Its backward programs, latest first: one for each set of gradients that has been given and wanted.
  mutable Lock variants_lock;
  mutable std::vector<std::shared_ptr<const Variant>> variants;
};

/// One pass through an inner graph.
struct InnerCall {
  TensorList grads;          // For each root. Any may be undefined.
  std::vector<bool> wanted;  // For each sink.
  TensorList kept, states;
};

/// A gradient for each sink, and then for each root the one that it retains. Any may be undefined. `apply` stands for
/// each member's own.
variable_list run_inner_graph(const InnerGraph& graph, const InnerCall& call,
                              FunctionRef<void(size_t member, engine::Invocation& call)> apply);

/// The same on fakes of the thread's recorder, computing again what the nodes had saved.
variable_list trace_inner_graph(const InnerGraph& graph, const InnerCall& call);

/// Records that pass on its own. `lifted` has the call's gradients, kept tensors and states, in that order. The effects
/// fill the slots that stand for the results.
Recording record_inner_graph(const InnerGraph& graph, const LiftedList& lifted, std::vector<bool> wanted);

/// Lets the thread's recorder compute the forward values, given fakes for those that are kept.
dispatch::Splice splice_of(const InnerGraph& graph, ArrayRef<Array> kept);

/// One of the graph's hooks, with a call's `states`.
std::shared_ptr<Hook> bind_hook(std::shared_ptr<const InnerGraph> graph, const engine::HookEntry& entry,
                                TensorList states);

/// Throws, since part of a root's gradient stays inside the call. `what` completes "cannot ... the result".
[[noreturn]] void fail_on_hidden_gradient(const InnerGraph& graph, uint32_t root, std::string_view what);

/// That `what` for a hook on a tensor, or a request to retain its gradient.
inline const char* wish_of(const engine::HookEntry& entry) {
  return entry.hook ? "run a hook on" : "retain the gradient of";
}

inline constexpr const char* kCompiledNodeName = "CompiledFunctionBackward";

}  // namespace astern::tracing
