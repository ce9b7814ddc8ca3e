#include "compiler/passes/epilogues.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "compiler/indexing.h"

namespace astern::compiler {
namespace {

class Epilogues {
 public:
  explicit Epilogues(Dataflow& dataflow)
      : dataflow_(dataflow), uses_(dataflow.count_uses()), is_written_back_(uses_.size()), places_(uses_.size()) {
    for (Value value = 0; value < dataflow.size(); ++value) {
      if (node(value).can_fault()) last_fault_ = value;
      places_[value] = node(value).is_computed() ? value : kNoValue;  // Source nodes can go first.
    }
    for (const WriteBack& write_back : dataflow.write_backs) is_written_back_[write_back.value] = true;
  }

  void run() {
    bool has_changed = false;
    for (Value value = 0; value < dataflow_.size(); ++value) {
      if (is_plain(node(value), Op::kAdd)) has_changed |= try_to_absorb(value, 1) || try_to_absorb(value, 0);
    }
    if (!has_changed) return;
    std::vector<Value> order(places_.size());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](Value value) { return uses_[value] == kGone; });
    std::ranges::sort(order, {}, [&](Value value) { return std::pair(places_[value], value); });
    dataflow_.rearrange(order);
  }

 private:
  static constexpr int kGone = -1;

  const Node& node(Value value) const { return dataflow_.nodes[value]; }

  // A narrow product would add before it rounds, and so give another result.
  static bool is_plain(const Node& map, Op op) {
    return map.applies(op) && map.as<kind::Map>()->compute == map.dtype && isFloatingType(map.dtype) &&
           !is_narrow(map.dtype);
  }

  // Whether each point of `reader` reads the operand's element at its own position, and nothing else uses the operand.
  bool takes_over(const Node& reader, const Operand& operand) const {
    const Node& source = node(operand.value);
    return uses_[operand.value] == 1 && source.dtype == reader.dtype && source.size == reader.size &&
           source.device == reader.device && operand.region == reader.result;
  }

  // `term` is the operand of the sum that would be the product.
  bool try_to_absorb(Value sum, size_t term) {
    const Node& add = node(sum);
    if (!takes_over(add, add.operands[term])) return false;
    const Value scaled = add.operands[term].value;
    Value product = scaled;
    std::optional<Operand> scale;
    if (const Node& mul = node(scaled); is_plain(mul, Op::kMul)) {
      const size_t factor = is_uniform(mul.operands[0].region) ? 0 : 1;
      if (!is_uniform(mul.operands[factor].region) || !takes_over(mul, mul.operands[1 - factor])) return false;
      product = mul.operands[1 - factor].value;
      scale = mul.operands[factor];
      // The matmul converts the scale's dtype itself, so a cast can be skipped.
      if (const Node& copy = node(scale->value); is_plain(copy, Op::kCopy) && copy.dtype == add.dtype && copy.size == 1)
        scale = copy.operands[0];
    }
    if (!node(product).is<kind::Matmul>() || node(product).operands.size() != 2) return false;

    const Operand& addend = add.operands[1 - term];
    const auto is_ready = [&](const Operand& operand) { return places_[operand.value] < places_[product]; };
    if (!is_ready(addend) || node(addend.value).dtype != add.dtype) return false;
    if (scale && (!is_ready(*scale) || (node(scale->value).dtype != kFloat32 && node(scale->value).dtype != kFloat64)))
      return false;
    // No input changes while a fault may still come, so the sum would only be copied to it afterwards.
    if (is_written_back_[sum] && places_[product] < last_fault_) return false;
    const std::optional<Region> region = over_product(add, addend.region, node(product));
    if (!region || node(addend.value).device != node(product).device) return false;
    // cuBLAS can only add to the result's own memory. Any other sum is better off in the kernel that follows.
    if (!add.device.is_cpu() && (scale || !takes_over(add, addend))) return false;

    Node fused = node(product);
    fused.operands.push_back({addend.value, *region});
    if (scale) {
      fused.operands.push_back({scale->value, {scale->region.offset, {}}});
      std::get<kind::Matmul>(fused.kind).scale = node(scale->value).dtype;
    }
    dataflow_.nodes[sum] = std::move(fused);
    places_[sum] = places_[product];
    uses_[product] = uses_[scaled] = kGone;
    return true;
  }

  // Converts a region over the extents of `add` to one over the product's. Returns nothing unless the region is a
  // matrix with dense rows for each point of the batch.
  static std::optional<Region> over_product(const Node& add, const Region& region, const Node& product) {
    const Region& result = product.result;
    const Axes axes = moving_axes(product.extents);
    const std::optional<IndexMap> map =
        trace_read(along(axes, product.extents), {0, along(axes, result.strides)}, add.extents, add.result);
    if (!map || map->extents.size() != axes.size()) return std::nullopt;
    const Region moving = map->compose(region);
    Region all{moving.offset, result.strides};
    for (size_t i = 0; i < axes.size(); ++i) all.strides[axes[i].dim] = moving.strides[i];
    return all.strides.back() == 1 ? std::optional(all) : std::nullopt;
  }

  Dataflow& dataflow_;
  std::vector<int> uses_;
  std::vector<bool> is_written_back_;
  std::vector<Value> places_;  // Where each node goes in the new order.
  Value last_fault_ = kNoValue;
};

}  // namespace

void add_within_products(Dataflow& dataflow) { Epilogues(dataflow).run(); }

}  // namespace astern::compiler
