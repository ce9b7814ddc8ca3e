#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "compiler/packed_dataflow.h"
#include "compiler/runtime/executable.h"
#include "core/function_ref.h"

namespace astern::dispatch {

using Storages = std::vector<std::shared_ptr<Storage>>;

using ValuesOf = FunctionRef<std::shared_ptr<Storage>(const std::shared_ptr<Storage>&)>;

/// Where one input of a subprogram lies.
struct Argument {
  const std::shared_ptr<Storage>* storage;  // Null for a number that has no storage.
  int64_t offset;                           // In elements. For such a number, its bits.
};

/// A recorded dataflow that goes on a tape as one entry, and is expanded only when that tape is compiled: a composite,
/// a segment of backward, or a rematerialisation. It gets code of its own only if it has to run alone. Thread-safe.
class Subprogram {
 public:
  enum class Origin : uint8_t { kComposite, kBackward, kRematerialisation };

  Subprogram(const compiler::Dataflow& dataflow, Origin origin);

  const std::shared_ptr<const compiler::PackedDataflow>& dataflow() const { return dataflow_; }
  Origin origin() const { return origin_; }
  /// No other subprogram has had this number.
  int64_t number() const { return number_; }

  /// What each input or output of the dataflow is. It saves a tape from looking among the nodes.
  struct Port {
    int64_t size;
    Dtype dtype;
    Device device;
    bool is_written = false;
  };
  ArrayRef<Port> inputs() const { return inputs_; }
  ArrayRef<Port> outputs() const { return outputs_; }

  /// Runs it at once, after what is pending on its arguments, and appends its outputs.
  void run(ArrayRef<Argument> arguments, Storages& outputs) const;
  /// Puts it on this thread's tape, or runs it if there is none.
  static void perform(const std::shared_ptr<const Subprogram>& subprogram, ArrayRef<Argument> arguments,
                      Storages& outputs);
  /// As `run`, for a caller that has seen to what is pending.
  void run_regardless(ArrayRef<Argument> arguments, Storages& outputs) const;

  /// Throws what a run would throw for a bad index or a zero divisor, by computing only what decides that.
  /// `values_of` gives a storage that holds an argument's values now.
  void check_operands(ArrayRef<Argument> arguments, ValuesOf values_of) const;

 private:
  // Code that is generated when it is first needed. Threads that race may each generate it.
  class LazyCode {
   public:
    template <class Make>
    const compiler::Executable& get(const Make& make);

   private:
    std::atomic<const compiler::Executable*> code_ = nullptr;
    std::shared_ptr<const compiler::Executable> owner_;
  };

  const compiler::Executable& executable() const;

  std::shared_ptr<const compiler::PackedDataflow> dataflow_;
  Origin origin_;
  int64_t number_;
  std::vector<Port> inputs_, outputs_;
  std::shared_ptr<const compiler::PackedDataflow> checks_;  // The part that can fault. Null if there is none.
  std::vector<bool> is_checked_;                            // For each input, whether that part reads it.
  mutable LazyCode code_, checking_code_;
};

}  // namespace astern::dispatch
