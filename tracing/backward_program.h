// A backward pass as the cache holds it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cache/offsets.h"
#include "tracing/compilation.h"
#include "tracing/replay.h"

namespace astern::tracing {

/// A segment's steps, compiled for what one walk found.
struct Variant {
  /// Call this only after the compilation has finished. It is null if there is no arithmetic.
  const compiler::Executable* executable() const { return compilation->program()->impl()->executable(segment); }

  cache::Signature signature;
  Recording recording;
  std::shared_ptr<const Compilation> compilation = nullptr;
  size_t segment = 0;                  // The index of this segment in the compilation's graph.
  mutable engine::Rounds rounds = {};  // Counts the variant's runs, if its recording has fingerprints.
  mutable engine::Checks checks = {};
};

/// Makes a variant that has a graph to itself. The graph is still to be compiled.
std::shared_ptr<const Variant> make_variant(cache::Signature signature, Recording recording);

/// Which step of a pass comes next.
struct StepId {
  uint32_t task;
  engine::Phase phase;

  bool operator==(const StepId&) const = default;
};

/// Steps that run as one dataflow, and then perhaps a call: a step that the eager engine runs on real tensors.
///
/// What a call leaves behind is only predicted when the pass is compiled. So a segment walks its steps again on entry,
/// and gets another variant if they, or their tensors, are not as predicted.
class PassSegment {
 public:
  size_t num_steps = 0;
  std::optional<StepId> next;  // The step that follows the segment; nothing at the end of the pass.
  bool ends_in_call = false;
  std::shared_ptr<const Variant> planned;  // Null if the steps throw on what was predicted.

  /// The variant with this signature, or null.
  std::shared_ptr<const Variant> find(const cache::Signature& signature) const;
  bool has_room() const;
  void add(std::shared_ptr<const Variant> variant) const;

 private:
  static constexpr size_t kMostVariants = 8;

  mutable std::vector<std::shared_ptr<const Variant>> unplanned_;  // Under one mutex for all segments.
};

struct BackwardProgram {
  /// Whether traced code has kept fakes, which only a run of this program can make real.
  bool has_kept_fakes() const;

  cache::Offsets offsets;  // Those of the whole pass.
  std::vector<PassSegment> segments;
  std::shared_ptr<const Compilation> compilation;
  /// Whether the program has one segment, traced from the same walk that gave the cache key. That walk then need not be
  /// taken again.
  bool is_whole = false;
  int64_t num_hooks = 0;  // Counts both traced and lifted hooks.
};

}  // namespace astern::tracing
