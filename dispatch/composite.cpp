#include "dispatch/composite.h"

#include <algorithm>
#include <unordered_map>

#include "cache/lru.h"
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

enum class Form : uint8_t { kOneCall, kBatched, kOneRow };

// A traced body. Its storages are numbered: first those of the defined inputs, then the new ones.
struct Composite {
  static constexpr int kUndefined = -1;
  struct Result {
    int storage = kUndefined;
    Dtype dtype = kFloat32;
    Device device = kCPU;
    Layout layout = {};  // If the result lies in an input, the offset counts from that input's offset.
  };

  // `rows` is set for `Form::kBatched`, and `subprogram` for the others. Neither is set if the body cannot run in that
  // form.
  std::shared_ptr<const Subprogram> subprogram;
  std::shared_ptr<const RowKernel> rows;

  std::vector<int> sources;  // The positions of the inputs that are defined.
  std::vector<int> written;
  std::vector<Result> results;
};

cache::Lru& composites() {
  static cache::Lru& instance = *new cache::Lru(kMostComposites);
  return instance;
}

// There is one signature for each thread, reused to save allocations. That is safe because a body that is being traced
// does not come here.
cache::Signature& begin_signature(Form form, IntArrayRef key) {
  static constexpr cache::Field kKey{"key"};
  struct Spare : cache::Signature {};
  cache::Signature& signature = per_thread<Spare>();
  signature.clear();
  signature.add(kKey, static_cast<int64_t>(form));
  signature.extend(key);
  return signature;
}

void add_inputs(cache::Signature& signature, ArrayRef<Array> inputs) {
  static constexpr cache::Field kInput{"input"};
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
    const std::shared_ptr<const Dataflow> dataflow = record_body(inputs, body, *composite);
    if (form == Form::kBatched) {
      composite->rows = RowKernel::from(optimise(*dataflow), kBatchedLength);
    } else {
      composite->subprogram = std::make_shared<Subprogram>(*dataflow, Subprogram::Origin::kComposite);
    }
  } catch (const Untraceable&) {
    return std::make_shared<Composite>();
  }
  return composite;
}

std::shared_ptr<const Composite> find_or_trace(Form form, IntArrayRef key, ArrayRef<Array> inputs, CompositeBody body) {
  cache::Signature& signature = begin_signature(form, key);
  add_inputs(signature, inputs);
  cache::Lru::Item item = composites().find(signature);
  if (item == nullptr) item = composites().insert(signature, trace(form, inputs, body));
  return std::static_pointer_cast<const Composite>(std::move(item));
}

std::vector<Array> outlines_of(ArrayRef<Column> columns, int64_t length) {
  std::vector<Array> outlines;
  for (const auto& [shape, dtype, device] : columns) {
    const Layout layout = shape == Column::Shape::kFlat ? Layout::contiguous(length) : Layout();
    outlines.push_back(shape == Column::Shape::kAbsent ? Array() : Array::outline(dtype, layout, device));
  }
  return outlines;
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
  SmallVector<Argument, 16> bound;
  for (const int source : composite.sources)
    bound.push_back({&inputs[source].storage(), inputs[source].layout().offset});
  Storages outputs;
  Subprogram::perform(composite.subprogram, bound, outputs);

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
  if (composite->subprogram == nullptr || writes_to_shared_memory(*composite, inputs)) return body(inputs);
  return run(*composite, inputs);
}

BatchedComposite find_batched(IntArrayRef key, ArrayRef<Column> columns, CompositeBody body) {
  using Shape = Column::Shape;
  const auto flat = std::ranges::find(columns, Shape::kFlat, &Column::shape);
  // If the body were traced here, the error for mixed devices would show a shape that the user does not have.
  const auto is_elsewhere = [&](const Column& other) {
    return other.shape == Shape::kFlat && other.device != flat->device;
  };
  if (std::ranges::any_of(columns, is_elsewhere)) return {};
  const std::shared_ptr<const Composite> composite =
      find_or_trace(Form::kBatched, key, outlines_of(columns, kBatchedLength), body);
  if (composite->results.empty()) return {composite->rows, std::nullopt};
  const Composite::Result& result = composite->results[0];
  return {composite->rows,
          Column{result.layout.dim() == 0 ? Shape::kSingle : Shape::kFlat, result.dtype, result.device}};
}

std::shared_ptr<const Subprogram> find_row(IntArrayRef key, ArrayRef<Column> columns, int64_t length,
                                           CompositeBody body) {
  cache::Signature& signature = begin_signature(Form::kOneRow, key);
  signature.extend(length);
  cache::Lru::Item item = composites().find(signature);
  if (item == nullptr) item = composites().insert(signature, trace(Form::kOneRow, outlines_of(columns, length), body));
  return static_cast<const Composite*>(item.get())->subprogram;
}

}  // namespace astern::dispatch
