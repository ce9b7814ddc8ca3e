#include "tracing/function/script_writer.h"

#include <algorithm>

#include "compiler/dataflow.h"
#include "core/check.h"
#include "engine/node_impl.h"
#include "tracing/stand_ins.h"

namespace astern::tracing {

using engine::array_of;
using engine::impl_of;
using Space = Memory::Space;

ScriptWriter::ScriptWriter() : first_nodes_{engine::next_sequence_nr()} { script_.stages.emplace_back(); }

Slot ScriptWriter::add_slot(const Tensor& fake, size_t first_stage) {
  const Slot slot = num_slots();
  const engine::TensorImpl& impl = impl_of(fake);
  slots_.push_back({fake, first_stage, now()});
  slot_numbers_.emplace(&impl, slot);
  counters_.try_emplace(impl.version.get(), Counter{slot, *impl.version});
  script_.shapes.push_back({engine::GradSpec::of(fake), impl.array.strides()});
  return slot;
}

Slot ScriptWriter::admit(const Tensor& fake) {
  return tenants_[array_of(fake).storage().get()].emplace_back(add_slot(fake, now()));
}

Slot ScriptWriter::admit_new(Dtype dtype, const Layout& layout, Device device) {
  const Tensor fake =
      engine::wrap({recorder_.input(dtype, layout.span(), device), dtype, {layout.sizes, layout.strides}});
  impl_of(fake).is_stand_in = true;
  return admit(fake);
}

Tensor ScriptWriter::admit_number(Dtype dtype) {
  Tensor fake = engine::wrap({recorder_.input(dtype, 1, kCPU), dtype, Layout()});
  impl_of(fake).is_number = true;
  numbers_.emplace(array_of(fake).storage().get(), script_.num_numbers++);
  return fake;
}

Slot ScriptWriter::slot_of(const engine::TensorImpl* fake) const {
  const auto found = slot_numbers_.find(fake);
  return found != slot_numbers_.end() ? found->second : kNoSlot;
}

Slot ScriptWriter::use(Slot slot) {
  if (slot != kNoSlot) slots_[slot].last_stage = now();
  return slot;
}

Slot ScriptWriter::escape(const Tensor& tensor) {
  if (!tensor.defined()) return kNoSlot;
  const Tensor& fake = engine::resolved(tensor);
  const engine::TensorImpl& impl = impl_of(fake);
  if (const Slot known = slot_of(&impl); known != kNoSlot) return use(known);

  const bool is_view = impl.base.defined() && array_of(impl.base).storage() == impl.array.storage();
  const Slot base = is_view ? escape(impl.base) : kNoSlot;
  const Memory memory = memory_of(impl.array);
  Layout layout = impl.array.layout();
  if (memory.space == Space::kTensor) layout.offset -= array_of(slots_[memory.index].fake).layout().offset;

  const Slot slot = add_slot(fake, now() + 1);
  const Slot counter = use(counters_.at(impl.version.get()).owner);
  stage().made.push_back(
      {slot, memory, std::move(layout), base, counter, *impl.version, impl.view_kind, impl.is_inference});
  if (impl.requires_grad) stage().flags.push_back({slot, true});
  return slot;
}

Memory ScriptWriter::memory_of(const Array& array) {
  const auto tenants = tenants_.find(array.storage().get());
  if (tenants == tenants_.end()) {
    recorder_.keep(array.storage());
    return {Space::kOutput, output_number(array.storage(), now())};
  }
  const auto origin = std::ranges::find_if(
      tenants->second, [&](Slot slot) { return lies_within(array.layout(), array_of(slots_[slot].fake).layout()); });
  ASTERN_ASSERT(origin != tenants->second.end());
  use_memory(*origin, now());
  return {Space::kTensor, *origin};
}

int32_t ScriptWriter::output_number(const std::shared_ptr<Storage>& storage, size_t stage) {
  const auto [entry, is_new] = outputs_.try_emplace(storage.get(), Output{storage, script_.num_outputs, stage});
  if (is_new) ++script_.num_outputs;
  entry->second.last_stage = std::max(entry->second.last_stage, stage);
  return entry->second.index;
}

void ScriptWriter::use_memory(Slot slot, size_t stage) {
  slots_[slot].last_stage = std::max(slots_[slot].last_stage, stage);
  if (stage > 0) script_.stages[stage].in_place.push_back(slot);
}

void ScriptWriter::watch(const engine::Version& counter, uint64_t since_sequence_nr) {
  const size_t since = std::ranges::upper_bound(first_nodes_, since_sequence_nr) - first_nodes_.begin() - 1;
  const auto known = counters_.find(&counter);
  if (since >= now() || known == counters_.end() || slots_[known->second.owner].first_stage > since) return;
  const Stage::Watch watch{use(known->second.owner), script_.num_watches++};
  script_.stages[since].watches_begun.push_back(watch);
  stage().watches_checked.push_back(watch);
}

void ScriptWriter::add_bumps() {
  for (Slot slot = 0; slot < num_slots(); ++slot) {
    const engine::Version& version = *impl_of(slots_[slot].fake).version;
    Counter& counter = counters_.at(&version);
    if (counter.committed == version) continue;
    stage().bumps.push_back({use(counter.owner), version - std::exchange(counter.committed, version)});
    counter.is_bumped = true;
  }
}

void ScriptWriter::cut() {
  add_bumps();
  recorder_.cut();
  script_.stages.emplace_back();
  first_nodes_.push_back(engine::next_sequence_nr());
}

void ScriptWriter::connect(size_t stage, const dispatch::Part& part) {
  Stage& script = script_.stages[stage];
  for (const std::shared_ptr<Storage>& output : part.outputs) script.outputs.push_back(output_number(output, stage));
  for (const compiler::WriteBack& write : part.dataflow->write_backs) written_.insert(part.inputs[write.input].get());
  for (const std::shared_ptr<Storage>& input : part.inputs) {
    if (const auto number = numbers_.find(input.get()); number != numbers_.end()) {
      script.inputs.push_back({Space::kNumber, number->second});
    } else if (const auto tenants = tenants_.find(input.get()); tenants != tenants_.end()) {
      for (const Slot tenant : tenants->second) use_memory(tenant, stage);
      const auto offset_of = [&](Slot slot) { return array_of(slots_[slot].fake).layout().offset; };
      script.inputs.push_back({Space::kTensor, std::ranges::min(tenants->second, {}, offset_of)});
    } else {
      script.inputs.push_back({Space::kOutput, output_number(input, stage)});
    }
  }
}

std::vector<std::shared_ptr<const compiler::Dataflow>> ScriptWriter::finish() {
  add_bumps();
  const std::vector<dispatch::Part> parts = recorder_.finish_parts();
  std::vector<std::shared_ptr<const compiler::Dataflow>> dataflows;
  for (size_t stage = 0; stage < parts.size(); ++stage) {
    connect(stage, parts[stage]);
    dataflows.push_back(parts[stage].dataflow);
  }
  for (Slot slot = 0; slot < num_slots(); ++slot) {
    if (slots_[slot].last_stage < now()) script_.stages[slots_[slot].last_stage].dead_slots.push_back(slot);
  }
  for (const auto& [storage, output] : outputs_) script_.stages[output.last_stage].dead_outputs.push_back(output.index);
  return dataflows;
}

bool ScriptWriter::is_written(Slot slot) const {
  const engine::TensorImpl& impl = impl_of(slots_[slot].fake);
  return written_.contains(impl.array.storage().get()) || counters_.at(impl.version.get()).is_bumped;
}

}  // namespace astern::tracing
