#include "dispatch/tape.h"

#include <algorithm>

#include "compiler/graph_fields.h"
#include "core/check.h"
#include "core/flat_map.h"
#include "core/gpu.h"
#include "dispatch/rematerialisation.h"
#include "dispatch/side_effects.h"
#include "dispatch/tape_list.h"
#include "dispatch/tape_program.h"
#include "kernels/fault.h"

namespace astern::dispatch {
namespace {

using Slot = TapeLog::Slot;

constexpr size_t kMostEntries = 8192;                       // The time to compile a tape grows with its length.
constexpr int64_t kMostBytesKeptAlive = int64_t{64} << 20;  // In inputs that would otherwise have been freed.
// Exposed memory may change unseen. So a tape reads a copy of it up to this size, and otherwise runs at once.
constexpr int64_t kMostBytesCopied = int64_t{256} << 10;
// An operand shares the slot of an earlier one at the same offset, if that is among the storage's latest few.
constexpr int kViewsSearched = 4;

constexpr Cut kFull{"its length"}, kOtherThread{"another thread"}, kExposed{"memory that a pointer refers to"};

// The words are the subprogram's origin, its number, and the size of its first input.
std::string describe_subprogram(IntArrayRef words) {
  constexpr std::array kNames{"a fused op", "a segment of backward", "a rematerialisation"};
  return fmt::format("{} (#{}, on {} elements)", kNames[words[0]], words[1], words[2]);
}

constexpr cache::Field kPrimitive{"an operation", compiler::describe_operation, cache::FieldRole::kHeading};
constexpr cache::Field kSubprogram{"an operation", describe_subprogram, cache::FieldRole::kHeading};

int64_t bytes_of(int64_t size, Dtype dtype) { return size * static_cast<int64_t>(elementSize(dtype)); }

// What follows an error depends on the data, if the function catches it.
void run_check(FunctionRef<void()> check) {
  try {
    check();
  } catch (const kernels::BadOperand&) {
    SideEffectWatch::note("meets a bad index or divisor");
    throw;
  }
}

}  // namespace

struct Tape::Index {
  FlatMap<const Storage*, int32_t> held;  // Positions in the log's list.
};

Tape::Tape() : index_(std::make_unique<Index>()) {}

Tape::Scope::Scope(TapeRunner& runner) : tape_(TapeList::take()) { tape_.runner_ = &runner; }

Tape::Scope::~Scope() { TapeList::give_back(tape_); }

std::shared_ptr<Storage> Tape::make_storage(Dtype dtype, int64_t size, Device device) {
  auto storage = make_small<Storage>(Storage::WithoutMemory(), bytes_of(size, dtype), device);
  const RecursiveLock::Guard guard(lock_);
  add_new(storage, dtype, size, device);
  return storage;
}

// `storage` is null for an output that nothing can read.
int32_t Tape::add_new(const std::shared_ptr<Storage>& storage, Dtype dtype, int64_t size, Device device) {
  const auto slot = static_cast<int32_t>(log_.new_storages.size());
  log_.new_storages.push_back({storage, size, dtype, device});
  if (!storage) return slot;
  storage->pending().slot = slot;
  storage->pending().writer.store(this, std::memory_order_release);
  return slot;
}

// A frozen call has to stay one program, and is seldom watched. So it can afford to compute a value twice.
std::shared_ptr<Storage> Tape::values_of(const std::shared_ptr<Storage>& storage) {
  if (SideEffectWatch::is_undisturbed()) {
    const RecursiveLock::Guard guard(lock_);
    const Storage::Pending& pending = storage->pending();
    if (pending.writer == this && pending.slot >= 0) return preview(log_, pending.slot);
  }
  before_reading(*storage, kOperandCheck);
  return storage;
}

// A division faults by its divisor alone, so dividing that by itself needs less.
void Tape::check_operands(const compiler::Operation& operation, ArrayRegions operands) {
  const bool divides = operation.applies(Op::kDiv) || operation.applies(Op::kRem);
  std::array checked{operands[divides ? 1 : 0], operands[1]};
  std::array<Array, 2> arrays;
  for (size_t i = 0; i < checked.size(); ++i) {
    arrays[i] = Array(values_of(checked[i].array->storage()), checked[i].array->dtype(), {});
    checked[i].array = &arrays[i];
  }
  const Device device = arrays[arrays[0].device().is_cpu() ? 1 : 0].device();
  const Array scratch = Array::allocate(operation.dtype, Layout::contiguous(operation.extents), device);
  run_now(operation, checked, ArrayRegion{&scratch, {0, scratch.strides()}});
}

void Tape::append(const compiler::Operation& operation, ArrayRegions operands, ArrayRegions results) {
  if (operation.can_fault() && !is_in(Stretch::kInRange)) run_check([&] { check_operands(operation, operands); });
  Accesses accesses;
  for (const bool is_result : {false, true}) {
    for (const auto& [array, region] : is_result ? results : operands) {
      accesses.push_back(
          {&array->storage(), array->layout().offset, array->layout().span(), array->dtype(), is_result});
    }
  }
  add_entry(accesses, [&] {
    add_operation(log_.signature, kPrimitive, operation, results[0].array->device());
    const auto first_word = static_cast<uint32_t>(log_.signature.words().size());
    const auto first_use = static_cast<uint32_t>(log_.offsets.size());
    for (size_t i = 0; i < accesses.size(); ++i) {
      const compiler::Region& region = (i < operands.size() ? operands[i] : results[i - operands.size()]).region;
      add_use(accesses[i], region.offset, region.strides);
    }
    log_.operations.push_back(operation);
    log_.entries.push_back({nullptr, static_cast<int32_t>(log_.operations.size() - 1), first_word, first_use,
                            static_cast<uint32_t>(accesses.size()), static_cast<uint32_t>(operands.size()),
                            is_in(Stretch::kBackward)});
  });
}

void Tape::append(const std::shared_ptr<const Subprogram>& subprogram, ArrayRef<Argument> arguments,
                  Storages& outputs) {
  if (!is_in(Stretch::kInRange)) {
    run_check([&] { subprogram->check_operands(arguments, [&](const auto& storage) { return values_of(storage); }); });
  }
  const size_t first = outputs.size();
  for (const auto& [size, dtype, device, is_written] : subprogram->outputs()) {
    outputs.push_back(make_small<Storage>(Storage::WithoutMemory(), bytes_of(size, dtype), device));
  }
  Accesses accesses = accesses_of(*subprogram, arguments);
  add_entry(accesses, [&] { add_call(subprogram, accesses, [&](size_t i) { return outputs[first + i]; }); });
}

void Tape::adopt(const std::shared_ptr<const Subprogram>& subprogram, ArrayRef<Argument> arguments,
                 ArrayRef<std::weak_ptr<Storage>> outputs) {
  const RecursiveLock::Guard guard(lock_);
  Accesses accesses = accesses_of(*subprogram, arguments);
  for (Access& access : accesses) claim(access);  // Nothing else can see those storages.
  add_call(subprogram, accesses, [&](size_t i) { return outputs[i].lock(); });
}

Tape::Accesses Tape::accesses_of(const Subprogram& subprogram, ArrayRef<Argument> arguments) {
  Accesses accesses;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto& [size, dtype, device, is_written] = subprogram.inputs()[i];
    if (size > 0) accesses.push_back({arguments[i].storage, arguments[i].offset, size, dtype, is_written});
  }
  return accesses;
}

