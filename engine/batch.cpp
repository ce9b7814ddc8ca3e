#include "engine/batch.h"

#include <algorithm>
#include <bit>

#include "core/check.h"
#include "core/log.h"
#include "core/words.h"
#include "dispatch/prim.h"
#include "dispatch/recorder.h"
#include "dispatch/side_effects.h"
#include "dispatch/tape.h"
#include "engine/history.h"
#include "engine/in_place.h"
#include "engine/thread_state.h"

namespace astern::engine {
namespace {

using dispatch::Column;
using Operand = Needs::Operand;
using Shape = Column::Shape;

constexpr size_t kBytesPerCall = 512;  // In all the lists together, with up to about six operands.

// An operand's kind is one word that packs its `Column` and its `Operand::Kind`.
constexpr int kDtypeShift = 8, kRoleShift = 16, kDeviceShift = 24;

int64_t kind_of(Shape shape, Dtype dtype, Device device, Operand::Kind role) {
  return static_cast<int64_t>(shape) | static_cast<int64_t>(dtype) << kDtypeShift |
         static_cast<int64_t>(role) << kRoleShift | word_of(device) << kDeviceShift;
}

Column column_of(int64_t kind) {
  return {static_cast<Shape>(kind), static_cast<Dtype>(kind >> kDtypeShift), device_in(kind >> kDeviceShift)};
}

// Null for a Scalar, and for an undefined tensor.
TensorImpl* tensor_in(const Operand& operand) { return operand.tensor ? operand.tensor->impl().get() : nullptr; }
TensorImpl* written_by(const Operand& operand) {
  return operand.kind == Operand::Kind::kWritten ? tensor_in(operand) : nullptr;
}

// The next three functions run for each tensor of a list, where a call to `memcmp` or to another file costs as much as
// the arithmetic.

bool same(IntArrayRef a, IntArrayRef b) {
  bool is_same = a.size() == b.size();
  for (size_t i = 0; is_same && i < a.size(); ++i) is_same = a[i] == b[i];
  return is_same;
}

bool has_history(const TensorImpl& impl) {
  return impl.requires_grad || impl.grad_fn || (impl.base.defined() && impl.base.requires_grad());
}

// The number of elements if they are dense, and otherwise 0.
int64_t dense_length(const Layout& layout) {
  int64_t length = 1;
  for (size_t d = layout.sizes.size(); d-- > 0; length *= layout.sizes[d]) {
    if (layout.strides[d] != length) return layout.is_dense() ? layout.numel() : 0;
  }
  return length;
}

// Finds out quickly that most storages are not in a set.
class StorageFilter {
 public:
  StorageFilter(size_t count, std::pmr::memory_resource* memory) : slots_(std::bit_ceil(4 * count + 1), memory) {}

  // Returns whether the storage was there already.
  bool insert(const Storage* storage) { return std::exchange(slot_of(storage), storage) != nullptr; }
  bool contains(const Storage* storage) { return slot_of(storage) != nullptr; }

 private:
  const Storage*& slot_of(const Storage* storage) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    size_t at = reinterpret_cast<uintptr_t>(storage) * kGoldenRatio >> 32;
    while (slots_[at &= slots_.size() - 1] != nullptr && slots_[at] != storage) ++at;
    return slots_[at];
  }

  std::pmr::vector<const Storage*> slots_;
};

// Whether a written tensor's storage is used twice, or any is borrowed and so may lie anywhere.
bool may_overlap(ArrayRef<Operand> operands, size_t num_written, std::pmr::memory_resource* memory) {
  StorageFilter written(num_written, memory);
  for (const Operand& operand : operands) {
    if (const TensorImpl* impl = written_by(operand); impl && written.insert(impl->array.storage().get())) return true;
  }
  return std::ranges::any_of(operands, [&](const Operand& operand) {
    const TensorImpl* impl = tensor_in(operand);
    if (impl == nullptr) return false;
    const Storage* storage = impl->array.storage().get();
    return storage->is_borrowed() || (!written_by(operand) && written.contains(storage));
  });
}

}  // namespace

Batch::Batch(size_t expected_calls) : memory_((expected_calls + 1) * kBytesPerCall) { calls_.reserve(expected_calls); }

