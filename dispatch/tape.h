// Deferred calls. While a thread has a tape, its `prim::` calls are appended to that, and their results are pending:
// they have shapes, and all else that the layers above look at, but no memory. The tape is flushed when a value is
// needed, when it is full, or at the end of the call, and then runs as one program. Nothing above `prim::` knows.
#pragma once

#include <array>
#include <memory>

#include "core/lock.h"
#include "core/scoped_value.h"
#include "dispatch/pending.h"
#include "dispatch/tape_log.h"

namespace astern::dispatch {

/// Decides how a flushed tape runs.
class TapeRunner {
 public:
  /// Must pass the closed log to a `TapeProgram` or to `run_op_by_op`. It is called by the thread that needs a value,
  /// whose own tape is paused meanwhile. If it throws, the pending values are lost.
  virtual void run(TapeLog& log, const Cut& cut) = 0;
  /// Called after a flush that the tape's own thread has caused by reading a tensor, outside hooks. It may throw.
  virtual void note_read(const Cut& cut) = 0;

 protected:
  ~TapeRunner() = default;
};

/// Only its own thread appends to a tape, but any may flush it. Tapes are reused and never destroyed, so a thread that
/// has found one in a storage may always lock it.
class Tape final : public PendingWriter {
 public:
  /// This thread's, or null.
  static Tape* active() { return current_; }

  /// Gives the thread a tape, which must be flushed before the scope ends.
  class Scope {
   public:
    [[nodiscard]] explicit Scope(TapeRunner& runner);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

    Tape& tape() const { return tape_; }

   private:
    Tape& tape_;
    ScopedValue<Tape*> installed_{current_, &tape_};
  };

  /// While one exists, this thread's ops run at once. Those that need a pending value flush its tape.
  class Pause {
    ScopedValue<Tape*> installed_{current_, nullptr};
  };

  /// Marks a stretch of this thread's ops. It does nothing if the thread has no tape.
  class Stretch {
   public:
    enum Kind : uint8_t {
      kHook,      // The user's hooks may read values even under `strict`.
      kBackward,  // Hooks run here too. Backward is also a section of its own in the dataflow.
      kInRange,   // The library has made all indices and divisors itself, so no flush is needed to check them.
      kNumKinds,
    };

    [[nodiscard]] explicit Stretch(Kind kind) : depth_(current_ != nullptr ? &current_->depths_[kind] : nullptr) {
      if (depth_ != nullptr) ++*depth_;
    }
    Stretch(const Stretch&) = delete;
    Stretch& operator=(const Stretch&) = delete;
    ~Stretch() {
      if (depth_ != nullptr) --*depth_;
    }

   private:
    int* depth_;
  };

  TapeRunner& runner() const { return *runner_; }

  /// A pending storage of `size` elements, which is not 0.
  std::shared_ptr<Storage> make_storage(Dtype dtype, int64_t size, Device device);

  // These two first throw what the work would throw for a bad index or divisor.

  void append(const compiler::Operation& operation, ArrayRegions operands, ArrayRegions results);
  /// The outputs, which are pending, are appended to `outputs`.
  void append(const std::shared_ptr<const Subprogram>& subprogram, ArrayRef<Argument> arguments, Storages& outputs);

  /// Takes over a rematerialisation, whose outputs exist already, unless they have expired.
  void adopt(const std::shared_ptr<const Subprogram>& subprogram, ArrayRef<Argument> arguments,
             ArrayRef<std::weak_ptr<Storage>> outputs);

  void flush(const Cut& cut);
  void flush_if_reading(const Storage& storage, const Cut& cut);
  void finish(Storage& storage, const Cut& cut) override;

 private:
  friend class TapeList;
  struct Index;
  /// A range of a storage that the next entry uses.
  struct Access {
    const std::shared_ptr<Storage>* storage;  // Null for a number that has no storage. `offset` is then its bits.
    int64_t offset, size;
    Dtype dtype;
    bool is_written;
    int32_t held = -1;  // Once it has been claimed, its position in the log's list, if the tape holds it.
  };
  using Accesses = SmallVector<Access, 16>;

  Tape();
  ~Tape() = delete;

  bool is_in(Stretch::Kind kind) const { return depths_[kind] > 0; }
  std::shared_ptr<Storage> values_of(const std::shared_ptr<Storage>& storage);
  void check_operands(const compiler::Operation& operation, ArrayRegions operands);
  void add_entry(Accesses& accesses, FunctionRef<void()> write);
  bool claim(Access& access);
  int32_t hold(const std::shared_ptr<Storage>& storage);
  int32_t hold_copy(const Access& access);
  bool keeps_too_much_alive();
  void wait_for(const Access& access);
  int32_t add_new(const std::shared_ptr<Storage>& storage, Dtype dtype, int64_t size, Device device);
  void add_use(const Access& access, int64_t offset, IntArrayRef strides);
  TapeLog::Slot view_of(const Access& access);
  static Accesses accesses_of(const Subprogram& subprogram, ArrayRef<Argument> arguments);
  void add_call(const std::shared_ptr<const Subprogram>& subprogram, const Accesses& accesses,
                FunctionRef<std::shared_ptr<Storage>(size_t output)> storage_of);
  void start_afresh();

  static inline constinit thread_local Tape* current_ = nullptr;

  RecursiveLock lock_;  // For the members down to `is_flushing_`.
  TapeLog log_;
  std::unique_ptr<Index> index_;
  int64_t bytes_since_count_ = 0;     // Of the storages that it has begun to hold since it last counted them.
  bool uses_exposed_memory_ = false;  // Whether it must be flushed before other code can touch that memory.
  bool is_flushing_ = false;

  TapeRunner* runner_ = nullptr;
  std::array<int, Stretch::kNumKinds> depths_ = {};
  std::atomic<bool> is_taken_ = true;
  Tape* next_ = nullptr;  // In the list of all tapes.
};

}  // namespace astern::dispatch
