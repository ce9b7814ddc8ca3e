#include "dispatch/tape_entries.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "dispatch/splice.h"
#include "dispatch/windows.h"

namespace astern::dispatch {
namespace {

using namespace compiler;
using Slot = TapeLog::Slot;

// Moves each node that can wait to just before its first user. The nodes that are past the list's end cannot.
void delay_until_needed(Dataflow& dataflow, const std::vector<bool>& can_wait) {
  std::vector<Value> places(dataflow.nodes.size(), dataflow.size()), order(places.size());
  for (Value value = dataflow.size() - 1; value >= 0; --value) {
    if (value >= std::ssize(can_wait) || !can_wait[value]) places[value] = value;
    Node::for_each_use(dataflow.nodes[value],
                       [&](Value used) { places[used] = std::min(places[used], places[value]); });
  }
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Value value) { return std::pair(places[value], value); });
  dataflow.rearrange(order);
}

class LogRecorder {
 public:
  explicit LogRecorder(const TapeLog& log) : log_(log), made_(log.new_storages.size()) {
    for (const TapeLog::Input& input : log.inputs) {
      inputs_.push_back(recorder_.input(input.dtype, input.size, log.held[input.held].storage->device()));
    }
    for (const TapeLog::Number& number : log.numbers) numbers_.push_back(recorder_.input(number.dtype, 1, kCPU));
  }

  Dataflow run(ArrayRef<int32_t> slots) {
    bool is_in_backward = false;
    std::vector<bool> can_wait(recorder_.dataflow().nodes.size());
    for (const TapeLog::Entry& entry : log_.entries) {
      if (std::exchange(is_in_backward, entry.is_in_backward) != entry.is_in_backward) recorder_.begin_section();
      record_entry(entry);
      const bool is_needed_later =
          entry.subprogram && entry.subprogram->origin() == Subprogram::Origin::kRematerialisation;
      can_wait.resize(recorder_.dataflow().nodes.size(), is_needed_later);
    }
    std::vector<Storage*> outputs;
    for (const int32_t slot : slots) outputs.push_back(whole_of({Slot::Kind::kNew, slot}).storage().get());
    Dataflow dataflow = std::move(*recorder_.finish(outputs));
    std::erase_if(dataflow.write_backs,
                  [&](const WriteBack& write) { return !log_.inputs[write.input].is_written_back; });
    if (std::ranges::count(can_wait, true) > 0) delay_until_needed(dataflow, can_wait);
    return dataflow;
  }

 private:
  void record_entry(const TapeLog::Entry& entry) {
    std::vector<MovingInput> moving_inputs;
    const auto locate = [&](const TapeLog::Use& use, size_t position) -> Place {
      const Array whole = whole_of(use.slot), offset = moving_offset(entry.first_use + position);
      if (!offset.defined()) return {whole.storage(), whole.dtype(), {use.offset, use.strides}};
      if (!entry.subprogram)
        return open_window(log_.operations[entry.operation], position, position >= entry.num_operands, use, whole,
                           offset);
      const size_t input = input_of(*entry.subprogram, position);
      if (entry.subprogram->inputs()[input].is_written)
        return open_flat_window(/*is_written=*/true, use, whole, offset);
      moving_inputs.push_back({input, whole, offset});
      return {whole.storage(), whole.dtype(), {}};
    };
    if (entry.subprogram) {
      with_arguments(log_, entry, locate, made_, [&](ArrayRef<Argument> arguments) {
        return splice(recorder_, entry.subprogram->dataflow()->unpack(), arguments, moving_inputs);
      });
    } else {
      with_regions(log_, entry, locate, [&](const auto&... parts) { record(recorder_, parts...); });
    }
    for (const Window& window : std::exchange(written_windows_, {})) window.close();
  }

  // Undefined if the use's offset is a constant.
  Array moving_offset(size_t use) const {
    const auto found = std::ranges::lower_bound(log_.moving_uses, use);
    if (found == log_.moving_uses.end() || *found != use) return {};
    return {numbers_.end()[found - log_.moving_uses.end()], kInt64, {}};
  }

