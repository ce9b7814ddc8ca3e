#include "compiler/runtime/rows.h"

#include <numeric>

#include "kernels/profiling.h"

namespace astern::compiler {

std::shared_ptr<const RowKernel> RowKernel::from(const Schedule& schedule, int64_t length) {
  using Space = Location::Space;
  const auto& [dataflow, plan] = schedule;
  if (can_fault(dataflow) || plan.launches.size() != 1 || !plan.arenas.empty()) return nullptr;
  const Launch& launch = plan.launches[0];
  const auto* nest = std::get_if<kernels::LoopNest>(&launch.work);
  if (nest == nullptr || nest->extents != Dims{length} || launch.source) return nullptr;

  auto kernel = std::make_shared<RowKernel>();
  kernel->device_ = launch.device;
  kernel->nest_ = *nest;
  kernel->constants_ = plan.constants;
  const auto num_inputs = static_cast<int32_t>(dataflow.inputs.size());
  for (const BufferAccess& access : launch.accesses) {
    if (access.value == kNoValue || !access.is_exact || access.region.offset != 0) return nullptr;
    const auto [space, index, offset] = plan.locations[access.value];
    const int32_t column = space == Space::kInput ? index : space == Space::kOutput ? num_inputs + index : -1;
    const bool is_on_host = dataflow.nodes[access.value].device != launch.device;
    if (column < 0 && !launch.device.is_cpu() && !is_on_host) return nullptr;
    kernel->bindings_.push_back({column, offset, access.region.strides[0] != 0, is_on_host});
  }
  return kernel;
}

void RowKernel::run(IntArrayRef lengths, ArrayRef<void*> table) const {
  const size_t width = table.size() / lengths.size();
  auto* constants = reinterpret_cast<char*>(const_cast<int64_t*>(constants_.data()));  // No kernel writes there.
  std::vector<kernels::Buffer> buffers;
  buffers.reserve(lengths.size() * bindings_.size());
  for (size_t row = 0; row < lengths.size(); ++row) {
    for (const auto& [column, offset, moves, is_on_host] : bindings_) {
      buffers.push_back(
          {column >= 0 ? table[row * width + column] : constants + offset, moves ? lengths[row] : 1, is_on_host});
    }
  }
  const auto summary = [&] {
    kernels::LoopNest all_rows = nest_;
    all_rows.extents[0] = std::reduce(lengths.begin(), lengths.end());
    return kernels::summarize(all_rows);
  };
  kernels::profiled([&] { kernels::native_backend(device_).run_each(nest_, lengths, buffers); }, summary);
}

}  // namespace astern::compiler
