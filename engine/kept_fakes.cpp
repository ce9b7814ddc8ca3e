#include "engine/kept_fakes.h"

#include <algorithm>

#include "compiler/dataflow.h"
#include "compiler/graph.h"
#include "core/check.h"
#include "dispatch/pending.h"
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

  void check_pass() const override {
    fail(
        "backward cannot pass through a tensor ({}) that a traced hook or a traceable function kept from its trace, "
        "because the trace's history is gone. Make that tensor outside, keep a detached one, or use an ordinary hook",
        specs()[0].text());
  }
  void apply(const Invocation& /*call*/) override { ASTERN_ASSERT(false); }
  bool collect(NodeKey& /*key*/) const override { return false; }
  const char* label() const override { return "LostHistory"; }
};

// For each value, whether it follows from inputs whose real contents are available.
std::vector<bool> find_computable(const TraceRecord& trace) {
  std::vector<bool> is_computable;
  for (const Node& node : trace.dataflow->nodes) {
    const auto input = trace.inputs.find(static_cast<Value>(is_computable.size()));
    bool can = !node.is<compiler::kind::Input>() || (input != trace.inputs.end() && input->second.real.defined());
    Node::for_each_use(node, [&](Value used) { can = can && is_computable[used]; });
    is_computable.push_back(can);
  }
  return is_computable;
}

// Gives each of `wanted` a storage, by running only the nodes that lead to them.
void compute(const TraceRecord& trace, Storages& wanted) {
  Dataflow dataflow = *trace.dataflow;
  dataflow.outputs.clear();
  dataflow.write_backs.clear();
  for (const auto& [value, storage] : wanted) dataflow.outputs.push_back(value);
  const std::vector<Value> needed = dataflow.ancestors(dataflow.outputs);
  std::erase_if(dataflow.inputs, [&](Value input) { return !std::ranges::binary_search(needed, input); });

  std::vector<compiler::InputMemory> bound;
  for (const Value value : dataflow.inputs) {
    const Array& contents = array_of(trace.inputs.at(value).real);
    dispatch::before_reading(*contents.storage(), dispatch::kOpAtOnce);
    bound.push_back({contents.data(), contents.storage()});
  }
  dataflow.rearrange(needed);
  std::vector<std::shared_ptr<Storage>> outputs;
  compiler::compile_unoptimised(dataflow)->run(bound, outputs);
  for (auto next = outputs.begin(); auto& [value, storage] : wanted) storage = *next++;
}

// The value that the fake holds now, or `kNoValue` unless that belongs to `trace`.
Value value_in(uint64_t trace, const Tensor& fake) {
  const Placeholder* place = fake.impl()->array.storage()->placeholder();
  return place != nullptr && place->trace == trace ? place->value : compiler::kNoValue;
}

void become_real(const Tensor& tensor, Array array) {
  TensorImpl& impl = *tensor.impl();
  const bool loses_history = impl.grad_fn || (impl.is_stand_in && impl.requires_grad);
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

void KeptFakes::make_real() const {
  variable_list fakes = tensors_;
  for (const Tensor& tensor : tensors_) {
    if (tensor.impl()->grad.defined()) fakes.push_back(tensor.impl()->grad);
  }
  for (const auto& [number, trace] : traces_) {
    const std::vector<bool> is_computable = find_computable(trace);
    Storages storages;
    for (const Tensor& fake : fakes) {
      for (const auto& [value, input] : trace.inputs) alias_input(fake, input);
      const Value value = value_in(number, fake);
      if (value != compiler::kNoValue && is_computable[value]) storages.try_emplace(value);
    }
    if (storages.empty()) continue;
    compute(trace, storages);
    for (const Tensor& fake : fakes) {
      const auto computed = storages.find(value_in(number, fake));
      if (computed == storages.end()) continue;
      const Array& array = fake.impl()->array;
      become_real(fake, Array(computed->second, array.dtype(), array.layout()));
    }
  }
}

}  // namespace astern::engine
