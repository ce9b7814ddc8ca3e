#include "dispatch/pending.h"

#include "core/check.h"
#include "dispatch/tape_list.h"

namespace astern::dispatch {
namespace {

class LostWriter final : public PendingWriter {
 public:
  void finish(Storage& /*storage*/, const Cut& /*cut*/) override {
    fail("this tensor has no values, because the compiled call that was to compute them has failed");
  }
};

}  // namespace

// One writer may hand the storage on to another, as a tape does to a rematerialisation.
void finish_writes(Storage& storage, const Cut& cut) {
  while (PendingWriter* writer = storage.pending().writer.load(std::memory_order_acquire)) writer->finish(storage, cut);
}

void finish_reads(Storage& storage, const Cut& cut, const PendingWriter* except) {
  TapeList::for_each([&](Tape& tape) {
    if (&tape != except) tape.flush_if_reading(storage, cut);
  });
}

void fulfil(Storage& storage, Storage&& donor) {
  storage.adopt(std::move(donor));
  storage.pending().slot = -1;
  storage.pending().writer.store(nullptr, std::memory_order_release);
}

PendingWriter& lost_writer() {
  static constinit LostWriter instance;
  return instance;
}

}  // namespace astern::dispatch
