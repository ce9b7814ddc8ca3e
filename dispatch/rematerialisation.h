// A tensor that only backward needs is often cheaper to compute again, inside a fused kernel, than to store. A tape's
// program may then store fewer and smaller values instead, and leave the saved tensors pending on those.
#pragma once

#include <memory>
#include <vector>

#include "core/lock.h"
#include "dispatch/pending.h"
#include "dispatch/subprogram.h"

namespace astern::dispatch {

class Tape;

/// The writer of such tensors, whose storages own it. Thread-safe.
class Rematerialisation final : public PendingWriter {
 public:
  /// One input of the subprogram: a storage that nothing else can see, or else a number.
  struct Source {
    std::shared_ptr<Storage> storage;
    int64_t bits = 0;
  };

  /// Makes a rematerialisation the writer of `outputs`, which must be alive.
  static void begin(std::shared_ptr<const Subprogram> subprogram, std::vector<Source> sources,
                    std::vector<std::weak_ptr<Storage>> outputs);

  void finish(Storage& storage, const Cut& cut) override;
  /// Makes this thread's tape the writer, so that the work fuses with its users. Does nothing if it is done already.
  void move_to(Tape& tape);

 private:
  std::vector<Argument> arguments() const;
  void let_go();

  Lock lock_;
  std::shared_ptr<const Subprogram> subprogram_;  // Null once it has been run or moved.
  std::vector<Source> sources_;
  std::vector<std::weak_ptr<Storage>> outputs_;
};

}  // namespace astern::dispatch
