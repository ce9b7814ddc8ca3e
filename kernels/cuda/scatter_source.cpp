#include "kernels/cuda/scatter_source.h"

#include <fmt/format.h>

#include <array>

#include "core/check.h"
#include "kernels/cuda/fixed_source.h"
#include "kernels/cuda/op_source.h"
#include "kernels/cuda/prelude.h"
#include "kernels/reducer.h"

namespace astern::kernels::cuda {
namespace {

constexpr const char* kArguments = R"(
struct Arguments {
  Element* target;
  const Element* values;
  const u64* places;
  u64* cells;
  const u64* order;
  Element* chunk_sums;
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

constexpr const char* kTerms = R"(
struct Term {
  bool is_in_run, counts;
  Value value;
};

// What the entry at `rank` in the order brings to a place. Those from `end` on bring nothing.
__device__ __forceinline__ Term term_at(const Arguments& task, u64 rank, u64 end, u64 cell, u64 place) {
  const u64 entry = task.order[rank < end ? rank : end - 1], slice = entry / kEntriesOfSlice;
  const u64 column = kEntriesOfSlice == 1 ? 0 : place - task.places[slice];
  const bool is_in_run = (rank < end) & (task.cells[entry] == cell), counts = is_in_run & (column < task.width);
  return {is_in_run, counts, Value(task.values[counts ? slice * task.width + column : 0])};
}

struct Total {
  __device__ __forceinline__ bool take(const Term& term) {
    if (term.counts) value = combine(value, term.value);
    is_written |= term.counts;
    return term.is_in_run;
  }

  // The terms must be combined in order, but can be read many at a time.
  __device__ __forceinline__ void take_run(const Arguments& task, u64 rank, u64 end, u64 cell, u64 place) {
    #pragma unroll 1
    for (bool goes_on = rank < end; goes_on; rank += 16) {
      Term terms[16];
      #pragma unroll
      for (int k = 0; k < 16; ++k) terms[k] = term_at(task, rank + k, end, cell, place);
      #pragma unroll
      for (int k = 0; k < 16; ++k) goes_on = take(terms[k]);
    }
  }

  Value value;
  bool is_written;
};

// Whether the run of `cell`, which has begun by the start of the chunk, fills it.
__device__ __forceinline__ bool fills(const Arguments& task, u64 chunk, u64 cell) {
  const u64 end = (chunk + 1) * kChunk;
  return end <= task.slices * kEntriesOfSlice && task.cells[task.order[end - 1]] == cell;
}
)";

constexpr const char* kSumChunks = R"(
__device__ __forceinline__ void work(const Arguments& task, u64 chunk, u64 column) {
  const u64 first = chunk * kChunk, cell = task.cells[task.order[first]];
  if (cell >= task.size || !fills(task, chunk, cell)) return;
  Total total{identity(), false};
  total.take_run(task, first, first + kChunk, cell, cell * task.width + column);
  task.chunk_sums[chunk * task.width + column] = total.value;
}
)";

constexpr const char* kFinishRuns = R"(
// The threads of the first entry in a run of one cell finish that cell.
__device__ __forceinline__ void work(const Arguments& task, u64 rank, u64 column) {
  const u64 cell = task.cells[task.order[rank]], place = cell * task.width + column;
  if (cell >= task.size || place >= task.size || (rank > 0 && task.cells[task.order[rank - 1]] == cell)) return;
  const u64 entries = task.slices * kEntriesOfSlice;
  Total total{Value(task.target[place]), false};
  // Most runs are short.
  total.take(term_at(task, rank, entries, cell, place));
  if (total.take(term_at(task, rank + 1, entries, cell, place))) {
    rank += 2;
    u64 chunk = (rank + kChunk - 1) / kChunk;
    if (kAdds && fills(task, chunk, cell)) {
      total.take_run(task, rank, chunk * kChunk, cell, place);
      for (; fills(task, chunk, cell); ++chunk) total.take({true, true, Value(task.chunk_sums[chunk * task.width + column])});
      rank = chunk * kChunk;
    }
    total.take_run(task, rank, entries, cell, place);
  }
  if (total.is_written) task.target[place] = total.value;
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

std::string source_of(ScatterPhase phase, Dtype dtype, bool is_sliced, Reducer reducer) {
  const auto whole = [](std::string_view element, std::string_view work, std::string_view items,
                        std::string_view columns) {
    return with_prelude(fmt::format("using Element = {};\n{}{}", element, kArguments, work) +
                        fmt::format(fmt::runtime(kEntry), kBlockThreads, items, columns));
  };
  if (phase == ScatterPhase::kFindCells) return whole("void", kFindCells, "arguments.slices", "1");
  if (phase == ScatterPhase::kAddAtomically) {
    return whole(dtype == kInt64 ? "u64" : "u32", kAddAtomically, "arguments.slices", "arguments.width");
  }
  const bool adds = phase != ScatterPhase::kAssignRuns;
  // Adding to -0 changes nothing, not even the sign of a zero.
  const std::string identity = reducer == Reducer::kSum ? "-0.0" : identity_source(reducer, dtype);
  const std::string terms =
      fmt::format(R"(
using Value = {};
constexpr u64 kEntriesOfSlice = {}, kChunk = {};
[[maybe_unused]] constexpr bool kAdds = {};
__device__ __forceinline__ Value combine(Value a, Value b) {{ return {}; }}
[[maybe_unused]] __device__ __forceinline__ Value identity() {{ return Value({}); }}
{})",
                  value_type(dtype), is_sliced ? 2 : 1, kChunkEntries, adds,
                  adds ? op_source(combining_op(reducer), dtype, "a", "b") : "b", identity, kTerms);
  if (phase == ScatterPhase::kSumChunks) {
    return whole(element_type(dtype), terms + kSumChunks, "arguments.slices * kEntriesOfSlice / kChunk",
                 "arguments.width");
  }
  return whole(element_type(dtype), terms + kFinishRuns, "arguments.slices * kEntriesOfSlice", "arguments.width");
}

}  // namespace

Recipe scatter_recipe(ScatterPhase phase, Dtype dtype, bool is_sliced, Reducer reducer) {
  static constexpr cache::Field kScatter{"step of a scatter"};
  static constexpr std::array kNames{"cells", "assignments", "sums of chunks", "ordered sums", "atomic sums"};
  cache::Signature key;
  key.add(kScatter,
          {static_cast<int64_t>(phase), static_cast<int64_t>(dtype), is_sliced, static_cast<int64_t>(reducer)});
  return {std::move(key), [=] { return source_of(phase, dtype, is_sliced, reducer); },
          [=] { return fmt::format("the {} of a scatter ({})", kNames[static_cast<size_t>(phase)], dtype); }};
}

}  // namespace astern::kernels::cuda