bool Batch::add_call(FusedBody body, const Needs& needs) {
  const Array* model = nullptr;
  int64_t length = 0;
  bool is_regular = true;
  SmallVector<int64_t, 8> kinds;
  for (const Operand& operand : needs.operands) {
    const TensorImpl* impl = tensor_in(operand);
    if (impl == nullptr) {
      kinds.push_back(
          kind_of(operand.tensor ? Shape::kAbsent : Shape::kSingle, operand.number.type(), kCPU, operand.kind));
      continue;
    }
    const Array& array = impl->array;
    if (impl->is_number && array.storage()->is_number()) {
      kinds.push_back(kind_of(Shape::kSingle, array.dtype(), kCPU, Operand::Kind::kNumber));
      continue;
    }
    const bool is_flat = array.dim() > 0;
    kinds.push_back(kind_of(is_flat ? Shape::kFlat : Shape::kSingle, array.dtype(), array.device(), operand.kind));
    if (is_flat && model == nullptr) {
      model = &array;
      length = dense_length(array.layout());
    } else if (is_flat) {
      is_regular &= same(array.sizes(), model->sizes()) && same(array.strides(), model->strides());
    } else {
      is_regular &= operand.kind != Operand::Kind::kWritten;
    }
    is_regular &= !impl->is_number && !array.is_fake();
    num_written_ += operand.kind == Operand::Kind::kWritten;
    has_history_ |= has_history(*impl);
    has_exposed_ |= array.storage()->is_exposed();
    are_all_plain_ &= !impl->is_inference;
  }
  if (!is_regular || length == 0) kinds.clear();
  are_all_plain_ &= !kinds.empty();

  const auto is_alike = [&](const CallGroup& group) {
    return group.body == body && same(group.kinds, kinds) && same(group.attributes, needs.attributes);
  };
  // Only the latest groups are tried, so that calls which all differ take linear time.
  constexpr size_t kMostTries = 16;
  size_t group = groups_.size();
  const size_t oldest = group - std::min(group, kMostTries);
  while (group > oldest && !is_alike(groups_[group - 1])) --group;
  if (group == oldest) {
    groups_.push_back({body, needs.attributes, kinds, needs.operands.size()});
    group = groups_.size();
  }
  if (calls_.empty()) operands_.reserve(calls_.capacity() * needs.operands.size());
  groups_[group - 1].calls.push_back(static_cast<uint32_t>(calls_.size()));
  calls_.push_back({static_cast<uint32_t>(group - 1), static_cast<uint32_t>(operands_.size()), model, length});
  for (const Operand& operand : needs.operands) operands_.push_back(operand);
  return !kinds.empty();
}

variable_list Batch::run() {
  const bool records_graph = has_history_ && is_recording_graph();
  if (records_graph || !are_all_plain_) check_written(records_graph);

  variable_list results;
  if (records_graph || dispatch::Recorder::active() != nullptr || has_overlap()) {
    for (uint32_t call = 0; call < calls_.size(); ++call) run_alone(call, results);
    return results;
  }
  for (CallGroup& group : groups_) find_kernel(group);
  for (const CallGroup& group : groups_) {
    if (group.composite.kernel) continue;
    for (const uint32_t call : group.calls) run_alone(call, results);
  }
  for (const CallGroup& group : groups_) {
    if (!group.composite.kernel) continue;
    // A tape would be flushed for each call that uses exposed memory.
    const bool is_deferred = dispatch::Tape::active() != nullptr && !has_exposed_;
    is_deferred ? defer(group, results) : launch(group, results);
  }
  return results;
}

void Batch::check_written(bool records_graph) const {
  for (const Operand& operand : operands_) {
    if (written_by(operand) == nullptr) continue;
    check_writable("in-place update", *operand.tensor);
    if (records_graph && operand.tensor->requires_grad()) check_can_record_change("in-place update", *operand.tensor);
  }
}

ArrayRef<Operand> Batch::operands_of(const Call& call) const {
  return {operands_.data() + call.first_operand, groups_[call.group].num_operands};
}

Needs Batch::needs_of(const Call& call) const { return {operands_of(call), groups_[call.group].attributes}; }

bool Batch::has_overlap() const {
  if (num_written_ == 0 || !may_overlap(operands_, num_written_, &memory_)) return false;
  std::vector<MemoryUse> uses;
  for (const Operand& operand : operands_) {
    const TensorImpl* impl = tensor_in(operand);
    if (impl != nullptr && impl->array.numel() > 0)
      uses.push_back({Footprint(impl->array), written_by(operand) != nullptr});
  }
  return writes_shared_memory(std::move(uses));
}

