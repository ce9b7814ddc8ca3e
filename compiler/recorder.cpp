#include "compiler/recorder.h"

#include <algorithm>
#include <atomic>
#include <unordered_set>
#include <utility>

#include "astern/compiler/compiler.h"
#include "compiler/dataflow.h"
#include "compiler/indexing.h"
#include "compiler/perform.h"
#include "core/check.h"

namespace astern::compiler {

struct Recorder::State {
  uint64_t trace = 0;
  std::vector<Part> parts;  // The last is the current one.
  std::unordered_set<const Storage*> read_only;
  std::optional<std::string> refusal;
  int32_t stretch = 0;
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
    node.stretch = stretch;
    node.is_recomputed = is_recomputed;
    return dataflow().add(std::move(node));
  }

  Value add_source(Kind kind, Dtype dtype, int64_t size, Device device, const void* elements = nullptr) {
    Node node{{.kind = kind, .dtype = dtype}, size};
    node.device = device;
    if (elements != nullptr) node.bytes.assign(static_cast<const char*>(elements), size * elementSize(dtype));
    return add(std::move(node));
  }

  std::shared_ptr<Storage> fake_of(Value value) {
    const Node& node = dataflow().nodes[value];
    auto storage = std::make_shared<Storage>(Placeholder{trace, value, part()}, node.size_in_bytes(), node.device);
    read_only.erase(storage.get());  // One that has died may have had this address.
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
      make_input(storage, add_source(Kind::kInput, earlier.dtype, earlier.size, earlier.device));
    }
    return placeholder.value;
  }

  Operand read(const Window& window, IntArrayRef extents) {
    const std::shared_ptr<Storage>& storage = window.array->storage();
    const Dtype dtype = window.array->dtype();
    const Value value =
        storage->is_number() ? add_source(Kind::kConstant, dtype, 1, kCPU, storage->data()) : value_in(storage);
    const Node& source = dataflow().nodes[value];
    ASTERN_ASSERT(source.dtype == dtype && last_element(extents, window.region) < source.size);
    return {value, window.region};
  }

  // A node's value is row-major, so a map must run in the order of the memory that it writes.
  Value add_map(Node map, const Operand& target) {
    Axes order = moving_axes(map.extents);
    std::ranges::sort(order, std::greater(), [&](const Axis& axis) { return target.region.strides[axis.dim]; });
    reindex(map, along(order, map.extents), order);
    Node update{{.kind = Kind::kUpdate, .dtype = map.dtype, .extents = map.extents}, map.size};
    map.size = num_points(map.extents);
    if (map.size == update.size) return add(std::move(map));

    update.device = map.device;
    update.base = target.value;
    update.place = {target.region.offset, along(order, target.region.strides)};
    Region all = map.result();
    update.operands = {{add(std::move(map)), std::move(all)}};
    return add(std::move(update));
  }
};

namespace {

thread_local Recorder* active_recorder = nullptr;

}  // namespace

Recorder::Recorder() : state_(std::make_unique<State>()) {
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

Recorder::Stretch::Stretch(bool is_recomputed) {
  if (recorder_ == nullptr) return;
  State& state = recorder_->state();
  ++state.stretch;
  was_recomputed_ = std::exchange(state.is_recomputed, state.is_recomputed || is_recomputed);
}

Recorder::Stretch::~Stretch() {
  if (recorder_ == nullptr) return;
  ++recorder_->state().stretch;
  recorder_->state().is_recomputed = was_recomputed_;
}

std::shared_ptr<Storage> Recorder::input(Dtype dtype, int64_t size, Device device) {
  const Value value = state_->add_source(Kind::kInput, dtype, size, device);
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
  const bool is_constant = elements != nullptr && size > 0;
  return recorder.fake_of(
      recorder.state().add_source(is_constant ? Kind::kConstant : Kind::kEmpty, dtype, size, device, elements));
}

void record(Recorder& recorder, const Operation& operation, ArrayRef<Window> operands, const Window& result) {
  Recorder::State& state = recorder.state();
  const std::shared_ptr<Storage>& storage = result.array->storage();
  Value& contents = state.value_in(storage);
  if (state.read_only.contains(storage.get())) state.refuse("changes in place a tensor that it may only read");

  Operand target = state.read(result, operation.extents);
  Node node{operation, state.dataflow().nodes[contents].size};
  node.device = storage->device();
  for (const Window& operand : operands) node.operands.push_back(state.read(operand, operation.extents));
  if (node.is_scatter()) {
    node.base = target.value;
    node.place = std::move(target.region);
  }
  contents = node.kind == Kind::kMap ? state.add_map(std::move(node), target) : state.add(std::move(node));
}

void fail_on_escaped_fake() {
  fail("this tensor was made during a trace and has no data; it cannot be used outside that trace");
}

}  // namespace astern::compiler

void astern::forbid_tracing(std::string_view action) { compiler::refuse_if_recording(action); }
