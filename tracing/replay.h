// Runs the steps of a walk on fake tensors, and records what they do.
#pragma once

#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "dispatch/recorder.h"
#include "tracing/boundary.h"
#include "tracing/promises.h"
#include "tracing/walk.h"

namespace astern::tracing {

/// What becomes of one of the boundary's results.
struct Effect {
  enum class Kind : uint8_t {
    kFillSlot,    // `target` is the slot.
    kSetGrad,     // `target` is the lifted leaf whose `.grad` it replaces.
    kAccumulate,  // For this kind and `kRetain`, `target` is the visit.
    kRetain,
  };

  Kind kind;
  int32_t target;
  int32_t result;  // Negative for an undefined tensor.
  bool is_last_use = false;

  bool operator==(const Effect&) const = default;
};

/// All that some steps do: a dataflow, and then effects. A recording that is cached holds no tensor, node or hook.
struct Recording {
  std::shared_ptr<const compiler::PackedDataflow> dataflow;  // Null if there is no arithmetic.
  std::shared_ptr<const dispatch::Subprogram> subprogram;    // The same, for a tape.
  Boundary boundary;
  /// The effects on slots come first, then the `.grad`s that are replaced, then the rest in the order of their steps.
  std::vector<Effect> effects;
  /// Whether the user's traced code could make the dataflow throw.
  bool may_fault = false;
  std::vector<Fingerprint> fingerprints;  // One for each step that runs the user's traced code.

  size_t steps_done = 0;
  /// If set, the step after the first `steps_done` threw this, and the recording includes what that step did until
  /// then.
  std::exception_ptr failure;
  /// If set, the user's code has kept fakes. Running that code again would repeat what it did to them, so the recording
  /// serves this pass, and no other.
  std::shared_ptr<KeptBySteps> kept;
};

constexpr const char* kKeepsFake = "keeps a tensor beyond its trace";

/// A step that must run on real tensors.
struct Refusal {
  size_t visit;
  std::string action;           // Completes "it ...". Empty if the step did nothing wrong.
  bool breaks_promise = false;  // If so, no code of that type is traced again.
};

struct Replayed {
  Recording recording;  // Of no use if there are refusals.
  std::vector<Refusal> refusals;
};

/// `progress` is where the walk began. It is used during the replay, and left as it was. No data is touched.
Replayed replay(const Walk& walk, engine::Progress& progress);

/// Leaves in the slots what a step that cannot be traced is most likely to leave: a hook changes no layout, and a
/// backward function gives a contiguous gradient for each input. The new tensors have no data.
void predict(const engine::Plan& plan, const engine::Step& step, engine::Progress& progress);

}  // namespace astern::tracing