// Calls `find(key, columns, body)` with what identifies the group's composite.
template <class Find>
void Batch::with_composite_key(const CallGroup& group, const Find& find) const {
  SmallVector<int64_t, 40> key{reinterpret_cast<intptr_t>(group.body), static_cast<int64_t>(get_default_dtype())};
  key.append(group.kinds);
  key.append(group.attributes);
  SmallVector<Column, 16> columns;
  for (const int64_t kind : group.kinds) columns.push_back(column_of(kind));
  find(key, columns,
       [&](ArrayRef<Array> fakes) { return run_on_arrays(group.body, needs_of(calls_[group.calls[0]]), fakes); });
}

void Batch::find_kernel(CallGroup& group) const {
  if (group.kinds.empty()) return;
  with_composite_key(group, [&](IntArrayRef key, ArrayRef<Column> columns, dispatch::CompositeBody body) {
    group.composite = dispatch::find_batched(key, columns, body);
  });
}

Layout Batch::result_layout(const Call& call, const Column& result) {
  return result.shape == Shape::kFlat ? Layout{call.model->sizes(), call.model->strides()} : Layout();
}

// Each call becomes an entry of its own, so that it can fuse with what makes its operands.
void Batch::defer(const CallGroup& group, variable_list& results) const {
  const std::optional<Column>& result = group.composite.result;
  if (result) results.resize(calls_.size());
  with_composite_key(group, [&](IntArrayRef key, ArrayRef<Column> columns, dispatch::CompositeBody body) {
    for (const uint32_t index : group.calls) {
      const Call& call = calls_[index];
      SmallVector<dispatch::Argument, 16> arguments;
      for (const Operand& operand : operands_of(call)) {
        if (TensorImpl* impl = tensor_in(operand)) {
          arguments.push_back({&impl->array.storage(), impl->array.layout().offset});
          if (operand.kind == Operand::Kind::kWritten) count_change(*impl);
        } else if (operand.tensor == nullptr) {
          arguments.push_back({nullptr, bits_of(operand.number)});
        }
      }
      dispatch::Storages outputs;
      dispatch::Tape::active()->append(dispatch::find_row(key, columns, call.length, body), arguments, outputs);
      if (result) results[index] = wrap(Array(std::move(outputs[0]), result->dtype, result_layout(call, *result)));
    }
  });
}

void Batch::launch(const CallGroup& group, variable_list& results) const {
  dispatch::SideEffectWatch::note("updates memory that a pointer refers to");
  const std::optional<Column>& result = group.composite.result;
  if (result) results.resize(calls_.size());
  std::pmr::vector<int64_t> lengths(&memory_), numbers(&memory_);
  std::pmr::vector<void*> table(&memory_);
  lengths.reserve(group.calls.size());
  table.reserve(group.calls.size() * (group.num_operands + 1));
  numbers.reserve(table.capacity());  // The table points into it.

  for (const uint32_t index : group.calls) {
    const Call& call = calls_[index];
    lengths.push_back(call.length);
    for (const Operand& operand : operands_of(call)) {
      if (TensorImpl* impl = tensor_in(operand)) {
        const bool is_written = operand.kind == Operand::Kind::kWritten;
        (is_written ? dispatch::before_writing : dispatch::before_reading)(*impl->array.storage(), dispatch::kOpAtOnce);
        table.push_back(impl->array.data());
        if (is_written) count_change(*impl);
      } else if (operand.tensor == nullptr) {
        table.push_back(&numbers.emplace_back(bits_of(operand.number)));
      }
    }
    if (!result) continue;
    results[index] = wrap(Array::allocate(result->dtype, result_layout(call, *result), result->device));
    table.push_back(array_of(results[index]).data());
  }
  group.composite.kernel->run(lengths, table);
  if (logging::enabled(logging::Channel::kKernels)) {
    logging::info(logging::Channel::kKernels, fmt::format("one launch for {} tensors", group.calls.size()));
  }
}

void Batch::run_alone(uint32_t call, variable_list& results) const {
  variable_list own = run_fused(groups_[calls_[call].group].body, needs_of(calls_[call]));
  if (own.empty()) return;
  results.resize(calls_.size());
  results[call] = std::move(own[0]);
}

}  // namespace astern::engine
