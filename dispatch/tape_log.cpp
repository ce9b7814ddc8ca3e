#include "dispatch/tape_log.h"

#include <algorithm>

#include "core/check.h"
#include "core/words.h"

namespace astern::dispatch {
namespace {

constexpr cache::Field kStart{"a function's operations"};
constexpr cache::Field kEnd{"the end of the operations", nullptr, cache::FieldRole::kHeading};
constexpr cache::Field kFates{
    .name = "results",
    .remedy = "Keep the same tensors alive at the end of each call",
    .describe_change = [](IntArrayRef, IntArrayRef) { return std::string("other tensors are still in use after it"); }};
constexpr cache::Field kInputs{.name = "inputs", .describe_change = [](IntArrayRef, IntArrayRef) {
                                 return std::string("its inputs have other types, or share memory in another way");
                               }};

int64_t type_word(Dtype dtype, Device device, int64_t flags) {
  return static_cast<int64_t>(dtype) | word_of(device) << 8 | flags << 16;
}

// `storage` is the tape's own handle. Counting owners is a guess, but a wrong guess only costs time or memory.
TapeLog::Fate fate_of(const std::shared_ptr<Storage>& storage) {
  using enum TapeLog::Fate;
  if (!storage) return kDropped;
  const Storage::Pending& pending = storage->pending();
  return storage.use_count() - 1 <= pending.saves && !pending.rematerialisation ? kOnlySaved : kKept;
}

// Gives one input to each set of overlapping views of a storage that is written. `first` is one of those views.
void join_views(TapeLog& log, const TapeLog::View& first) {
  std::vector<TapeLog::View*> views;
  for (int32_t i = log.held[first.held].latest_view; i >= 0; i = log.views[i].previous) views.push_back(&log.views[i]);
  std::ranges::sort(views, {}, &TapeLog::View::offset);
  const size_t first_input = log.inputs.size();
  for (TapeLog::View* view : views) {
    if (log.inputs.size() == first_input || view->offset >= log.inputs.back().offset + log.inputs.back().size) {
      log.inputs.push_back({view->held, view->offset, 0, view->dtype, false});
    }
    TapeLog::Input& input = log.inputs.back();
    ASTERN_ASSERT(input.dtype == view->dtype);
    input.size = std::max(input.size, view->offset + view->size - input.offset);
    input.is_written_back |= view->is_written;
    view->input = static_cast<int32_t>(log.inputs.size() - 1);
  }
}

void count_offsets_from_inputs(TapeLog& log) {
  const auto gap_before = [&](const TapeLog::View& view) { return view.offset - log.inputs[view.input].offset; };
  if (std::ranges::none_of(log.views, gap_before)) return;
  for (const TapeLog::Entry& entry : log.entries) {
    for (size_t position = entry.first_use; const TapeLog::Use& use : log.uses_of(entry)) {
      if (use.slot.kind == TapeLog::Slot::Kind::kView) log.offsets[position] += gap_before(log.views[use.slot.index]);
      ++position;
    }
  }
}

}  // namespace

SmallVector<TapeLog::Use, 8> TapeLog::uses_of(const Entry& entry) const {
  SmallVector<Use, 8> uses;
  IntArrayRef words = signature.words().slice(entry.first_word);
  while (uses.size() < entry.num_uses) {
    const int64_t rank = words[0] & ((1 << kRankBits) - 1);
    uses.push_back(
        {Slot::in(words[0] >> kRankBits), offsets[entry.first_use + uses.size()], words[1], words.slice(2, rank)});
    words = words.slice(2 + rank);
  }
  return uses;
}

void TapeLog::close() {
  signature.add(kEnd);
  signature.add(kFates);
  for (NewStorage& made : new_storages) {
    made.held = made.storage.lock();
    made.fate = fate_of(made.held);
    signature.extend({made.size, type_word(made.dtype, made.device, static_cast<int64_t>(made.fate))});
  }

  for (View& view : views) {
    if (view.input >= 0) continue;
    if (held[view.held].is_written && (view.previous >= 0 || &views[held[view.held].latest_view] != &view)) {
      join_views(*this, view);
    } else {
      view.input = static_cast<int32_t>(inputs.size());
      inputs.push_back({view.held, view.offset, view.size, view.dtype, view.is_written});
    }
  }
  count_offsets_from_inputs(*this);
  signature.add(kInputs);
  for (const View& view : views) signature.extend(view.input);
  for (Input& input : inputs) {
    const std::shared_ptr<Storage>& storage = held[input.held].storage;
    input.is_written_back &= storage.use_count() > 1;
    signature.extend({input.size, type_word(input.dtype, storage->device(), input.is_written_back ? 1 : 0)});
  }
  for (const Number& number : numbers) signature.extend(static_cast<int64_t>(number.dtype));
}

void TapeLog::take_as_numbers(ArrayRef<size_t> uses) {
  numbers.resize(numbers.size() - moving_uses.size());
  moving_uses.assign(uses.begin(), uses.end());
  for (const size_t use : uses) numbers.push_back({offsets[use], kInt64, -1});
}

void TapeLog::clear() {
  signature.clear();
  signature.add(kStart);
  entries.clear();
  operations.clear();
  new_storages.clear();
  held.clear();
  views.clear();
  numbers.clear();
  inputs.clear();
  offsets.clear();
  moving_uses.clear();
}

}  // namespace astern::dispatch
