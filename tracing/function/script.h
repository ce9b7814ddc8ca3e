// All that a call of a compiled function does besides arithmetic, as plain data.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "astern/compiler/ir.h"
#include "engine/node_impl.h"
#include "engine/tensor_impl.h"

namespace astern::tracing {

struct InnerGraph;

/// Names one of the real tensors that a call deals with: one that it finds, makes, or gets from a hook.
using Slot = int32_t;
inline constexpr Slot kNoSlot = -1;  // An undefined tensor.

/// Where a dataflow's input lies, or a tensor that is made.
struct Memory {
  enum class Space : uint8_t { kTensor, kNumber, kOutput };

  Space space;
  int32_t index;  // A slot; or it counts the call's numbers, or the outputs of all its stages.

  bool operator==(const Memory&) const = default;
};

/// A tensor that escapes from the program.
struct Made {
  Slot slot;
  Memory memory;
  Layout layout;    // In a tensor, the offset counts from that one's.
  Slot base;        // Of a view.
  Slot counter;     // Whose version counter it has, which may be its own,
  int64_t version;  // and then starts from this.
  engine::ViewKind view_kind;
  bool is_inference;
};

/// A call of an ordinary hook.
struct HookCall {
  ir::Call shown;
  Slot leaf;
  int32_t list, position;  // In the survey's hooks.
  HookKind kind;
  Slot grad;
  Slot result = kNoSlot;  // For the gradient that goes on, if the hook may replace it.
  std::optional<GradBucket> bucket = {};
};

/// One dataflow, with what comes before and after it. Ordinary hooks, which may read and change anything, cut a call
/// into stages. The trace goes on as if they changed only elements, and each later stage checks what it relies on.
struct Stage {
  struct Supply {
    engine::CallInputSource supplier;
    std::vector<int64_t> key;
    std::vector<Slot> tensors;
    int32_t first_number;
  };
  struct Draw {
    Generator generator;
    uint64_t count;
    int32_t first_number;  // The seed, and then the offset.
  };
  /// A `.grad` that the stage uses.
  struct Grad {
    Slot owner;
    std::optional<Slot> before;  // Nothing if it is not read,
    std::optional<Slot> after;   // or not replaced.

    bool operator==(const Grad&) const = default;
  };
  struct Setting {
    std::weak_ptr<engine::TrackedCell> cell;
    int64_t value;
  };
  /// A leaf that a backward pass reaches.
  struct Leaf {
    Slot slot;
    int32_t list;  // In the survey's hooks.
    bool requires_grad;
  };
  /// A tensor that backward needs as it was when an earlier stage began.
  struct Watch {
    Slot slot;
    int32_t number;
  };
  struct Bump {
    Slot slot;
    int64_t by;
  };
  struct Flag {
    Slot slot;
    bool requires_grad;

    bool operator==(const Flag&) const = default;
  };

  // On entry.
  std::vector<Supply> supplies;
  std::vector<Draw> draws;
  std::vector<Grad> grads;
  std::vector<Watch> watches_begun;
  // Checked on entry, after the first stage.
  std::vector<Slot> in_place;  // Those whose memory it uses.
  std::vector<Setting> settings_read;
  std::vector<Leaf> leaves;
  std::vector<Watch> watches_checked;

  std::vector<Memory> inputs;
  std::vector<int32_t> outputs;

  // Afterwards.
  std::vector<Bump> bumps;
  std::vector<Made> made;
  std::vector<Flag> flags;
  std::vector<Setting> settings_written;
  std::optional<HookCall> call;
  std::vector<Slot> dead_slots;
  std::vector<int32_t> dead_outputs;
};

/// The node from which a call's results get their history.
struct NodeScript {
  std::shared_ptr<const InnerGraph> graph;
  // These go with the graph's lists of the same names.
  std::vector<Slot> roots, sinks, kept, states;
  std::vector<Slot> changed;  // The roots that are inputs, which the function has changed in place.
};

struct Script {
  /// A hook, or a `retain_grad`, that the function puts on one of its inputs.
  struct Registration {
    Slot slot;
    engine::HookTable::Entry entry;
  };
  struct Shape {
    engine::GradSpec spec;
    Dims strides;
  };

  std::vector<Shape> shapes;   // For each slot.
  std::vector<Slot> surveyed;  // For each of the survey's tensors.
  int32_t num_numbers = 0, num_outputs = 0, num_watches = 0;

  std::vector<Stage> stages;
  std::vector<Registration> registrations;
  std::optional<NodeScript> node;
  std::vector<Slot> results;
};

}  // namespace astern::tracing
