#include "compiler/fusion/rules.h"

#include <algorithm>

namespace astern::compiler {
namespace {

constexpr int kMostArraysLoaded = 150;
constexpr int kMostProductsLoaded = 8;  // A long sum of products would keep them all alive at once.
constexpr int kMostTermsLoaded = 6;     // Sums of any number of arrays then share a few kernels.
constexpr int kMostReductions = 8;      // Each may add a loop over the row that recomputes its values.

constexpr int64_t kSmallKernel = 4096;      // Up to this many points, any order of loops will do.
constexpr int64_t kSerialKernel = 1 << 16;  // Up to this many points, one thread will do.
constexpr int64_t kRowsToShare = 8;
constexpr int64_t kMostSpacing = 4;  // Of elements that are loaded as whole vectors.

bool moves_along(DimSet loops, const Dims& strides) {
  for (size_t d = 0; d < strides.size(); ++d) {
    if (contains(loops, d) && strides[d] != 0) return true;
  }
  return false;
}

// To use a row's value at each of its points, a kernel must take one row at a time, on one thread. `points` holds the
// row-major strides of the reading node, which give the order of its memory.
bool suits_row_by_row(const LoopDomain& domain, const Dims& points) {
  int64_t rows = 1;
  bool rows_are_contiguous = false;
  for (size_t d = 0; d < points.size(); ++d) {
    if (contains(domain.reduced, d)) {
      rows_are_contiguous |= points[d] == 1;
    } else {
      rows *= domain.extents[d];
    }
  }
  const int64_t size = num_points(domain.extents);
  return size <= kSmallKernel || (rows_are_contiguous && (size <= kSerialKernel || rows >= kRowsToShare));
}

std::vector<Value> chains_of(const Dataflow& dataflow, const std::vector<int>& uses) {
  std::vector<Value> chains(dataflow.nodes.size(), kNoValue);
  for (Value value = 0; value < dataflow.size(); ++value) {
    if (!dataflow.nodes[value].is<kind::Update>()) continue;
    const Value base = dataflow.nodes[value].base;
    chains[value] = chains[base] != kNoValue && uses[base] == 1 ? chains[base] : value;
  }
  return chains;
}

}  // namespace

MergeRules::MergeRules(const Dataflow& dataflow)
    : dataflow_(dataflow),
      uses_(dataflow.count_uses()),
      chains_(chains_of(dataflow, uses_)),
      candidates_(chains_.size()),
      last_loaded_(chains_.size()) {}

bool MergeRules::allow(const FusionGroup& survivor, const FusionGroup& absorbed, const Alignment& alignment) {
  ++merge_;
  int reductions = 0;
  const Node* scatter = nullptr;
  const auto enter = [&](const FusionGroup& group, const Axes& refinement) {
    for (const GroupMember& member : group.members) {
      candidates_[member.value] = {merge_, &member, &refinement};
      reductions += dataflow_.nodes[member.value].is<kind::Reduce>();
      if (dataflow_.nodes[member.value].is<kind::Scatter>()) scatter = &dataflow_.nodes[member.value];
    }
  };
  enter(survivor, alignment.survivor);
  enter(absorbed, alignment.absorbed);
  if (scatter != nullptr && (reductions > 0 || !only_feeds(*scatter, survivor, absorbed))) return false;
  return reductions <= kMostReductions && can_use_other_side(absorbed, survivor, alignment.domain) &&
         can_use_other_side(survivor, absorbed, alignment.domain) && !loads_too_much(survivor, absorbed);
}

// A scatter's kernel writes nothing else. If it read the scatter's base, that would have to be copied first.
bool MergeRules::only_feeds(const Node& scatter, const FusionGroup& survivor, const FusionGroup& absorbed) const {
  int uses_outside = 0;
  for (const FusionGroup* group : {&survivor, &absorbed}) {
    for (const GroupMember& member : group->members) {
      const Node& node = dataflow_.nodes[member.value];
      if (&node != &scatter && node.has_base()) return false;
      if (&node != &scatter) uses_outside += uses_[member.value];
      for (const Operand& operand : node.operands) {
        if (operand.value == scatter.base || &dataflow_.nodes[operand.value] == &scatter) return false;
        uses_outside -= candidates_[operand.value].merge == merge_;
      }
    }
  }
  return uses_outside == 0;
}

bool MergeRules::loads_too_much(const FusionGroup& survivor, const FusionGroup& absorbed) {
  int arrays = 0;
  int products = 0;
  int terms = 0;
  for (const FusionGroup* group : {&survivor, &absorbed}) {
    for (const GroupMember& member : group->members) {
      for (const Operand& operand : dataflow_.nodes[member.value].operands) {
        const Value value = operand.value;
        if (candidates_[value].merge == merge_ || last_loaded_[value] == merge_ || is_uniform(operand.region)) continue;
        last_loaded_[value] = merge_;
        ++arrays;
        products += dataflow_.nodes[value].is_library_call();
        terms += dataflow_.nodes[member.value].applies(Op::kAdd);
      }
    }
  }
  return arrays > kMostArraysLoaded || products > kMostProductsLoaded || terms > kMostTermsLoaded;
}

bool MergeRules::can_use_other_side(const FusionGroup& side, const FusionGroup& other, const LoopDomain& domain) {
  return std::ranges::all_of(side.members, [&](const GroupMember& member) {
    const Candidate& candidate = candidates_[member.value];
    const auto is_across = [&](Value used) {
      return candidates_[used].merge == merge_ && candidates_[used].refinement != candidate.refinement;
    };
    const Node& node = dataflow_.nodes[member.value];
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (is_across(node.operands[i].value) && !can_read(candidate, i, domain)) return false;
    }
    return !node.has_base() || !is_across(node.base) || can_continue_chain(member.value, side, other);
  });
}

bool MergeRules::can_read(const Candidate& reader, size_t operand, const LoopDomain& domain) const {
  const Node& node = dataflow_.nodes[reader.member->value];
  const auto& [value, region] = node.operands[operand];
  const Node& producer = dataflow_.nodes[value];
  if (!node.loads(operand) || producer.has_base() || region.offset != 0) return false;
  // Alone, a transposition moves whole tiles. No instruction gathers or scatters narrow elements.
  const bool transposes = node.applies(Op::kCopy) && !region.strides.empty() && region.strides.back() > kMostSpacing;
  if (transposes && is_narrow(node.dtype) && producer.dtype == node.dtype && node.device.is_cpu()) return false;

  const Axes axes = reader.axes();
  const Dims strides = along(axes, region.strides);
  if (strides != along(candidates_[value].axes(), producer.result.strides)) return false;
  const Dims points = along(axes, row_major(node.extents));
  const bool spreads_row_value = moves_along(domain.reduced, points) && !moves_along(domain.reduced, strides);
  return !spreads_row_value || suits_row_by_row(domain, points);
}

// The stores of one kernel come in no fixed order, so no two of them may touch the same element.
bool MergeRules::can_continue_chain(Value update, const FusionGroup& side, const FusionGroup& other) const {
  const Value chain = chains_[update];
  if (chain == update) return false;
  for (const GroupMember& later : side.members) {
    if (chains_[later.value] != chain) continue;
    const Node& a = dataflow_.nodes[later.value];
    for (const GroupMember& earlier : other.members) {
      const Node& b = dataflow_.nodes[earlier.value];
      if (chains_[earlier.value] == chain && !are_disjoint(a.extents, a.result, b.extents, b.result)) return false;
    }
  }
  return true;
}

}  // namespace astern::compiler
