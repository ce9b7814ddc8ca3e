#include "compiler/convolution.h"

#include <algorithm>

namespace astern::compiler {
namespace {

using namespace conv;

enum Loop : int64_t { kBatch, kGroup, kOutputChannel, kInputChannel, kFirstSpatial };

size_t num_loops(size_t rank) { return kFirstSpatial + kRoles.size() * rank; }

// The loop along which each of an array's dimensions runs.
Dims loops_of(Role role, size_t rank) {
  Dims loops = role == kWeight ? Dims{kGroup, kOutputChannel, kInputChannel}
                               : Dims{kBatch, kGroup, role == kInput ? kInputChannel : kOutputChannel};
  for (size_t d = 0; d < rank; ++d) loops.push_back(static_cast<int64_t>(kFirstSpatial + role * rank + d));
  return loops;
}

DimSet reduced_for(Role result, size_t rank) {
  DimSet reduced = (DimSet{1} << num_loops(rank)) - 1;
  for (const int64_t loop : loops_of(result, rank)) reduced ^= DimSet{1} << loop;
  return reduced;
}

void place(IntArrayRef values, IntArrayRef loops, Dims& by_loop) {
  for (size_t d = 0; d < loops.size(); ++d) by_loop[loops[d]] = values[d];
}

Dims pick(IntArrayRef by_loop, IntArrayRef loops) {
  Dims values;
  for (const int64_t loop : loops) values.push_back(by_loop[loop]);
  return values;
}

}  // namespace

Operation as_operation(const kernels::Convolution& work) {
  const size_t rank = work.rank();
  Operation operation{.kind = Kind::kConvolution,
                      .dtype = work.dtype,
                      .extents = Dims(num_loops(rank)),
                      .reduced = reduced_for(work.result, rank),
                      .steps = work.steps.stride};
  operation.steps.append(work.steps.padding);
  operation.steps.append(work.steps.dilation);
  for (const Role role : kRoles) place(work.layouts[role].sizes, loops_of(role, rank), operation.extents);
  return operation;
}

Region region_of(const kernels::Convolution& work, Role role) {
  Region region{work.layouts[role].offset, Dims(num_loops(work.rank()))};
  place(work.layouts[role].strides, loops_of(role, work.rank()), region.strides);
  return region;
}

kernels::Convolution as_convolution(const Operation& operation, const Region& a, const Region& b) {
  const IntArrayRef steps = operation.steps;
  const size_t rank = steps.size() / 3;
  const Role result = *std::ranges::find(kRoles, operation.reduced, [&](Role role) { return reduced_for(role, rank); });
  kernels::Convolution work{
      operation.dtype, result, {}, {steps.slice(0, rank), steps.slice(rank, rank), steps.slice(2 * rank)}};
  for (const Role role : kRoles) {
    const Dims loops = loops_of(role, rank);
    const Dims sizes = pick(operation.extents, loops);
    const Region& region = role == operands_of(result)[0] ? a : b;
    work.layouts[role] = role == result ? Layout::contiguous(sizes) : Layout{sizes, pick(region.strides, loops)};
  }
  return work;
}

}  // namespace astern::compiler
