// A backward pass as the cache holds it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tracing/compilation.h"
#include "tracing/replay.h"

namespace astern::tracing {

/// A segment's steps, compiled for what one walk found.
struct Variant {
  /// Only once the compilation has finished. Null if there is no arithmetic.
  const compiler::Executable* executable() const { return compilation->program()->impl()->executable(segment); }

  cache::Signature signature;
  Recording recording;
  std::shared_ptr<const Compilation> compilation = nullptr;
  size_t segment = 0;                  // Of that one's graph.
  mutable engine::Rounds rounds = {};  // Of its runs, if it has fingerprints.
  mutable engine::Checks checks = {};
};

/// One that has a graph to itself, which is still to be compiled.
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
  std::optional<StepId> next;  // Nothing at the end of the pass.
  bool ends_in_call = false;
  std::shared_ptr<const Variant> planned;  // Null if the steps throw on what was predicted.

  /// Null if there is none.
  std::shared_ptr<const Variant> find(const cache::Signature& signature) const;
  bool has_room() const;
  void add(std::shared_ptr<const Variant> variant) const;

 private:
  static constexpr size_t kMostVariants = 8;

  mutable std::vector<std::shared_ptr<const Variant>> unplanned_;  // Under one mutex for all segments.
};

struct BackwardProgram {
  /// Whether traced code has kept fakes, which only a run of this program can make real.
  bool has_keeping() const;

  std::vector<PassSegment> segments;
  std::shared_ptr<const Compilation> compilation;
  /// Whether its only segment was traced from the walk that is its key, which therefore need not be taken again.
  bool is_whole = false;
  int64_t num_hooks = 0;  // Traced and lifted.
};

}  // namespace astern::tracing
