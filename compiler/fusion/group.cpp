#include "compiler/fusion/group.h"

#include <algorithm>
#include <utility>

namespace astern::compiler {
namespace {

// A domain whose points are numbered by the buffer element that they touch. Loops that touch the same element again
// continue the numbering past the end of the buffer, so that every point has a number of its own.
struct Numbering {
  Numbering(const LoopDomain& domain, Dims buffer_strides, int64_t size)
      : extents(domain.extents), strides(std::move(buffer_strides)), count(size) {
    for (size_t d = extents.size(); d-- > 0;) {
      if (strides[d] == 0) strides[d] = std::exchange(count, std::min(count, kMostElements / extents[d]) * extents[d]);
    }
  }

  bool is_dense() const { return covers_once(extents, {0, strides}, count); }

  // The step that adds `stride` to a point's number.
  Axis axis_of(int64_t stride) const {
    for (int64_t d = 0; d < std::ssize(extents); ++d) {
      if (strides[d] <= stride && stride < strides[d] * extents[d]) return {d, stride / strides[d]};
    }
    return kNoAxis;
  }

  Dims extents;
  Dims strides;
  int64_t count;
};

struct Loop {
  int64_t extent;
  int64_t stride;  // In the numbering.
  Axis survivor;
  Axis absorbed;
};
using LoopList = SmallVector<Loop, 5>;

// Cuts the numbers wherever either side starts a loop. That works only if each cut divides the next.
std::optional<LoopList> common_refinement(const Numbering& survivor, const Numbering& absorbed) {
  Dims cuts = survivor.strides;
  cuts.append(absorbed.strides);
  cuts.push_back(std::max(survivor.count, absorbed.count));
  std::ranges::sort(cuts);
  LoopList loops;
  for (size_t i = 0; i + 1 < cuts.size(); ++i) {
    if (cuts[i] == cuts[i + 1]) continue;
    if (cuts[i + 1] % cuts[i] != 0) return std::nullopt;
    loops.push_back({cuts[i + 1] / cuts[i], cuts[i], survivor.axis_of(cuts[i]), absorbed.axis_of(cuts[i])});
  }
  return loops;
}

}  // namespace

FusionGroup group_of_one(const Dataflow& dataflow, Value value) {
  const Node& node = dataflow.nodes[value];
  const Axes axes = moving_axes(node.extents);
  return {{along(axes, node.extents), along(axes, node.reduced())}, {{value, axes}}};
}

std::optional<Alignment> align(const LoopDomain& survivor, const Dims& survivor_strides, const LoopDomain& absorbed,
                               const Dims& absorbed_strides, int64_t size) {
  const Numbering a(survivor, survivor_strides, size);
  const Numbering b(absorbed, absorbed_strides, size);
  if (!a.is_dense() || !b.is_dense() || (a.count != b.count && std::min(a.count, b.count) != size)) return std::nullopt;
  auto loops = common_refinement(a, b);
  if (!loops) return std::nullopt;

  // The loops keep the survivor's order, so that its members need no change unless one of its loops is cut.
  std::ranges::sort(*loops, {}, [](const Loop& loop) {
    return std::pair(loop.survivor.scale == 0 ? kMostDimensions : loop.survivor.dim, -loop.stride);
  });
  Alignment alignment;
  DimSet repeating = 0;
  for (const Loop& loop : *loops) {
    if (loop.stride >= size) repeating |= DimSet{1} << alignment.survivor.size();
    alignment.domain.extents.push_back(loop.extent);
    alignment.survivor.push_back(loop.survivor);
    alignment.absorbed.push_back(loop.absorbed);
  }

  const DimSet survivor_reduced = along(alignment.survivor, survivor.reduced);
  const DimSet absorbed_reduced = along(alignment.absorbed, absorbed.reduced);
  alignment.domain.reduced = survivor_reduced | absorbed_reduced;
  for (const DimSet set : {survivor_reduced, absorbed_reduced, repeating}) {
    if (set != 0 && set != alignment.domain.reduced) return std::nullopt;
  }
  return alignment;
}

Axes refine(const Axes& axes, const Axes& refinement) {
  Axes result;
  for (const Axis& step : refinement) {
    result.push_back(step.scale == 0 ? kNoAxis : Axis{axes[step.dim].dim, axes[step.dim].scale * step.scale});
  }
  return result;
}

}  // namespace astern::compiler