void Tape::add_call(const std::shared_ptr<const Subprogram>& subprogram, const Accesses& accesses,
                    FunctionRef<std::shared_ptr<Storage>(size_t output)> storage_of) {
  log_.signature.add(kSubprogram, {static_cast<int64_t>(subprogram->origin()), subprogram->number(),
                                   accesses.empty() ? 0 : accesses[0].size});
  const auto first_word = static_cast<uint32_t>(log_.signature.words().size());
  const auto first_use = static_cast<uint32_t>(log_.offsets.size());
  for (const Access& access : accesses) add_use(access, access.offset, {});
  auto num_uses = static_cast<uint32_t>(accesses.size());
  for (size_t i = 0; i < subprogram->outputs().size(); ++i) {
    const auto& [size, dtype, device, is_written] = subprogram->outputs()[i];
    if (size == 0) continue;
    const int32_t slot = add_new(storage_of(i), dtype, size, device);
    log_.new_storages[slot].is_used = true;
    log_.add_use({{Slot::Kind::kNew, slot}, 0, size, {}});
    ++num_uses;
  }
  log_.entries.push_back({subprogram, -1, first_word, first_use, num_uses, static_cast<uint32_t>(accesses.size()),
                          is_in(Stretch::kBackward)});
}

// Calls `write` under the lock, once all other work on the storages has gone first.
void Tape::add_entry(Accesses& accesses, FunctionRef<void()> write) {
  while (true) {
    const Access* awaited = nullptr;
    {
      const RecursiveLock::Guard guard(lock_);
      awaited = std::ranges::find_if_not(accesses, [&](Access& access) { return claim(access); });
      if (awaited == accesses.end()) {
        write();
        if (uses_exposed_memory_) return flush(kExposed);
        if (SideEffectWatch::is_undisturbed()) return;
        if (log_.entries.size() >= kMostEntries || keeps_too_much_alive()) flush(kFull);
        return;
      }
    }
    wait_for(*awaited);
  }
}