  Array whole_of(Slot slot) {
    const auto flat = [](const std::shared_ptr<Storage>& storage, Dtype dtype) {
      return Array(storage, dtype, Layout::contiguous(storage->bytes() / static_cast<int64_t>(elementSize(dtype))));
    };
    if (slot.kind == Slot::Kind::kNumber) return flat(numbers_[slot.index], log_.numbers[slot.index].dtype);
    if (slot.kind == Slot::Kind::kView)
      return flat(inputs_[log_.views[slot.index].input], log_.views[slot.index].dtype);
    const TapeLog::NewStorage& storage = log_.new_storages[slot.index];
    if (!made_[slot.index]) made_[slot.index] = make_fake(recorder_, storage.dtype, storage.size, storage.device);
    return flat(made_[slot.index], storage.dtype);
  }

  Place open_window(const Operation& operation, size_t position, bool is_result, const TapeLog::Use& use,
                    const Array& whole, const Array& offset) {
    const bool reaches_further = is_result ? !operation.is<kind::Map>() : operation.is<kind::Gather>() && position > 0;
    if (reaches_further) return open_flat_window(is_result, use, whole, offset);
    const Window window(whole, offset, is_result ? operation.extents : operation.sizes_of(position), {0, use.strides});
    if (is_result) written_windows_.push_back(window);
    return {window.copy().storage(), whole.dtype(), window.region()};
  }

  // The window has all that the use can reach.
  Place open_flat_window(bool is_written, const TapeLog::Use& use, const Array& whole, const Array& offset) {
    const Window window(whole, offset, use.reach, {0, {1}});
    if (is_written) written_windows_.push_back(window);
    return {window.copy().storage(), whole.dtype(), {0, use.strides}};
  }

  // An empty input has no use.
  static size_t input_of(const Subprogram& subprogram, size_t position) {
    const ArrayRef<Subprogram::Port> ports = subprogram.inputs();
    const auto is_it = [&](const Subprogram::Port& port) { return port.size > 0 && position-- == 0; };
    return std::ranges::find_if(ports, is_it) - ports.begin();
  }

  const TapeLog& log_;
  Recorder recorder_;
  Storages inputs_, numbers_, made_;
  std::vector<Window> written_windows_;  // Those of the current entry.
};

}  // namespace

void with_regions(const TapeLog& log, const TapeLog::Entry& entry, Locate locate,
                  FunctionRef<void(const Operation&, ArrayRegions operands, ArrayRegions results)> call) {
  std::vector<Array> arrays(entry.num_uses);
  std::vector<ArrayRegion> regions(entry.num_uses);
  for (size_t i = 0; const TapeLog::Use& use : log.uses_of(entry)) {
    Place place = locate(use, i);
    arrays[i] = Array(std::move(place.storage), place.dtype, {});
    regions[i] = {&arrays[i], std::move(place.region)};
    ++i;
  }
  const ArrayRegions all(regions.data(), entry.num_uses);
  call(log.operations[entry.operation], all.slice(0, entry.num_operands), all.slice(entry.num_operands));
}

void with_arguments(const TapeLog& log, const TapeLog::Entry& entry, Locate locate, Storages& made,
                    FunctionRef<Storages(ArrayRef<Argument>)> call) {
  const SmallVector<TapeLog::Use, 8> uses = log.uses_of(entry);
  size_t next = 0;
  Storages storages;
  storages.reserve(entry.num_operands);  // The arguments point into it.
  std::vector<Argument> arguments;
  for (const Subprogram::Port& input : entry.subprogram->inputs()) {
    if (input.size == 0) {
      arguments.push_back({nullptr, 0});
      continue;
    }
    Place place = locate(uses[next], next);
    arguments.push_back({&storages.emplace_back(std::move(place.storage)), place.region.offset});
    ++next;
  }
  for (std::shared_ptr<Storage>& output : call(arguments)) {
    if (output->bytes() > 0) made[uses[next++].slot.index] = std::move(output);
  }
}

Dataflow record_log(const TapeLog& log, ArrayRef<int32_t> slots) { return LogRecorder(log).run(slots); }

}  // namespace astern::dispatch
