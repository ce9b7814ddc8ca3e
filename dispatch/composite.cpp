#include "dispatch/composite.h"

#include <algorithm>
#include <unordered_map>

#include "cache/lru.h"
#include "compiler/runtime/runner.h"
#include "core/check.h"
#include "core/per_thread.h"
#include "core/words.h"
#include "dispatch/perform.h"

namespace astern::dispatch {
namespace {

using namespace compiler;

constexpr int64_t kMostComposites = 2048;
constexpr int64_t kBatchedLength =
    1009;  // The length at which a batched body is traced. It is a prime, so that no pass splits the loop.

enum class Form : uint8_t { kOneCall, kBatched };

// A traced body. Its storages are numbered: first those of the defined inputs, then the new ones.
struct Composite {
  static constexpr int kUndefined = -1;
  struct Result {
    int storage = kUndefined;
    Dtype dtype = kFloat32;
    Device device = kCPU;
    Layout layout = {};  // If the result lies in an input, the offset counts from that input's offset.
  };

  // `executable` is set for `Form::kOneCall`, and `rows` for `Form::kBatched`. Neither is set if the body cannot run in
  // that form.
  std::shared_ptr<const Executable> executable;
  std::shared_ptr<const RowKernel> rows;

  std::vector<int> sources;  // The positions of the inputs that are defined.
  std::vector<int> written;
  std::vector<Result> results;
};

void describe_call(Form form, IntArrayRef key, ArrayRef<Array> inputs, cache::Signature& signature) {
  static constexpr cache::Field kKey{"key"};
  static constexpr cache::Field kInput{"input"};
  signature.clear();
  signature.add(kKey, static_cast<int64_t>(form));
  signature.extend(key);
  for (const Array& input : inputs) {
    signature.add(kInput);
    if (!input.defined()) continue;
    signature.extend({static_cast<int64_t>(input.dtype()), word_of(input.device())});
    signature.extend(input.sizes());
    signature.extend(input.strides());
  }
}

std::shared_ptr<const Dataflow> record_body(ArrayRef<Array> inputs, CompositeBody body, Composite& composite) {
  Recorder recorder;
  std::vector<Array> fakes(inputs.size());
  std::unordered_map<const Storage*, int> numbers;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Array& input = inputs[i];
    if (!input.defined()) continue;
    fakes[i] = {recorder.input(input.dtype(), input.layout().span(), input.device()),
                input.dtype(),
                {input.sizes(), input.strides()}};
    numbers.emplace(fakes[i].storage().get(), numbers.size());
    composite.sources.push_back(i);
  }

  const std::vector<Array> results = body(fakes);
  std::vector<Storage*> outputs;
  for (const Array& result : results) {
    Composite::Result& described = composite.results.emplace_back();
    if (!result.defined()) continue;
    const auto [entry, is_new] = numbers.emplace(result.storage().get(), numbers.size());
    if (is_new) outputs.push_back(result.storage().get());
    described = {entry->second, result.dtype(), result.device(), result.layout()};
  }
  for (int i = 0; i < std::ssize(composite.sources); ++i) {
    if (recorder.was_written(i)) composite.written.push_back(composite.sources[i]);
  }
  return recorder.finish(outputs);
}

std::shared_ptr<const Composite> trace(Form form, ArrayRef<Array> inputs, CompositeBody body) {
  auto composite = std::make_shared<Composite>();
  try {
    Schedule schedule = optimise(*record_body(inputs, body, *composite));
    if (form == Form::kBatched) {
      composite->rows = RowKernel::from(schedule, kBatchedLength);
    } else {
      composite->executable = make_runner(std::move(schedule));
    }
  } catch (const Untraceable&) {
    return std::make_shared<Composite>();
  }
  return composite;
}

std::shared_ptr<const Composite> find_or_trace(Form form, IntArrayRef key, ArrayRef<Array> inputs, CompositeBody body) {
  static cache::Lru& composites = *new cache::Lru(kMostComposites);
  // One signature for each thread, reused to save allocations. That is safe because a body that is being traced does
  // not come here.
  struct Spare : cache::Signature {};
  cache::Signature& signature = per_thread<Spare>();
  describe_call(form, key, inputs, signature);
  cache::Lru::Item item = composites.find(signature);
  if (item == nullptr) item = composites.insert(signature, trace(form, inputs, body));
  return std::static_pointer_cast<const Composite>(std::move(item));
}

bool writes_to_shared_memory(const Composite& composite, ArrayRef<Array> inputs) {
  for (const int written : composite.written) {
    const Footprint footprint(inputs[written]);
    for (const int other : composite.sources) {
      if (other != written && footprint.overlaps(Footprint(inputs[other]))) return true;
    }
  }
  return false;
}

std::vector<Array> run(const Composite& composite, ArrayRef<Array> inputs) {
  std::vector<InputMemory> bound;
  bound.reserve(composite.sources.size());
  for (const int source : composite.sources) {
    if (inputs[source].is_fake()) fail_on_escaped_fake();
    bound.push_back({inputs[source].data(), nullptr});
  }
  std::vector<std::shared_ptr<Storage>> outputs;
  composite.executable->run(bound, outputs);

  std::vector<Array> results;
  results.reserve(composite.results.size());
  for (const auto& [storage, dtype, device, layout] : composite.results) {
    if (storage == Composite::kUndefined) {
      results.emplace_back();
    } else if (storage >= std::ssize(bound)) {
      results.emplace_back(outputs[storage - bound.size()], dtype, layout);
    } else {
      const Array& input = inputs[composite.sources[storage]];
      results.push_back(input.view({layout.sizes, layout.strides, layout.offset + input.layout().offset}));
    }
  }
  return results;
}

}  // namespace

std::vector<Array> run_composite(IntArrayRef key, ArrayRef<Array> inputs, CompositeBody body) {
  if (Recorder::active() != nullptr) return body(inputs);
  const std::shared_ptr<const Composite> composite = find_or_trace(Form::kOneCall, key, inputs, body);
  if (composite->executable == nullptr || writes_to_shared_memory(*composite, inputs)) return body(inputs);
  return run(*composite, inputs);
}

BatchedComposite find_batched(IntArrayRef key, ArrayRef<Column> columns, CompositeBody body) {
  using Shape = Column::Shape;
  const auto flat = std::ranges::find(columns, Shape::kFlat, &Column::shape);
  std::vector<Array> inputs(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    const auto [shape, dtype, device] = columns[i];
    if (shape == Shape::kAbsent) continue;
    // If the body were traced here, the error for mixed devices would show a shape that the user does not have.
    if (shape == Shape::kFlat && device != flat->device) return {};
    inputs[i] = Array::outline(dtype, shape == Shape::kFlat ? Layout::contiguous(kBatchedLength) : Layout(), device);
  }
  const std::shared_ptr<const Composite> composite = find_or_trace(Form::kBatched, key, inputs, body);
  if (composite->results.empty()) return {composite->rows, std::nullopt};
  const Composite::Result& result = composite->results[0];
  return {composite->rows,
          Column{result.layout.dim() == 0 ? Shape::kSingle : Shape::kFlat, result.dtype, result.device}};
}

}  // namespace astern::dispatch
