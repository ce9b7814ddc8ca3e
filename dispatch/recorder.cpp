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
#include "dispatch/side_effects.h"

namespace astern::dispatch {

using namespace compiler;

struct Recorder::TraceState {
  uint64_t trace = 0;
  std::shared_ptr<Dataflow> recorded = std::make_shared<Dataflow>();
  std::vector<std::shared_ptr<Storage>> inputs;
  std::unordered_set<const Storage*> read_only;
  std::optional<std::string> refusal;
  int32_t section = 0;

  Dataflow& dataflow() const { return *recorded; }

  void note_refusal(std::string_view action) {
    if (!refusal) refusal = action;
  }

  [[noreturn]] void refuse(std::string_view action) {
    note_refusal(action);
    throw Untraceable(std::string(action));
  }

  Value add(Node node) {
    node.section = section;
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
    auto storage = std::make_shared<Storage>(Placeholder{trace, value}, node.size_in_bytes(), node.device);
    read_only.erase(storage.get());  // A storage that has been freed may have had this address.
    return storage;
  }

  Value& value_in(Storage& storage) {
    Placeholder* placeholder = storage.placeholder();
    if (placeholder == nullptr) refuse("uses a tensor that is not one of its inputs");
    if (placeholder->trace != trace) fail_on_escaped_fake();
    return placeholder->value;
  }

  Operand read(const ArrayRegion& part, IntArrayRef extents) {
    const std::shared_ptr<Storage>& storage = part.array->storage();
    const Dtype dtype = part.array->dtype();
    const Value value = storage->is_number() ? add_constant(storage->data(), dtype, 1, kCPU) : value_in(*storage);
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

Recorder::Recorder() : state_(std::make_unique<TraceState>()) {
  static std::atomic<uint64_t> traces = 0;
  ASTERN_ASSERT(current_ == nullptr);
  state_->trace = ++traces;
  current_ = this;
}

Recorder::~Recorder() {
  if (current_ == this) current_ = nullptr;
}

std::shared_ptr<Storage> Recorder::input(Dtype dtype, int64_t size, Device device) {
  const Value value = state_->add_source(kind::Input{}, dtype, size, device);
  state_->dataflow().inputs.push_back(value);
  return state_->inputs.emplace_back(state_->fake_of(value));
}

void Recorder::forbid_writes(Storage& storage) { state_->read_only.insert(&storage); }

uint64_t Recorder::trace() const { return state_->trace; }

bool Recorder::owns(Storage& storage) const {
  return storage.is_fake() && storage.placeholder()->trace == state_->trace;
}

void Recorder::note_refusal(std::string_view action) { state_->note_refusal(action); }

std::optional<std::string> Recorder::take_refusal() { return std::exchange(state_->refusal, std::nullopt); }

bool Recorder::was_written(int input) const {
  return state_->value_in(*state_->inputs.at(input)) != dataflow().inputs[input];
}

void Recorder::begin_section() { ++state_->section; }

std::shared_ptr<Dataflow> Recorder::finish(ArrayRef<Storage*> outputs) {
  ASTERN_ASSERT(current_ == this);
  Dataflow& dataflow = state_->dataflow();
  for (Storage* output : outputs) dataflow.outputs.push_back(state_->value_in(*output));
  for (int32_t input = 0; input < std::ssize(state_->inputs); ++input) {
    if (was_written(input)) dataflow.write_backs.push_back({input, state_->value_in(*state_->inputs[input])});
  }
  current_ = nullptr;
  return state_->recorded;
}

const Dataflow& Recorder::dataflow() const { return state_->dataflow(); }
std::shared_ptr<const Dataflow> Recorder::share_dataflow() const { return state_->recorded; }
Value Recorder::add(Node node) { return state_->add(std::move(node)); }

void Recorder::reserve(size_t count) {
  std::vector<Node>& nodes = state_->dataflow().nodes;
  if (nodes.size() + count > nodes.capacity()) nodes.reserve(2 * (nodes.size() + count));
}

void refuse_if_recording(std::string_view action) {
  if (Recorder* recorder = Recorder::active()) recorder->state().refuse(action);
}

void forbid_repeating(std::string_view action) {
  refuse_if_recording(action);
  SideEffectWatch::note(action);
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
  Value& contents = state.value_in(*results[0].array->storage());
  if (node.is<kind::Scatter>()) node.base = contents;
  contents = node.is<kind::Map>() ? state.add_map(std::move(node), contents) : state.add(std::move(node));

  for (int64_t i = 1; i < std::ssize(results); ++i) {
    const Array& array = *results[i].array;
    Node further = state.node_for({kind::Result{i}, array.dtype(), array.sizes()}, results[i]);
    further.operands = {{contents, {}}};
    if (i > 1) further.operands.push_back({state.value_in(*results[i - 1].array->storage()), {}});
    state.value_in(*array.storage()) = state.add(std::move(further));
  }
}

void fail_on_escaped_fake() {
  fail("this tensor was made during a trace and has no data; it cannot be used outside that trace");
}

}  // namespace astern::dispatch

void astern::forbid_tracing(std::string_view action) { dispatch::forbid_repeating(action); }
