#pragma once

#include "core/function_ref.h"
#include "dispatch/tape.h"

namespace astern::dispatch {

/// All the tapes of the process. `fork` waits until none is in the middle of an entry or a flush, so a child can still
/// run what the other threads had deferred.
class TapeList {
 public:
  /// One that no thread is using. It is made if there is none.
  static Tape& take();
  static void give_back(Tape& tape) { tape.is_taken_.store(false, std::memory_order_release); }

  static void for_each(FunctionRef<void(Tape&)> visit);

 private:
  static void lock_all();
  static void unlock_all();
};

}  // namespace astern::dispatch
