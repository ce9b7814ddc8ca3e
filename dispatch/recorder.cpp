#include "dispatch/recorder.h"

#include <algorithm>
#include <atomic>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "astern/compiler/compiler.h"
#include "compiler/dataflow.h"
#include "compiler/indexing.h"
#include "core/check.h"
#include "dispatch/perform.h"

namespace astern::dispatch {

using namespace compiler;

struct Recorder::TraceState {
  uint64_t trace = 0;
  std::vector<Part> parts;  // The last is the current one.
  std::unordered_set<const Storage*> read_only;
  std::optional<std::string> refusal;
  int32_t section = 0;
  bool is_recomputed = false;

  Dataflow& dataflow() { return *parts.back().dataflow; }
  int32_t part() const { return static_cast<int32_t>(parts.size() - 1); }
  void begin_part() { parts.push_back({std::make_shared<Dataflow>(), {}, {}}); }

  void end_part() {
    const auto& [dataflow, inputs, outputs] = parts.back();
    for (const std::shared_ptr<Storage>& output : outputs) dataflow->outputs.push_back(output->placeholder()->value);
    for (int32_t input = 0; input < std::ssize(inputs); ++input) {
      const Value value = inputs[input]->placeholder()->value;
      if (value != dataflow->inputs[input]) dataflow->write_backs.push_back({input, value});
    }
  }

  void note_refusal(std::string_view action) {
    if (!refusal) refusal = action;
  }

  [[noreturn]] void refuse(std::string_view action) {
    note_refusal(action);
    throw Untraceable(std::string(action));
  }

  Value add(Node node) {
    node.section = section;
    node.is_recomputed = is_recomputed;
    return dataflow().add(std::move(node));
  }

  Value add_source(Kind kind, Dtype dtype, int64_t size, Device device) {
    Node node{{std::move(kind), dtype}, size};
    node.device = device;
    return add(std::move(node));
  }

  Value add_constant(const void* elements, Dtype dtype, int64_t size, Device device) {
    std::string bytes(static_cast<const char*>(elements), size * elementSize(dtype));
    return add_source(kind::Constant{std::move(bytes)}, dtype, size, device);
  }

  std::shared_ptr<Storage> fake_of(Value value) {
    const Node& node = dataflow().nodes[value];
    auto storage = std::make_shared<Storage>(Placeholder{trace, value, part()}, node.size_in_bytes(), node.device);
    read_only.erase(storage.get());  // A storage that has been freed may have had this address.
    return storage;
  }

  void make_input(const std::shared_ptr<Storage>& storage, Value input) {
    *storage->placeholder() = {trace, input, part(), /*is_in_memory=*/true};
    dataflow().inputs.push_back(input);
    parts.back().inputs.push_back(storage);
  }

  Placeholder& placeholder_of(Storage& storage) {
    Placeholder* placeholder = storage.placeholder();
    if (placeholder == nullptr) refuse("uses a tensor that is not one of its inputs");
    if (placeholder->trace != trace) fail_on_escaped_fake();
    return *placeholder;
  }

  void keep(const std::shared_ptr<Storage>& storage) {
    Placeholder& placeholder = placeholder_of(*storage);
    if (std::exchange(placeholder.is_in_memory, true)) return;
    Part& home = parts[placeholder.part];
    home.outputs.push_back(storage);
    if (placeholder.part != part()) home.dataflow->outputs.push_back(placeholder.value);
  }

  Value& value_in(const std::shared_ptr<Storage>& storage) {
    Placeholder& placeholder = placeholder_of(*storage);
    if (placeholder.part != part()) {
      keep(storage);
      const Node& earlier = parts[placeholder.part].dataflow->nodes[placeholder.value];
      make_input(storage, add_source(kind::Input{}, earlier.dtype, earlier.size, earlier.device));
    }
    return placeholder.value;
  }

  Operand read(const ArrayRegion& part, IntArrayRef extents) {
    const std::shared_ptr<Storage>& storage = part.array->storage();
    const Dtype dtype = part.array->dtype();
    const Value value = storage->is_number() ? add_constant(storage->data(), dtype, 1, kCPU) : value_in(storage);
    const Node& source = dataflow().nodes[value];
    ASTERN_ASSERT(source.dtype == dtype && last_element(extents, part.region) < source.size);
    return {value, part.region};
  }

  // A map that writes only a part of its storage gives a dense value, in the same order, which then updates that part.
  Value add_map(Node map, Value old_contents) {
    if (num_points(map.extents) == map.size) return add(std::move(map));
    Node update{{kind::Update{}, map.dtype, map.extents}, map.size, map.result};
    update.base = old_contents;
    update.device = map.device;

    const Axes order = memory_order(map.extents, map.result.strides);
    map.result = {0, Dims(map.extents.size())};
    map.size = 1;
    for (const Axis& axis : std::views::reverse(order)) {
      map.result.strides[axis.dim] = std::exchange(map.size, map.size * map.extents[axis.dim]);
    }
    Region all = map.result;
    update.operands = {{add(std::move(map)), std::move(all)}};
    return add(std::move(update));
  }

