#include "kernels/cuda/scatter_source.h"

#include <fmt/format.h>

#include <array>

#include "core/check.h"
#include "kernels/cuda/fixed_source.h"
#include "kernels/cuda/op_source.h"
#include "kernels/cuda/prelude.h"

namespace astern::kernels::cuda {
namespace {

constexpr const char* kArguments = R"(
struct Arguments {
  Element* target;
  const Element* values;
  const u64* places;
  u64* cells;
  const u64* order;
  u64 size, slices, width;
};
)";

constexpr const char* kFindCells = R"(
__device__ __forceinline__ void work(const Arguments& task, u64 slice, u64) {
  const u64 place = task.places[slice], cell = place / task.width;
  // No element lies in cell `size`.
  task.cells[2 * slice] = place < task.size ? cell : task.size;
  task.cells[2 * slice + 1] = place < task.size && place != cell * task.width ? cell + 1 : task.size;
}
)";

constexpr const char* kAddAtomically = R"(
__device__ __forceinline__ void work(const Arguments& task, u64 slice, u64 column) {
  const u64 place = task.places[slice] + column;
  if (place < task.size) atomicAdd(&task.target[place], task.values[slice * task.width + column]);
}
)";

constexpr const char* kFinishRuns = R"(
struct Term {
  bool is_in_run, counts;
  Value value;
};

// What the entry at `rank` in the order brings to a place.
__device__ __forceinline__ Term term_at(const Arguments& task, u64 rank, u64 cell, u64 place) {
  const u64 entries = task.slices * kEntriesOfSlice;
  const u64 entry = task.order[rank < entries ? rank : entries - 1], slice = entry / kEntriesOfSlice;
  const u64 column = kEntriesOfSlice == 1 ? 0 : place - task.places[slice];
  const bool is_in_run = (rank < entries) & (task.cells[entry] == cell), counts = is_in_run & (column < task.width);
  return {is_in_run, counts, Value(task.values[counts ? slice * task.width + column : 0])};
}

// The threads of the first entry in a run of one cell finish that cell.
__device__ __forceinline__ void work(const Arguments& task, u64 rank, u64 column) {
  const u64 cell = task.cells[task.order[rank]], place = cell * task.width + column;
  if (cell >= task.size || place >= task.size || (rank > 0 && task.cells[task.order[rank - 1]] == cell)) return;
  Value total = Value(task.target[place]);
  bool is_written = false;
  const auto take = [&](const Term& term) {
    if (term.counts) total = combine(total, term.value);
    is_written |= term.counts;
    return term.is_in_run;
  };
  // Most runs are short. A long one must be added in order, but can be read many terms at a time.
  take(term_at(task, rank, cell, place));
  bool goes_on = take(term_at(task, rank + 1, cell, place));
  #pragma unroll 1
  for (rank += 2; goes_on; rank += 16) {
    Term terms[16];
    #pragma unroll
    for (int k = 0; k < 16; ++k) terms[k] = term_at(task, rank + k, cell, place);
    #pragma unroll
    for (int k = 0; k < 16; ++k) goes_on = take(terms[k]);
  }
  if (is_written) task.target[place] = total;
}
)";

constexpr const char* kEntry = R"(
extern "C" __global__ void __launch_bounds__({}) run(const __grid_constant__ Arguments arguments) {{
  #pragma unroll 1
  for (u64 item = u64(blockIdx.x) * blockDim.y + threadIdx.y; item < {}; item += u64(gridDim.x) * blockDim.y) {{
    #pragma unroll 1
    for (u64 column = blockIdx.y * blockDim.x + threadIdx.x; column < {}; column += gridDim.y * blockDim.x) {{
      work(arguments, item, column);
    }}
  }}
}}
)";

std::string source_of(ScatterStep step, Dtype dtype, bool is_sliced) {
  const auto whole = [](std::string_view element, std::string_view work, std::string_view items,
                        std::string_view columns) {
    return with_prelude(fmt::format("using Element = {};\n{}{}", element, kArguments, work) +
                        fmt::format(fmt::runtime(kEntry), kBlockThreads, items, columns));
  };
  if (step == ScatterStep::kFindCells) return whole("void", kFindCells, "arguments.slices", "1");
  if (step == ScatterStep::kAddAtomically) {
    return whole(dtype == kInt64 ? "u64" : "u32", kAddAtomically, "arguments.slices", "arguments.width");
  }
  const std::string terms = fmt::format(R"(
using Value = {};
constexpr u64 kEntriesOfSlice = {};
__device__ __forceinline__ Value combine(Value a, Value b) {{ return {}; }}
)",
                                        value_type(dtype), is_sliced ? 2 : 1,
                                        step == ScatterStep::kAddRuns ? op_source(Op::kAdd, dtype, "a", "b") : "b");
  return whole(element_type(dtype), terms + kFinishRuns, "arguments.slices * kEntriesOfSlice", "arguments.width");
}

}  // namespace

Recipe scatter_recipe(ScatterStep step, Dtype dtype, bool is_sliced) {
  static constexpr cache::Field kScatter{"step of a scatter"};
  static constexpr std::array kNames{"cells", "assignments", "ordered sums", "atomic sums"};
  cache::Signature key;
  key.add(kScatter, {static_cast<int64_t>(step), static_cast<int64_t>(dtype), is_sliced});
  return {std::move(key), [=] { return source_of(step, dtype, is_sliced); },
          [=] { return fmt::format("the {} of a scatter ({})", kNames[static_cast<size_t>(step)], dtype); }};
}

}  // namespace astern::kernels::cuda
