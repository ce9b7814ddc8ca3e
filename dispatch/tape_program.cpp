#include "dispatch/tape_program.h"

#include <algorithm>

#include "astern/core/error.h"
#include "compiler/graph.h"
#include "compiler/partition.h"
#include "compiler/passes/dead_code.h"
#include "dispatch/rematerialisation.h"
#include "dispatch/splice.h"

namespace astern::dispatch {
namespace {

using namespace compiler;
using Fate = TapeLog::Fate;
using Slot = TapeLog::Slot;

// A rematerialisation has costs of its own, so it must save this many bytes, and this share of the saved tensors'.
constexpr int64_t kLeastBytesSaved = int64_t{64} << 10;
constexpr double kLeastShareSaved = 0.25;

// Where a use's elements lie: in a real storage when the tape runs op by op, and in a fake one when it is recorded.
struct Location {
  std::shared_ptr<Storage> storage;
  Dtype dtype;
  int64_t offset;
};
using Locate = FunctionRef<Location(Slot)>;

void with_regions(const TapeLog& log, const TapeLog::Entry& entry, Locate locate,
                  FunctionRef<void(const Operation&, ArrayRegions operands, ArrayRegions results)> use) {
  constexpr size_t kMostUses = 4;
  std::array<Array, kMostUses> arrays;
  std::array<ArrayRegion, kMostUses> regions;
  for (size_t i = 0; const auto& [slot, offset, strides] : log.uses_of(entry)) {
    Location location = locate(slot);
    arrays.at(i) = Array(std::move(location.storage), location.dtype, {});
    regions[i] = {&arrays[i], {location.offset + offset, strides}};
    ++i;
  }
  const ArrayRegions all(regions.data(), entry.num_uses);
  use(log.operations[entry.operation], all.slice(0, entry.num_operands), all.slice(entry.num_operands));
}

// `call` is given the subprogram's arguments, and returns its outputs. Those go to `made`.
void with_arguments(const TapeLog& log, const TapeLog::Entry& entry, Locate locate, Storages& made,
                    FunctionRef<Storages(ArrayRef<Argument>)> call) {
  const SmallVector<TapeLog::Use, 8> uses = log.uses_of(entry);
  const TapeLog::Use* next = uses.begin();
  Storages storages;
  storages.reserve(entry.num_operands);  // The arguments point into it.
  std::vector<Argument> arguments;
  for (const Subprogram::Port& input : entry.subprogram->inputs()) {
    if (input.size == 0) {
      arguments.push_back({nullptr, 0});
      continue;
    }
    Location location = locate(next->slot);
    arguments.push_back({&storages.emplace_back(std::move(location.storage)), location.offset + next++->offset});
  }
  for (std::shared_ptr<Storage>& output : call(arguments)) {
    if (output->bytes() > 0) made[next++->slot.index] = std::move(output);
  }
}

// The dataflow's outputs are the contents of these new slots.
Dataflow record_log(const TapeLog& log, ArrayRef<int32_t> slots) {
  Recorder recorder;
  Storages inputs, numbers, made(log.new_storages.size());
  for (const TapeLog::Input& input : log.inputs) {
    inputs.push_back(recorder.input(input.dtype, input.size, log.held[input.held].storage->device()));
  }
  for (const TapeLog::Number& number : log.numbers) numbers.push_back(recorder.input(number.dtype, 1, kCPU));
  const auto locate = [&](Slot slot) -> Location {
    if (slot.kind == Slot::Kind::kNumber) return {numbers[slot.index], log.numbers[slot.index].dtype, 0};
    if (slot.kind == Slot::Kind::kView) {
      const TapeLog::View& view = log.views[slot.index];
      return {inputs[view.input], view.dtype, view.offset - log.inputs[view.input].offset};
    }
    const TapeLog::NewStorage& storage = log.new_storages[slot.index];
    if (!made[slot.index]) made[slot.index] = make_fake(recorder, storage.dtype, storage.size, storage.device);
    return {made[slot.index], storage.dtype, 0};
  };

  bool is_in_backward = false;
  for (const TapeLog::Entry& entry : log.entries) {
    if (std::exchange(is_in_backward, entry.is_in_backward) != entry.is_in_backward) recorder.begin_section();
    if (entry.subprogram) {
      with_arguments(log, entry, locate, made, [&](ArrayRef<Argument> arguments) {
        return splice(recorder, entry.subprogram->dataflow(), arguments);
      });
    } else {
      with_regions(log, entry, locate, [&](const Operation& operation, ArrayRegions operands, ArrayRegions results) {
        record(recorder, operation, operands, results);
      });
    }
  }

  std::vector<Storage*> outputs;
  for (const int32_t slot : slots) outputs.push_back(locate({Slot::Kind::kNew, slot}).storage.get());
  Dataflow dataflow = std::move(*recorder.finish(outputs));
  std::erase_if(dataflow.write_backs, [&](const WriteBack& write) { return !log.inputs[write.input].is_written_back; });
  return dataflow;
}

int64_t bytes_of(const Dataflow& dataflow, std::vector<Value> values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  int64_t bytes = 0;
  for (const Value value : values) bytes += dataflow.nodes[value].size_in_bytes();
  return bytes;
}

// The part of the dataflow that leads from `inputs` to `outputs`.
Dataflow between(Dataflow dataflow, const std::vector<Value>& inputs, const std::vector<Value>& outputs) {
  for (const Value input : inputs) {
    Node& node = dataflow.nodes[input];
    const Device device = node.device;
    node = {{kind::Input{}, node.dtype}, node.size};
    node.device = device;
  }
  dataflow.inputs = inputs;
  dataflow.outputs = outputs;
  dataflow.write_backs.clear();
  dataflow.rearrange(dataflow.ancestors(outputs));
  return dataflow;
}

}  // namespace

TapeProgram::TapeProgram(const TapeLog& log) {
  for (int32_t slot = 0; slot < std::ssize(log.new_storages); ++slot) {
    if (log.new_storages[slot].fate != Fate::kDropped) stored_.push_back(slot);
  }
  Dataflow dataflow = record_log(log, stored_);
  plan_rematerialisation(log, dataflow);
  remove_dead_code(dataflow);
  dataflow_ = std::make_shared<Dataflow>(std::move(dataflow));
}

// Every source is an output of its own. So nothing can change it, even if it is a copy of one of the user's tensors.
void TapeProgram::plan_rematerialisation(const TapeLog& log, Dataflow& dataflow) {
  std::vector<int32_t> kept_slots, saved_slots;
  std::vector<Value> kept, saved;
  for (size_t i = 0; i < stored_.size(); ++i) {
    const bool is_saved = log.new_storages[stored_[i]].fate == Fate::kOnlySaved;
    (is_saved ? saved_slots : kept_slots).push_back(stored_[i]);
    (is_saved ? saved : kept).push_back(dataflow.outputs[i]);
  }
  const int64_t saved_bytes = bytes_of(dataflow, saved);
  if (saved_bytes < kLeastBytesSaved) return;
  const std::vector<Value> sources = choose_saved_values(dataflow, saved);
  const int64_t gain = saved_bytes - bytes_of(dataflow, sources);
  if (gain < kLeastBytesSaved || static_cast<double>(gain) < kLeastShareSaved * static_cast<double>(saved_bytes))
    return;

  rematerialisation_ = std::make_shared<Subprogram>(std::make_shared<Dataflow>(between(dataflow, sources, saved)),
                                                    Subprogram::Origin::kRematerialisation);
  stored_ = std::move(kept_slots);
  rematerialised_ = std::move(saved_slots);
  dataflow.outputs = std::move(kept);
  // The inputs are the first nodes, so a number's value tells which it is.
  for (const Value source : sources) {
    const bool is_number = source >= std::ssize(log.inputs) && source < std::ssize(dataflow.inputs);
    sources_.push_back(is_number ? source - static_cast<int32_t>(log.inputs.size()) : -1);
    if (!is_number) dataflow.outputs.push_back(source);
  }
}

std::vector<InputMemory> TapeProgram::bind(TapeLog& log) {
  std::vector<InputMemory> bound;
  bound.reserve(log.inputs.size() + log.numbers.size());
  for (const TapeLog::Input& input : log.inputs) {
    auto* first = static_cast<char*>(log.held[input.held].storage->data());
    bound.push_back({first + input.offset * elementSize(input.dtype), nullptr});
  }
  for (TapeLog::Number& number : log.numbers) bound.push_back({&number.bits, nullptr});
  return bound;
}

void TapeProgram::hand_over(TapeLog& log, std::vector<InputMemory>& inputs) {
  for (size_t i = 0; i < log.inputs.size(); ++i) {
    TapeLog::HeldStorage& held = log.held[log.inputs[i].held];
    const bool has_one_view = log.views[held.latest_view].previous < 0;
    if (has_one_view && held.storage.use_count() == 1 && held.storage->bytes() >= kLeastBytesSaved) {
      inputs[i].holder = std::move(held.storage);
    }
  }
}

bool TapeProgram::take_back(TapeLog& log, std::vector<InputMemory>& inputs) {
  if (inputs.size() < log.inputs.size()) return false;
  for (size_t i = 0; i < log.inputs.size(); ++i) {
    std::shared_ptr<Storage>& storage = log.held[log.inputs[i].held].storage;
    if (!storage) storage = std::move(inputs[i].holder);
    if (!storage) return false;
  }
  return true;
}

void TapeProgram::deliver(const TapeLog& log, Storages& outputs) const {
  auto next = outputs.begin();
  for (const int32_t slot : stored_) fulfil(*log.new_storages[slot].held, std::move(**next++));
  if (!rematerialisation_) return;

  std::vector<Rematerialisation::Source> sources;
  sources.reserve(sources_.size());
  for (const int32_t number : sources_) {
    sources.push_back({number < 0 ? std::move(*next++) : nullptr, number < 0 ? 0 : log.numbers[number].bits});
  }
  std::vector<std::weak_ptr<Storage>> saved;
  saved.reserve(rematerialised_.size());
  for (const int32_t slot : rematerialised_) saved.push_back(log.new_storages[slot].storage);
  Rematerialisation::begin(rematerialisation_, std::move(sources), std::move(saved));
}

void run_op_by_op(const TapeLog& log) {
  std::vector<const TapeLog::Entry*> last_users(log.new_storages.size());
  for (const TapeLog::Entry& entry : log.entries) {
    for (const TapeLog::Use& use : log.uses_of(entry)) {
      if (use.slot.kind == Slot::Kind::kNew) last_users[use.slot.index] = &entry;
    }
  }
  Storages made(log.new_storages.size());
  const auto locate = [&](Slot slot) -> Location {
    if (slot.kind == Slot::Kind::kNumber) {
      const TapeLog::Number& number = log.numbers[slot.index];
      auto* bits = const_cast<int64_t*>(&number.bits);
      return {make_small<Storage>(bits, elementSize(number.dtype), kCPU, nullptr), number.dtype, 0};
    }
    if (slot.kind == Slot::Kind::kView) {
      const TapeLog::View& view = log.views[slot.index];
      return {log.held[view.held].storage, view.dtype, view.offset};
    }
    const auto& storage = log.new_storages[slot.index];
    if (!made[slot.index])
      made[slot.index] = make_small<Storage>(storage.size * elementSize(storage.dtype), storage.device);
    return {made[slot.index], storage.dtype, 0};
  };

  const auto run = [&](const TapeLog::Entry& entry) {
    if (!entry.subprogram) return with_regions(log, entry, locate, [](const auto&... parts) { run_now(parts...); });
    with_arguments(log, entry, locate, made, [&](ArrayRef<Argument> arguments) {
      Storages outputs;
      entry.subprogram->run_regardless(arguments, outputs);
      return outputs;
    });
  };

  // An op that fails takes with it only the ops that need its results.
  std::exception_ptr failure;
  std::vector<bool> is_lost(made.size());
  for (const TapeLog::Entry& entry : log.entries) {
    const SmallVector<TapeLog::Use, 8> uses = log.uses_of(entry);
    const auto is_new = [](const TapeLog::Use& use) { return use.slot.kind == Slot::Kind::kNew; };
    bool fails = std::ranges::any_of(uses, [&](const auto& use) { return is_new(use) && is_lost[use.slot.index]; });
    try {
      if (!fails) run(entry);
    } catch (const Error&) {
      if (!failure) failure = std::current_exception();
      fails = true;
    }
    for (size_t i = 0; i < uses.size(); ++i) {
      const int32_t slot = uses[i].slot.index;
      if (!is_new(uses[i])) continue;
      if (fails && (i >= entry.num_operands || entry.subprogram)) is_lost[slot] = true;
      if (last_users[slot] == &entry && !log.new_storages[slot].held) made[slot].reset();
    }
  }
  for (int32_t slot = 0; slot < std::ssize(made); ++slot) {
    const std::shared_ptr<Storage>& held = log.new_storages[slot].held;
    if (held && !is_lost[slot]) fulfil(*held, std::move(*locate({Slot::Kind::kNew, slot}).storage));
  }
  if (failure) std::rethrow_exception(failure);
}

std::shared_ptr<Storage> preview(TapeLog log, int32_t slot) {
  log.close();
  Dataflow dataflow = record_log(log, slot);
  dataflow.write_backs.clear();
  remove_dead_code(dataflow);
  std::vector<InputMemory> inputs = TapeProgram::bind(log);
  Storages outputs;
  compile_unoptimised(dataflow)->run(inputs, outputs);
  return outputs[0];
}

}  // namespace astern::dispatch