  // A node that is to give the region its new contents.
  Node node_for(Operation operation, const ArrayRegion& result) {
    const std::shared_ptr<Storage>& storage = result.array->storage();
    const Operand target = read(result, operation.extents);
    if (read_only.contains(storage.get())) refuse("changes in place a tensor that it may only read");
    Node node{std::move(operation), dataflow().nodes[target.value].size, target.region};
    node.device = storage->device();
    return node;
  }
};

namespace {

thread_local Recorder* active_recorder = nullptr;

}  // namespace

Recorder::Recorder() : state_(std::make_unique<TraceState>()) {
  static std::atomic<uint64_t> traces = 0;
  ASTERN_ASSERT(active_recorder == nullptr);
  state_->trace = ++traces;
  state_->begin_part();
  active_recorder = this;
}

Recorder::~Recorder() {
  if (active_recorder == this) active_recorder = nullptr;
}

Recorder* Recorder::active() { return active_recorder; }

Recorder::Pause::Pause() : paused_(std::exchange(active_recorder, nullptr)) {}
Recorder::Pause::~Pause() { active_recorder = paused_; }

Recorder::Section::Section(bool is_recomputed) {
  if (recorder_ == nullptr) return;
  TraceState& state = recorder_->state();
  ++state.section;
  was_recomputed_ = std::exchange(state.is_recomputed, state.is_recomputed || is_recomputed);
}

Recorder::Section::~Section() {
  if (recorder_ == nullptr) return;
  ++recorder_->state().section;
  recorder_->state().is_recomputed = was_recomputed_;
}

std::shared_ptr<Storage> Recorder::input(Dtype dtype, int64_t size, Device device) {
  const Value value = state_->add_source(kind::Input{}, dtype, size, device);
  std::shared_ptr<Storage> storage = state_->fake_of(value);
  state_->make_input(storage, value);
  return storage;
}

void Recorder::forbid_writes(Storage& storage) { state_->read_only.insert(&storage); }

uint64_t Recorder::trace() const { return state_->trace; }

bool Recorder::owns(Storage& storage) const {
  return storage.is_fake() && storage.placeholder()->trace == state_->trace;
}

void Recorder::note_refusal(std::string_view action) { state_->note_refusal(action); }

std::optional<std::string> Recorder::take_refusal() { return std::exchange(state_->refusal, std::nullopt); }

bool Recorder::was_written(int input) const {
  return state_->value_in(state_->parts.back().inputs.at(input)) != dataflow().inputs[input];
}

std::shared_ptr<const Dataflow> Recorder::finish(ArrayRef<Storage*> outputs) {
  ASTERN_ASSERT(state_->parts.size() == 1);
  for (Storage* output : outputs) state_->dataflow().outputs.push_back(state_->placeholder_of(*output).value);
  return finish_parts()[0].dataflow;
}

void Recorder::cut() {
  state_->end_part();
  state_->begin_part();
}

void Recorder::keep(const std::shared_ptr<Storage>& storage) { state_->keep(storage); }

std::vector<Part> Recorder::finish_parts() {
  ASTERN_ASSERT(active_recorder == this);
  state_->end_part();
  active_recorder = nullptr;
  return std::move(state_->parts);
}

const Dataflow& Recorder::dataflow() const { return state_->dataflow(); }
std::shared_ptr<const Dataflow> Recorder::share_dataflow() const { return state_->parts.back().dataflow; }
Value Recorder::contents_of(const std::shared_ptr<Storage>& storage) { return state_->value_in(storage); }
Value Recorder::add(Node node) { return state_->add(std::move(node)); }
std::shared_ptr<Storage> Recorder::fake_of(Value value) { return state_->fake_of(value); }

void refuse_if_recording(std::string_view action) {
  if (active_recorder != nullptr) active_recorder->state().refuse(action);
}

std::shared_ptr<Storage> make_fake(Recorder& recorder, Dtype dtype, int64_t size, Device device, const void* elements) {
  Recorder::TraceState& state = recorder.state();
  return state.fake_of(elements != nullptr && size > 0 ? state.add_constant(elements, dtype, size, device)
                                                       : state.add_source(kind::Empty{}, dtype, size, device));
}

void record(Recorder& recorder, const Operation& operation, ArrayRegions operands, ArrayRegions results) {
  Recorder::TraceState& state = recorder.state();
  Node node = state.node_for(operation, results[0]);
  for (size_t i = 0; i < operands.size(); ++i) node.operands.push_back(state.read(operands[i], operation.sizes_of(i)));
  Value& contents = state.value_in(results[0].array->storage());
  if (node.is<kind::Scatter>()) node.base = contents;
  contents = node.is<kind::Map>() ? state.add_map(std::move(node), contents) : state.add(std::move(node));

  for (int64_t i = 1; i < std::ssize(results); ++i) {
    const Array& array = *results[i].array;
    Node further = state.node_for({kind::Result{i}, array.dtype(), array.sizes()}, results[i]);
    further.operands = {{contents, {}}};
    state.value_in(array.storage()) = state.add(std::move(further));
  }
}

void fail_on_escaped_fake() {
  fail("this tensor was made during a trace and has no data; it cannot be used outside that trace");
}

}  // namespace astern::dispatch

void astern::forbid_tracing(std::string_view action) { dispatch::refuse_if_recording(action); }