// A storage has one writer or any number of readers among the tapes. Each side announces itself before it looks for the
// other, so that of two that race, at least one backs off. Returns false if this one must wait.
bool Tape::claim(Access& access) {
  access.held = -1;
  if (access.storage == nullptr || (*access.storage)->is_number()) return true;
  Storage& storage = **access.storage;
  Storage::Pending& pending = storage.pending();
  PendingWriter* writer = pending.writer.load(std::memory_order_acquire);
  if (writer == this && pending.slot >= 0) return true;
  if (writer != nullptr && writer != this) return false;
  if (storage.is_fake()) fail_on_escaped_fake();
  if (storage.is_exposed() && !access.is_written && bytes_of(access.size, access.dtype) <= kMostBytesCopied)
    return true;

  access.held = hold(*access.storage);
  if (writer == this) return true;
  if (!access.is_written) return pending.writer == nullptr;
  if (!pending.writer.compare_exchange_strong(writer, this)) return false;
  const bool is_alone = pending.readers == 1;
  is_alone ? void(log_.held[access.held].is_written = true) : void(pending.writer = nullptr);
  return is_alone;
}

int32_t Tape::hold(const std::shared_ptr<Storage>& storage) {
  const auto [entry, is_new] = index_->held.try_emplace(storage.get(), static_cast<int32_t>(log_.held.size()));
  if (is_new) {
    log_.held.push_back({storage});
    ++storage->pending().readers;
    bytes_since_count_ += storage->bytes();
  }
  return entry->second;
}

bool Tape::keeps_too_much_alive() {
  if (bytes_since_count_ < kMostBytesKeptAlive / 2) return false;
  bytes_since_count_ = 0;
  int64_t bytes = 0;
  for (const TapeLog::HeldStorage& held : log_.held) bytes += held.storage.use_count() == 1 ? held.storage->bytes() : 0;
  return bytes >= kMostBytesKeptAlive;
}

// The lock is not held, since the other work takes the locks of other tapes.
void Tape::wait_for(const Access& access) {
  Storage& storage = **access.storage;
  PendingWriter* writer = storage.pending().writer.load(std::memory_order_acquire);
  if (auto* rematerialisation = dynamic_cast<Rematerialisation*>(writer)) return rematerialisation->move_to(*this);
  if (writer != nullptr && writer != this) return writer->finish(storage, kOtherThread);
  if (access.is_written) finish_reads(storage, kOtherThread, this);
}

