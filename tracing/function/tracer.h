// Runs a user's function once, on stand-ins, and finds out all that a later call must check and do.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "astern/tracing/compile.h"
#include "compiler/dataflow.h"
#include "compiler/graph.h"
#include "engine/node_impl.h"
#include "engine/random_source.h"
#include "tracing/function/script_writer.h"
#include "tracing/function/survey.h"

namespace astern::tracing {

/// What has become of the fakes that a function has kept beyond its trace.
enum class Kept : uint8_t {
  kNone,
  kAsIfItHadRun,  // They are real now, and are what the call would have left.
  kInPart,        // Some lack their values or their history, so the call should be made again, plainly.
  kBeyondRepair,  // The same, but that would update one of them a second time.
};

struct TracedFunction {
  Premises premises;
  /// What it does that a program could not repeat, completing "it ...". If there is such a thing, the rest is empty.
  std::optional<std::string> refusal;
  std::vector<compiler::Segment> segments;  // One for each stage.
  Script script;
  std::any shape;
  detail::Flattened numbers;                                 // Those in the result.
  std::shared_ptr<const compiler::Dataflow> users_backward;  // See `try_backward`.
  bool runs_backward = false;
  Kept kept = Kept::kNone;
  variable_list inputs;  // The function may have been the last to hold one.
};

/// Whether the two have the same lengths and numbers.
bool have_same_numbers(const detail::Flattened& a, const detail::Flattened& b);

/// Changes nothing real, other than making real what the function keeps. An exception of its own passes through.
TracedFunction trace_function(const detail::Flattened& arguments, const detail::FlatFunction& function);

/// One attempt at that. What inputs share, and which hooks cannot be traced, shows only at the end, and takes another.
class FunctionTracer final : engine::FunctionTrace, engine::RandomSource {
 public:
  /// What an input shares with others, of which one is written. `memory` and `version` are positions in the survey.
  struct Join {
    int32_t memory, version;
    int64_t offset, size;  // In that memory, and of it.

    bool operator==(const Join&) const = default;
  };
  using Joins = std::map<int32_t, Join>;

  /// A real tensor that the function has used.
  struct StandIn {
    Tensor fake;
    Slot slot;
    int32_t position;                           // In the survey.
    std::shared_ptr<engine::NodeImpl> outside;  // Stands for its history, if it has one.
    compiler::Value input;
    bool can_be_saved;   // Whether backward could read it where it is, rather than a copy.
    bool requires_grad;  // As of the start of the stage.
    bool has_seen_grad = false;
    std::optional<int32_t> hook_list = {};
  };

  FunctionTracer(const detail::Flattened& arguments, Joins& joins);
  ~FunctionTracer();

  /// Nothing if another attempt is needed, for which the joins are then brought up to date.
  std::optional<TracedFunction> trace(const detail::FlatFunction& function);

  // For the passes that the function runs, and for the graph that it leaves.

  ScriptWriter& writer() { return writer_; }
  const std::deque<StandIn>& stand_ins() const { return stand_ins_; }
  /// The input at which a gradient for this node leaves the function, or null.
  StandIn* input_behind(engine::NodeImpl& node);
  /// The number of the survey's list of the hooks that the real tensor has.
  int32_t list_hooks(StandIn& input);
  const std::vector<Survey::SeenHook>& hooks(int32_t list) const { return survey_.hooks()[list]; }
  Tensor stand_in_at(int32_t position);
  /// Ends the stage with a call.
  void cut(HookCall call);
  void ask_for_another_attempt() { is_provisional_ = true; }

 private:
  struct Setting {
    std::weak_ptr<engine::TrackedCell> cell;
    int64_t value;
    size_t stage;  // The last to use it.
  };

  const Tensor& stand_in_for(const Tensor& real) override;
  Tensor real_tensor_of(const Tensor& stand_in) override;
  void expose_grad(engine::TensorImpl& stand_in, bool is_read) override;
  std::pair<Tensor, Tensor> numbers_of(Generator::Position position) override;
  int64_t read(const std::shared_ptr<engine::TrackedCell>& cell) override;
  void write(const std::shared_ptr<engine::TrackedCell>& cell, int64_t value) override;
  std::pair<variable_list, variable_list> supply(engine::CallInputSource supplier) override;
  void expect_unchanged(const engine::Version& counter, uint64_t since_sequence_nr) override;
  void check_pass(ArrayRef<engine::Edge> roots, ArrayRef<engine::Edge> inputs) override;
  void run(engine::Pass& pass) override;
  Generator::Position reserve(const Generator& generator, uint64_t count) override;

  /// Returns the position of the first tensor that it finds.
  int32_t take(Probe probe);
  const Tensor& real_at(int32_t position) const;
  StandIn& input_at(int32_t position);
  StandIn& input_for(const engine::TensorImpl& fake);
  void run_function(const detail::FlatFunction& function, TracedFunction& traced);
  void commit_state();
  void take_registrations(StandIn& input);
  bool finish(TracedFunction& traced);
  Joins find_joins() const;

  const detail::Flattened& arguments_;
  Joins& joins_;
  Survey survey_;
  std::vector<Probe> probes_;
  ScriptWriter writer_;
  bool is_provisional_ = false;
  bool has_run_backward_ = false;

  std::deque<StandIn> stand_ins_;
  std::unordered_map<int32_t, StandIn*> by_position_;
  std::unordered_map<const engine::TensorImpl*, StandIn*> by_captured_;
  std::unordered_map<const void*, StandIn*> by_fake_;  // By the stand-in itself, and by its `outside`.
  std::map<int32_t, std::shared_ptr<Storage>> joined_memory_;
  std::map<int32_t, std::shared_ptr<engine::Version>> joined_versions_;

  std::unordered_map<const engine::TrackedCell*, Setting> settings_;
  std::vector<std::pair<Tensor, Tensor>> draws_;
};

}  // namespace astern::tracing
