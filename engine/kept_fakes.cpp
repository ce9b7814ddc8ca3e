#include "engine/kept_fakes.h"

#include <algorithm>

#include "compiler/dataflow.h"
#include "compiler/graph.h"
#include "core/check.h"
#include "engine/node_impl.h"

namespace astern::engine {
namespace {

using compiler::Dataflow;
using compiler::Node;
using compiler::Value;
using Storages = std::map<Value, std::shared_ptr<Storage>>;

class LostHistory final : public NodeImpl {
 public:
  explicit LostHistory(const Tensor& result) {
    constexpr uint64_t kDeeperThanAnyGraph = uint64_t{1} << 48;
    add_result(result);
    start_checking_passes(kDeeperThanAnyGraph);
  }

  void check_pass(const PassPreview& /*pass*/) override {
    fail(
        "backward cannot pass through a tensor ({}) that a frozen function or a traced hook kept from its trace, "
        "because the trace's history is gone. Make that tensor outside, keep a detached one, or do not promise "
        "`frozen` or `traced`",
        specs()[0].text());
  }
  void apply(const Invocation& /*call*/) override { ASTERN_ASSERT(false); }
  bool collect(NodeKey& /*key*/) const override { return false; }
  const char* label() const override { return "LostHistory"; }
};

bool is_at_hand(const TraceInput& input) { return input.draw || input.real.defined(); }

// For each value, whether it follows from inputs whose real contents are available.
std::vector<bool> find_computable(const TraceRecord& trace) {
  std::vector<bool> is_computable;
  for (const Node& node : trace.dataflow->nodes) {
    const auto input = trace.inputs.find(static_cast<Value>(is_computable.size()));
    bool can = !node.is<compiler::kind::Input>() || (input != trace.inputs.end() && is_at_hand(input->second));
    Node::for_each_use(node, [&](Value used) { can = can && is_computable[used]; });
    is_computable.push_back(can);
  }
  return is_computable;
}

// For each value, whether it is one of `wanted`, or one of those follows from it.
std::vector<bool> find_needed(const Dataflow& dataflow, ArrayRef<Value> wanted) {
  std::vector<bool> is_needed(dataflow.size());
  for (const Value value : wanted) is_needed[value] = true;
  for (Value value = dataflow.size(); value-- > 0;) {
    if (is_needed[value]) Node::for_each_use(dataflow.nodes[value], [&](Value used) { is_needed[used] = true; });
  }
  return is_needed;
}

// Gives each of `wanted` a storage, by running only the nodes that lead to them. Returns whether those draw random
// numbers.
bool compute(const TraceRecord& trace, Storages& wanted) {
  Dataflow dataflow = *trace.dataflow;
  dataflow.outputs.clear();
  dataflow.write_backs.clear();
  for (const auto& [value, storage] : wanted) dataflow.outputs.push_back(value);
  const std::vector<bool> is_needed = find_needed(dataflow, dataflow.outputs);
  std::erase_if(dataflow.inputs, [&](Value input) { return !is_needed[input]; });

  bool is_random = false;
  std::vector<compiler::InputMemory> bound;
  for (const Value value : dataflow.inputs) {
    const TraceInput& input = trace.inputs.at(value);
    const Array contents = input.draw ? input.draw() : input.real.impl()->array;
    is_random |= input.draw != nullptr;
    bound.push_back({contents.data(), contents.storage()});
  }
  std::vector<Value> order;
  for (Value value = 0; value < dataflow.size(); ++value) {
    if (is_needed[value]) order.push_back(value);
  }
  dataflow.rearrange(order);
  std::vector<std::shared_ptr<Storage>> outputs;
  compiler::compile_unoptimised(dataflow)->run(bound, outputs);
  for (auto next = outputs.begin(); auto& [value, storage] : wanted) storage = *next++;
  return is_random;
}

// The value that the fake holds now, or `kNoValue` unless that belongs to the first part of `trace`.
Value value_in(uint64_t trace, const Tensor& fake) {
  const Placeholder* place = fake.impl()->array.storage()->placeholder();
  return place != nullptr && place->trace == trace && place->part == 0 ? place->value : compiler::kNoValue;
}

void become_real(const Tensor& tensor, Array array) {
  TensorImpl& impl = *tensor.impl();
  const bool loses_history = has_history_to_lose(impl);
  impl.array = std::move(array);
  impl.set_base({});
  impl.grad_fn = loses_history ? make_node<LostHistory>(tensor) : nullptr;
  impl.output_nr = 0;
  impl.retains_grad = impl.is_stand_in = impl.knows_grad = false;
}

// Does nothing unless the fake lies in the input.
void alias_input(const Tensor& fake, const TraceInput& input) {
  const Array& array = fake.impl()->array;
  if (array.storage() != input.fake.lock() || !input.real.defined()) return;
  const TensorImpl& real = *input.real.impl();
  Layout layout = array.layout();
  layout.offset += real.array.layout().offset;
  // `from_blob` can put the rest of an input in another storage.
  if ((layout.offset + layout.span()) * static_cast<int64_t>(elementSize(array.dtype())) >
      real.array.storage()->bytes())
    return;
  fake.impl()->version = real.version;
  become_real(fake, Array(real.array.storage(), array.dtype(), std::move(layout)));
}

}  // namespace

void KeptFakes::set_inputs(TensorList reals) {
  for (auto& [number, trace] : traces_) {
    for (size_t i = 0; i < trace.dataflow->inputs.size(); ++i) {
      trace.inputs[trace.dataflow->inputs[i]].real = i < reals.size() ? reals[i] : Tensor();
    }
  }
}

bool KeptFakes::may_replace_a_capture() const {
  for (const auto& [number, trace] : traces_) {
    for (const Tensor& fake : tensors_) {
      const Value value = value_in(number, fake);
      if (value == compiler::kNoValue || trace.inputs.contains(value)) continue;
      const std::vector<bool> is_needed = find_needed(*trace.dataflow, value);
      for (const auto& [used, input] : trace.inputs) {
        if (!is_needed[used] || !input.is_captured) continue;
        const TensorImpl& real = *input.real.impl();
        if (!real.requires_grad && real.array.sizes() == fake.impl()->array.sizes()) return true;
      }
    }
  }
  return false;
}

bool KeptFakes::make_real() const {
  variable_list fakes = tensors_;
  for (const Tensor& tensor : tensors_) {
    if (tensor.impl()->grad.defined()) fakes.push_back(tensor.impl()->grad);
  }
  bool is_exact = true;
  for (const auto& [number, trace] : traces_) {
    const std::vector<bool> is_computable = find_computable(trace);
    Storages storages;
    for (const Tensor& fake : fakes) {
      for (const auto& [value, input] : trace.inputs) alias_input(fake, input);
      const Value value = value_in(number, fake);
      if (value != compiler::kNoValue && is_computable[value]) storages.try_emplace(value);
    }
    if (storages.empty()) continue;
    const bool is_random = compute(trace, storages);
    is_exact &= !is_random && number == traces_.begin()->first;
    for (const Tensor& fake : fakes) {
      const auto computed = storages.find(value_in(number, fake));
      if (computed == storages.end()) continue;
      const Array& array = fake.impl()->array;
      become_real(fake, Array(computed->second, array.dtype(), array.layout()));
    }
  }
  return is_exact && std::ranges::none_of(fakes, [](const Tensor& tensor) { return tensor.impl()->array.is_fake(); });
}

}  // namespace astern::engine
