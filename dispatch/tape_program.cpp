#include "dispatch/tape_program.h"

#include <algorithm>

#include "astern/core/error.h"
#include "compiler/fusion/pieces.h"
#include "compiler/graph.h"
#include "compiler/partition.h"
#include "compiler/passes/dead_code.h"
#include "dispatch/rematerialisation.h"
#include "dispatch/tape_entries.h"

namespace astern::dispatch {
namespace {

using namespace compiler;
using Fate = TapeLog::Fate;
using Slot = TapeLog::Slot;

// A rematerialisation has costs of its own, so it must save this many bytes, and this share of the saved tensors'.
constexpr int64_t kLeastBytesSaved = int64_t{64} << 10;
constexpr double kLeastShareSaved = 0.25;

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
  dataflow_ = pack(dataflow);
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

  const Dataflow again = between(dataflow, sources, saved);
  // A recurrence that is too long for one kernel would store all its values again, beside the sources.
  if (!has_only_short_chains(again)) return;

  rematerialisation_ = std::make_shared<Subprogram>(again, Subprogram::Origin::kRematerialisation);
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
  const auto storage_of = [&](int32_t slot) -> const std::shared_ptr<Storage>& {
    const TapeLog::NewStorage& storage = log.new_storages[slot];
    if (!made[slot]) made[slot] = make_small<Storage>(storage.size * elementSize(storage.dtype), storage.device);
    return made[slot];
  };
  const auto locate = [&](const TapeLog::Use& use, size_t /*position*/) -> Place {
    const auto [kind, index] = use.slot;
    if (kind == Slot::Kind::kNew) return {storage_of(index), log.new_storages[index].dtype, {use.offset, use.strides}};
    if (kind == Slot::Kind::kView) {
      const TapeLog::Input& input = log.inputs[log.views[index].input];
      return {log.held[input.held].storage, input.dtype, {input.offset + use.offset, use.strides}};
    }
    const TapeLog::Number& number = log.numbers[index];
    auto* bits = const_cast<int64_t*>(&number.bits);
    return {make_small<Storage>(bits, elementSize(number.dtype), kCPU, nullptr), number.dtype, {0, use.strides}};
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
    if (held && !is_lost[slot]) fulfil(*held, std::move(*storage_of(slot)));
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
