#include "engine/escapes.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/dataflow.h"
#include "compiler/graph.h"

namespace astern::engine {
namespace {

using compiler::Dataflow;
using compiler::Node;
using compiler::Value;
using Inputs = std::map<Value, Escapes::Source>;
using Storages = std::map<Value, std::shared_ptr<Storage>>;

thread_local Escapes* innermost = nullptr;

Array as_number(uint64_t word) { return Array::number(static_cast<int64_t>(word)); }

// For each value, whether it follows from these inputs alone.
std::vector<bool> find_computable(const Dataflow& dataflow, const Inputs& inputs) {
  std::vector<bool> is_computable;
  for (const Node& node : dataflow.nodes) {
    bool can = node.kind != compiler::Kind::kInput || inputs.contains(static_cast<Value>(is_computable.size()));
    Node::for_each_use(node, [&](Value used) { can = can && is_computable[used]; });
    is_computable.push_back(can);
  }
  return is_computable;
}

// Gives each of `wanted` a storage, by running only the nodes that lead to them. Returns whether those draw
// random numbers.
bool compute(Dataflow dataflow, const Inputs& inputs, Storages& wanted) {
  dataflow.outputs.clear();
  dataflow.write_backs.clear();
  for (const auto& [value, storage] : wanted) dataflow.outputs.push_back(value);
  std::vector<bool> is_needed = dataflow.results();
  std::vector<Value> order;
  for (Value value = dataflow.size(); value-- > 0;) {
    if (!is_needed[value]) continue;
    Node::for_each_use(dataflow.nodes[value], [&](Value used) { is_needed[used] = true; });
    order.push_back(value);
  }
  std::ranges::reverse(order);
  std::erase_if(dataflow.inputs, [&](Value input) { return !is_needed[input]; });

  bool is_random = false;
  std::vector<compiler::Input> bound;
  for (const Value input : dataflow.inputs) {
    const Array contents = inputs.at(input).get();
    is_random |= inputs.at(input).is_random;
    bound.push_back({contents.data(), contents.storage()});
  }
  dataflow.rearrange(order);
  std::vector<std::shared_ptr<Storage>> outputs;
  compiler::compile_unoptimised(dataflow)->run(bound, outputs);
  for (auto next = outputs.begin(); auto& [value, storage] : wanted) storage = *next++;
  return is_random;
}

void become_real(TensorImpl& fake, std::shared_ptr<Storage> storage) {
  fake.array = Array(std::move(storage), fake.array.dtype(), fake.array.layout());
  fake.set_base({});
  fake.grad_fn = nullptr;
  fake.output_nr = 0;
  fake.retains_grad = fake.is_stand_in = fake.knows_grad = false;
}

}  // namespace

Escapes::Escapes() : installed_(innermost, this) {}

void Escapes::note(const std::shared_ptr<TensorImpl>& fake) {
  const bool is_outline = fake->array.storage()->placeholder()->trace == 0;
  if (innermost != nullptr && !is_outline) innermost->made_.push_back(fake);
}

void Escapes::note_recorder(const compiler::Recorder& recorder) {
  if (innermost != nullptr) innermost->traces_.try_emplace(recorder.trace(), Trace{recorder.share_dataflow(), {}});
}

void Escapes::note_source(Storage& input, Source source) {
  const Placeholder& place = *input.placeholder();
  if (innermost == nullptr || place.part != 0) return;
  note_recorder(*compiler::Recorder::active());
  innermost->traces_.at(place.trace).inputs.emplace(place.value, std::move(source));
}

void Escapes::note_input(Storage& input, const Array& contents) {
  if (innermost != nullptr && !contents.is_fake()) note_source(input, {[contents] { return contents; }, false});
}

void Escapes::note_draw(const Tensor& seed, const Tensor& offset, const Generator& generator, uint64_t count) {
  note_source(*seed.impl()->array.storage(), {[=] { return as_number(generator.current_seed()); }, true});
  note_source(*offset.impl()->array.storage(), {[=] { return as_number(generator.reserve(count).offset); }, true});
}

variable_list Escapes::find_kept(TensorList held) const {
  variable_list alive;
  std::unordered_map<const TensorImpl*, size_t> own_handles;
  for (const std::weak_ptr<TensorImpl>& made : made_) {
    const Tensor fake(made.lock());
    if (!fake.defined() || fake.impl()->is_number) continue;
    for (const Tensor* handle : {&fake, &std::as_const(fake.impl()->base), &std::as_const(fake.impl()->grad)}) {
      ++own_handles[handle->impl().get()];
    }
    alive.push_back(fake);
  }
  for (const Tensor& tensor : held) own_handles[tensor.impl().get()] += 2;  // The library's, and the one in `held`.
  std::erase_if(alive, [&](const Tensor& fake) { return fake.use_count() <= own_handles[fake.impl().get()]; });
  return alive;
}

bool Escapes::make_real(TensorList kept) const {
  if (kept.empty()) return true;
  variable_list fakes;
  for (const Tensor& tensor : kept) {
    fakes.push_back(tensor);
    if (tensor.impl()->grad.defined()) fakes.push_back(tensor.impl()->grad);
  }
  bool is_exact = true;
  for (const auto& [number, trace] : traces_) {
    const std::vector<bool> is_computable = find_computable(*trace.dataflow, trace.inputs);
    const auto value_of = [&, number = number](const Tensor& tensor) {
      const Placeholder* place = tensor.impl()->array.storage()->placeholder();
      const bool is_known = place && place->trace == number && place->part == 0 && is_computable[place->value];
      return is_known ? place->value : compiler::kNoValue;
    };
    Storages storages;
    for (const Tensor& fake : fakes) storages.try_emplace(value_of(fake));
    storages.erase(compiler::kNoValue);
    if (storages.empty()) continue;
    const bool is_random = compute(*trace.dataflow, trace.inputs, storages);
    is_exact &= !is_random && number == traces_.begin()->first;
    for (const Tensor& fake : fakes) {
      if (const Value value = value_of(fake); value != compiler::kNoValue)
        become_real(*fake.impl(), storages.at(value));
    }
  }
  return is_exact && std::ranges::none_of(fakes, [](const Tensor& tensor) { return tensor.impl()->array.is_fake(); });
}

}  // namespace astern::engine
