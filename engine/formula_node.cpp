#include "engine/formula_node.h"

#include <algorithm>
#include <bit>

#include "core/check.h"
#include "engine/accumulate_grad.h"
#include "engine/autocast.h"
#include "engine/creation.h"
#include "engine/history.h"
#include "engine/thread_state.h"

namespace astern::engine {
namespace {

constexpr cache::Field kFormula{.name = "formula", .describe_change = [](IntArrayRef, IntArrayRef) {
                                  return std::string("the op's options have selected another formula");
                                }};

// The entry's first word is the formula.
std::string describe_attribute_change(IntArrayRef was, IntArrayRef now) {
  return describe_change(std::bit_cast<const Formula*>(now[0])->attributes, was.slice(1), now.slice(1));
}

constexpr cache::Field kAttributes{
    .name = "attributes",
    .remedy = "Keep dimensions the same, and pass an exponent that keeps changing as a 0-dim tensor",
    .describe_change = describe_attribute_change};
constexpr cache::Field kComputedIn{"dtype of the arithmetic", cache::describe_dtype};

Tensor take_sum(Tensor& slot) {
  const Tensor sum = std::move(slot);
  if (!sum.defined()) return {};
  const Array& array = array_of(sum);
  return wrap(can_be_overwritten(sum) ? array : copy_as(array, array.dtype(), array.layout().densified()));
}

class FormulaNode final : public NodeImpl {
 public:
  FormulaNode(const char* name, TensorList results, ArrayRef<Partial> partials)
      : name_(name), dtype_(results[0].dtype()) {
    for (const Tensor& result : results) add_result(result);
    edge_list edges;
    edges.reserve(partials.size());
    for (const Partial& partial : partials) {
      edges.push_back(gradient_edge(*partial.input));
      const bool is_needed =
          partial.formula != nullptr && (edges.back().is_valid() || partial.formula->compute_all != nullptr);
      if (is_needed) add_formula(static_cast<uint32_t>(edges.size() - 1), partial, results[0]);
    }
    set_edges(std::move(edges));
  }

  void apply(const Invocation& call) override {
    // As in LibTorch, a saved tensor that was freed or changed is an error even if nothing goes on to read it.
    ShortList<Tensor> saved(num_saved());
    const bool with_history = is_recording_graph();
    for (size_t i = 0; i < saved.size(); ++i) saved[i] = unpack(&call, i, with_history);
    if (std::ranges::none_of(call.grads, &Tensor::defined)) return;

    const NoAutocast no_autocast;
    const Tensor widened = specs()[0].dtype != dtype_ ? call.grads[0].to(dtype_) : Tensor();
    const TensorList grads = widened.defined() ? TensorList(widened) : call.grads;
    if (!derivatives_.empty() && derivatives_[0].formula->compute_all != nullptr)
      return compute_all(call, grads, saved.data());
    const auto is_last = [](const Derivative& derivative) { return derivative.reuse == Reuse::kGrad; };
    for (const bool last : {false, true}) {
      for (const Derivative& derivative : derivatives_) {
        if (is_last(derivative) == last && call.wants(derivative.edge)) compute(derivative, call, grads, saved.data());
      }
    }
  }

  bool collect(NodeKey& key) const override {
    cache::Signature& signature = key.signature();
    signature.add(kFormula);
    for (const Derivative& derivative : derivatives_) signature.extend(reinterpret_cast<intptr_t>(derivative.formula));
    if (specs()[0].dtype != dtype_) signature.add(kComputedIn, static_cast<int64_t>(dtype_));
    for (const Derivative& derivative : derivatives_) {
      if (derivative.num_words == 0) continue;
      signature.add(kAttributes, reinterpret_cast<intptr_t>(derivative.formula));
      signature.extend(IntArrayRef(attributes_).slice(derivative.first_attribute, derivative.num_words));
    }
    lift_saved(key, /*writable=*/false);
    return true;
  }

  const char* label() const override { return name_; }

 private:
  struct Derivative {
    const Formula* formula;
    uint32_t edge;
    uint32_t first_saved;
    uint32_t first_attribute, num_words;  // In `attributes_`.
    Reuse reuse;
  };

  void compute(const Derivative& derivative, const Invocation& call, TensorList grads, const Tensor* saved) const {
    NeedsReader::Extras extras{{offset().value_or(0), call.offset}, {}};
    const Reuse reuse = call.slots.empty() ? Reuse::kNothing : derivative.reuse;
    if (reuse == Reuse::kSum) extras.reusable = take_sum(call.slots[call.targets[derivative.edge]]);
    if (reuse == Reuse::kGrad && can_be_overwritten(grads[0])) extras.reusable = wrap(array_of(grads[0]));
    call.results[derivative.edge] = derivative.formula->compute(
        grads, {saved + derivative.first_saved, attributes_.data() + derivative.first_attribute, &extras});
  }

  void compute_all(const Invocation& call, TensorList grads, const Tensor* saved) const {
    Wanted wanted;
    for (size_t edge = 0; edge < call.results.size(); ++edge) wanted[edge] = call.wants(edge);
    if (wanted.none()) return;
    std::vector<Tensor> results = derivatives_[0].formula->compute_all(grads, wanted, {saved, attributes_.data()});
    for (size_t edge = 0; edge < results.size(); ++edge) {
      if (wanted[edge]) call.results[edge] = std::move(results[edge]);
    }
  }

  void add_formula(uint32_t edge, const Partial& partial, const Tensor& result) {
    derivatives_.push_back({partial.formula, edge, static_cast<uint32_t>(num_saved()),
                            static_cast<uint32_t>(attributes_.size()),
                            static_cast<uint32_t>(partial.needs.attributes.size()), partial.needs.reuse});
    if (partial.needs.reuse != Reuse::kNothing) start_working_in_place();
    if (partial.needs.offset) set_offset(*partial.needs.offset);
    attributes_.append(partial.needs.attributes);
    for (const Needs::Operand& operand : partial.needs.operands) {
      using enum Needs::Operand::Kind;
      if (operand.kind == kResult) {
        save(SavedTensor::of_result(result, 0));
        continue;
      }
      SavedTensor saved = SavedTensor::of_operand(operand.kind == kNumber ? number(operand.number) : *operand.tensor);
      saved.hold_by_alias();
      save(std::move(saved));
    }
  }

  const char* name_;
  Dtype dtype_;  // The dtype that the formulas expect of the first gradient, even after `narrow_result`.
  SmallVector<Derivative, 2> derivatives_;  // One for each valid edge, or one for them all.
  Dims attributes_;
};

}  // namespace

std::shared_ptr<NodeImpl> make_formula_node(const char* name, TensorList results, ArrayRef<Partial> partials) {
  return make_node<FormulaNode>(name, results, partials);
}

}  // namespace astern::engine