// `offset` counts from the start of the storage.
void Tape::add_use(const Access& access, int64_t offset, IntArrayRef strides) {
  Storage* storage = access.storage != nullptr ? access.storage->get() : nullptr;
  if (storage == nullptr || storage->is_number()) {
    log_.numbers.push_back({storage != nullptr ? storage->number_bits() : access.offset, access.dtype,
                            storage != nullptr ? storage->pending().slot : -1});
    return log_.add_use({{Slot::Kind::kNumber, static_cast<int32_t>(log_.numbers.size() - 1)}, 0, 1, strides});
  }
  const int64_t within = offset - access.offset, reach = access.size - within;
  if (access.held >= 0) {
    uses_exposed_memory_ |= storage->is_exposed();
    return log_.add_use({view_of(access), within, reach, strides});
  }
  if (const int32_t slot = storage->pending().slot; slot >= 0) {
    ASTERN_ASSERT(log_.new_storages[slot].dtype == access.dtype);
    log_.new_storages[slot].is_used = true;
    return log_.add_use({{Slot::Kind::kNew, slot}, offset, reach, strides});
  }
  log_.add_use({view_of({nullptr, 0, access.size, access.dtype, false, hold_copy(access)}), within, reach, strides});
}

int32_t Tape::hold_copy(const Access& access) {
  const Storage& exposed = **access.storage;
  const int64_t start = bytes_of(access.offset, access.dtype);
  const auto copy = make_small<Storage>(bytes_of(access.size, access.dtype), exposed.device());
  gpu::copy(copy->device(), copy->data(), copy->device(), static_cast<const char*>(exposed.data()) + start,
            copy->bytes());
  const int32_t position = hold(copy);
  if (SideEffectWatch::is_undisturbed()) {
    log_.held[position].origin = *access.storage;
    log_.held[position].origin_offset = start;
  }
  return position;
}

Slot Tape::view_of(const Access& access) {
  TapeLog::HeldStorage& held = log_.held[access.held];
  int32_t found = held.latest_view;
  for (int searched = 1; found >= 0 && log_.views[found].offset != access.offset; ++searched) {
    found = searched < kViewsSearched ? log_.views[found].previous : -1;
  }
  if (found < 0) {
    found = static_cast<int32_t>(log_.views.size());
    log_.views.push_back({access.held, std::exchange(held.latest_view, found), access.offset, 0, access.dtype});
  }
  TapeLog::View& view = log_.views[found];
  ASTERN_ASSERT(view.dtype == access.dtype);
  view.size = std::max(view.size, access.size);
  view.is_written |= access.is_written;
  return {Slot::Kind::kView, found};
}

void Tape::finish(Storage& storage, const Cut& cut) {
  const RecursiveLock::Guard guard(lock_);
  if (storage.pending().writer != this) return;
  const int32_t slot = storage.pending().slot;
  if (is_flushing_ || slot < 0 || log_.new_storages[slot].is_used) return flush(cut);
  fulfil(storage, Storage(storage.bytes(), storage.device()));
  log_.new_storages[slot].storage.reset();
}

void Tape::flush_if_reading(const Storage& storage, const Cut& cut) {
  const RecursiveLock::Guard guard(lock_);
  if (index_->held.contains(&storage)) flush(cut);
}

void Tape::flush(const Cut& cut) {
  const RecursiveLock::Guard guard(lock_);
  if (is_flushing_) fail("a back end or a log sink has used a tensor that the running program is still to compute");
  if (log_.entries.empty() && log_.new_storages.empty() && log_.held.empty()) return;
  {
    const ScopedValue flushing(is_flushing_, true);
    const Pause no_tape;
    const Recorder::Pause no_recorder;
    const SideEffectWatch::Pause no_watch;
    const std::unique_ptr<Tape, decltype([](Tape* tape) { tape->start_afresh(); })> whatever_happens(this);
    log_.close();
    runner_->run(log_, cut);
  }
  if (cut.is_read && current_ == this && !is_in(Stretch::kHook) && !is_in(Stretch::kBackward)) runner_->note_read(cut);
}

void Tape::start_afresh() {
  for (const TapeLog::NewStorage& made : log_.new_storages) {
    const std::shared_ptr<Storage> storage = made.held ? made.held : made.storage.lock();
    if (storage && storage->pending().writer == this) storage->pending().writer = &lost_writer();
  }
  for (const TapeLog::HeldStorage& held : log_.held) {
    if (!held.storage) continue;
    if (held.is_written) held.storage->pending().writer.store(nullptr, std::memory_order_release);
    --held.storage->pending().readers;
  }
  index_->held.clear();
  bytes_since_count_ = 0;
  uses_exposed_memory_ = false;
  log_.clear();
}

}  // namespace astern::dispatch
