#include "compiler/recorder.h"

#include <algorithm>
#include <atomic>
#include <unordered_set>
#include <utility>

#include "compiler/dataflow.h"
#include "compiler/indexing.h"
#include "compiler/perform.h"
#include "core/check.h"

namespace astern::compiler {

struct Recorder::State {
  uint64_t trace = 0;
  Dataflow dataflow;
  std::vector<std::shared_ptr<Storage>> inputs;
  std::unordered_set<const Storage*> read_only;
  std::optional<std::string> refusal;

  void note_refusal(std::string_view action) {
    if (!refusal) refusal = action;
  }

  [[noreturn]] void refuse(std::string_view action) {
    note_refusal(action);
    throw Untraceable(std::string(action));
  }

  Value add_source(Kind kind, Dtype dtype, int64_t size, const void* elements = nullptr) {
    Node node{{.kind = kind, .dtype = dtype}, size};
    if (elements != nullptr) node.bytes.assign(static_cast<const char*>(elements), size * elementSize(dtype));
    return dataflow.add(std::move(node));
  }

  std::shared_ptr<Storage> new_fake(Kind kind, Dtype dtype, int64_t size, const void* elements = nullptr) {
    const Placeholder placeholder{trace, add_source(kind, dtype, size, elements)};
    auto storage = std::make_shared<Storage>(placeholder, size * static_cast<int64_t>(elementSize(dtype)));
    read_only.erase(storage.get());  // One that has died may have had this address.
    return storage;
  }

  Value& value_in(Storage& storage) {
    Placeholder* placeholder = storage.placeholder();
    if (placeholder == nullptr) refuse("uses a tensor that is not one of its inputs");
    if (placeholder->trace != trace) fail_on_escaped_fake();
    return placeholder->value;
  }

  Operand read(const Window& window, IntArrayRef extents) {
    Storage& storage = *window.array->storage();
    const Dtype dtype = window.array->dtype();
    const Value value = storage.is_number() ? add_source(Kind::kConstant, dtype, 1, storage.data()) : value_in(storage);
    const Node& source = dataflow.nodes[value];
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
    if (map.size == update.size) return dataflow.add(std::move(map));

    update.base = target.value;
    update.place = {target.region.offset, along(order, target.region.strides)};
    Region all = map.result();
    update.operands = {{dataflow.add(std::move(map)), std::move(all)}};
    return dataflow.add(std::move(update));
  }
};

namespace {

thread_local Recorder* active_recorder = nullptr;

}  // namespace

Recorder::Recorder() : state_(std::make_unique<State>()) {
  static std::atomic<uint64_t> traces = 0;
  ASTERN_ASSERT(active_recorder == nullptr);
  state_->trace = ++traces;
  active_recorder = this;
}

Recorder::~Recorder() {
  if (active_recorder == this) active_recorder = nullptr;
}

Recorder* Recorder::active() { return active_recorder; }

std::shared_ptr<Storage> Recorder::input(Dtype dtype, int64_t size) {
  state_->dataflow.inputs.push_back(state_->dataflow.size());
  return state_->inputs.emplace_back(state_->new_fake(Kind::kInput, dtype, size));
}

void Recorder::forbid_writes(Storage& storage) { state_->read_only.insert(&storage); }

bool Recorder::owns(Storage& storage) const {
  return storage.is_fake() && storage.placeholder()->trace == state_->trace;
}

void Recorder::note_refusal(std::string_view action) { state_->note_refusal(action); }

std::optional<std::string> Recorder::take_refusal() { return std::exchange(state_->refusal, std::nullopt); }

bool Recorder::was_written(int input) const {
  return state_->value_in(*state_->inputs.at(input)) != state_->dataflow.inputs[input];
}

std::shared_ptr<const Dataflow> Recorder::finish(ArrayRef<Storage*> outputs) {
  ASTERN_ASSERT(active_recorder == this);
  auto dataflow = std::make_shared<Dataflow>();
  for (Storage* output : outputs) dataflow->outputs.push_back(state_->value_in(*output));
  for (int input = 0; input < std::ssize(state_->inputs); ++input) {
    if (was_written(input)) dataflow->write_backs.push_back({input, state_->value_in(*state_->inputs[input])});
  }
  dataflow->inputs = state_->dataflow.inputs;
  dataflow->nodes = std::move(state_->dataflow.nodes);
  active_recorder = nullptr;
  return dataflow;
}

void refuse_if_recording(std::string_view action) {
  if (active_recorder != nullptr) active_recorder->state().refuse(action);
}

std::shared_ptr<Storage> make_fake(Recorder& recorder, Dtype dtype, int64_t size, const void* elements) {
  const bool is_constant = elements != nullptr && size > 0;
  return recorder.state().new_fake(is_constant ? Kind::kConstant : Kind::kEmpty, dtype, size, elements);
}

void record(Recorder& recorder, const Operation& operation, ArrayRef<Window> operands, const Window& result) {
  Recorder::State& state = recorder.state();
  Storage& storage = *result.array->storage();
  Value& contents = state.value_in(storage);
  if (state.read_only.contains(&storage)) state.refuse("changes in place a tensor that it may only read");

  Operand target = state.read(result, operation.extents);
  Node node{operation, state.dataflow.nodes[contents].size};
  for (const Window& operand : operands) node.operands.push_back(state.read(operand, operation.extents));
  if (node.is_scatter()) {
    node.base = target.value;
    node.place = std::move(target.region);
  }
  contents = node.kind == Kind::kMap ? state.add_map(std::move(node), target) : state.dataflow.add(std::move(node));
}

void fail_on_escaped_fake() {
  fail("this tensor was made during a trace and has no data; it cannot be used outside that trace");
}

}  // namespace astern::compiler
