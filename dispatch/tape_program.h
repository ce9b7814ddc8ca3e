// The two ways in which a flushed tape runs: as one program, or op by op. Either gives the tape's pending storages
// their contents.
#pragma once

#include <memory>
#include <vector>

#include "dispatch/tape_log.h"

namespace astern::dispatch {

/// A tape as a dataflow. It serves every log that has the same signature, and holds none of their storages.
///
/// The dataflow's inputs are the log's inputs, and then its numbers. Its outputs are the new slots that stay in use,
/// and then the sources of the rematerialisation, if there is one.
class TapeProgram {
 public:
  /// The log must be closed.
  explicit TapeProgram(const TapeLog& log);

  const std::shared_ptr<const compiler::PackedDataflow>& dataflow() const { return dataflow_; }

  /// The dataflow's inputs, which point into the log.
  static std::vector<compiler::InputMemory> bind(TapeLog& log);
  /// Moves the large storages that nothing else holds into those inputs, so that a run can free each after its last
  /// use.
  static void hand_over(TapeLog& log, std::vector<compiler::InputMemory>& inputs);
  /// Undoes that after a run has thrown. Returns false if the run has gone too far for the log to run again.
  static bool take_back(TapeLog& log, std::vector<compiler::InputMemory>& inputs);
  /// Hands the outputs of a run to the log's storages.
  void deliver(const TapeLog& log, Storages& outputs) const;

 private:
  void plan_rematerialisation(const TapeLog& log, compiler::Dataflow& dataflow);

  std::shared_ptr<const compiler::PackedDataflow> dataflow_;
  std::vector<int32_t> stored_, rematerialised_;
  std::shared_ptr<const Subprogram> rematerialisation_;  // Null if every slot that stays in use is stored.
  std::vector<int32_t> sources_;  // For each of its inputs: a position in the log's numbers, or -1 for the next output.
};

/// Runs a closed log without a program. If an op fails, it runs those that do not need its result, and then throws.
void run_op_by_op(const TapeLog& log);

/// The contents that a new slot has at the end of a log that is still open. Nothing changes.
std::shared_ptr<Storage> preview(TapeLog log, int32_t slot);

}  // namespace astern::dispatch
