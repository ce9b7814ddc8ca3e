#include "compiler/table.h"

#include <numeric>

#include "cache/lru.h"
#include "compiler/recorder.h"
#include "compiler/schedule.h"
#include "core/check.h"
#include "core/device_word.h"
#include "kernels/profiling.h"

namespace astern::compiler {
namespace {

using Shape = Column::Shape;
using Space = Location::Space;

constexpr int64_t kMostKernels = 1024;
constexpr int64_t kTracedLength = 1009;  // A prime, so that no pass can split the loop.

}  // namespace

std::shared_ptr<const TableKernel> TableKernel::find(IntArrayRef key, ArrayRef<Column> columns, CompositeBody body) {
  static constexpr cache::Field kKey{"key"}, kColumns{"columns"};
  static cache::Lru& kernels = *new cache::Lru(kMostKernels);
  cache::Signature signature;
  signature.add(kKey, key);
  signature.add(kColumns);
  for (const auto& [shape, dtype, device] : columns)
    signature.extend({static_cast<int64_t>(shape), static_cast<int64_t>(dtype), word_of(device)});

  auto kernel = std::static_pointer_cast<const TableKernel>(kernels.find(signature));
  if (kernel == nullptr) {
    auto fresh = std::make_shared<TableKernel>();
    if (!fresh->build(columns, body)) fresh->sources_.clear();
    kernels.insert(signature, kernel = std::move(fresh));
  }
  return kernel->sources_.empty() ? nullptr : kernel;
}

bool TableKernel::build(ArrayRef<Column> columns, CompositeBody body) {
  // Traced here, the error for two devices would show a shape that the user does not have.
  const auto flat = std::ranges::find(columns, Shape::kFlat, &Column::shape);
  const auto is_elsewhere = [&](const Column& other) {
    return other.shape == Shape::kFlat && other.device != flat->device;
  };
  if (std::ranges::any_of(columns, is_elsewhere)) return false;

  std::vector<int32_t> column_of_input;
  std::shared_ptr<const Dataflow> dataflow;
  try {
    Recorder recorder;
    std::vector<Array> fakes(columns.size());
    for (int32_t i = 0; i < std::ssize(columns); ++i) {
      const auto [shape, dtype, device] = columns[i];
      if (shape == Shape::kAbsent) continue;
      const Layout layout = shape == Shape::kFlat ? Layout::contiguous(kTracedLength) : Layout();
      fakes[i] = {recorder.input(dtype, layout.numel(), device), dtype, layout};
      column_of_input.push_back(i);
    }
    std::vector<Storage*> outputs;
    const std::vector<Array> results = body(fakes);
    for (const Array& result : results) {
      result_ = {result.dim() == 0 ? Shape::kSingle : Shape::kFlat, result.dtype(), result.device()};
      outputs.push_back(result.storage().get());
    }
    dataflow = recorder.finish(outputs);
  } catch (const Untraceable&) {
    return false;
  }

  if (can_fault(*dataflow)) return false;

  const auto [optimised, plan] = optimise(*dataflow);
  const auto* nest = plan.launches.size() == 1 ? std::get_if<kernels::LoopNest>(&plan.launches[0].work) : nullptr;
  if (nest == nullptr || nest->extents != Dims{kTracedLength} || !plan.arenas.empty()) return false;
  if (plan.launches[0].source) return false;
  device_ = plan.launches[0].device;
  nest_ = *nest;
  constants_ = plan.constants;
  for (const Access& access : plan.launches[0].accesses) {
    if (access.value == kNoValue || !access.is_exact || access.region.offset != 0) return false;
    const auto [space, index, offset] = plan.locations[access.value];
    const int32_t column = space == Space::kInput    ? column_of_input[index]
                           : space == Space::kOutput ? static_cast<int32_t>(columns.size())
                                                     : -1;
    const bool is_on_host = optimised.nodes[access.value].device != device_;
    if (column < 0 && !device_.is_cpu() && !is_on_host) return false;
    sources_.push_back({column, offset, access.region.strides[0] != 0, is_on_host});
  }
  return true;
}

void TableKernel::run(IntArrayRef lengths, ArrayRef<void*> table) const {
  const size_t width = table.size() / lengths.size();
  auto* constants = reinterpret_cast<char*>(const_cast<int64_t*>(constants_.data()));  // No kernel writes there.
  std::vector<kernels::Buffer> buffers;
  buffers.reserve(lengths.size() * sources_.size());
  for (size_t row = 0; row < lengths.size(); ++row) {
    for (const auto& [column, offset, moves, is_on_host] : sources_) {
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
