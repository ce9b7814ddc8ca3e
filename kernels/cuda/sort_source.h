// The CUDA C++ of a merge sort. Elements become unsigned keys in the wanted order, so only one part knows of dtypes.
#pragma once

namespace astern::kernels::cuda::sort_source {

// Each of these defines `Key` and `key_of`.

inline constexpr char kBoolKeys[] = R"(
using Key = unsigned;
__device__ inline Key key_of(Element x) { return x != 0; }
)";

inline constexpr char kNarrowIntegerKeys[] = R"(
using Key = unsigned;
__device__ inline Key key_of(Element x) { return (Key)x ^ 0x80000000u; }
)";

inline constexpr char kWideIntegerKeys[] = R"(
using Key = u64;
__device__ inline Key key_of(Element x) { return (Key)x ^ 0x8000000000000000ull; }
)";

inline constexpr char kFloatKeys[] = R"(
using Key = unsigned;
__device__ inline Key key_of(Element x) {
  const Key sign = 0x80000000u, bits = __float_as_uint(x);
  return x != x ? ~Key(0) : x < 0 ? ~bits : bits | sign;
}
)";

inline constexpr char kDoubleKeys[] = R"(
using Key = u64;
__device__ inline Key key_of(Element x) {
  const Key sign = 0x8000000000000000ull, bits = (Key)__double_as_longlong(x);
  return x != x ? ~Key(0) : x < 0 ? ~bits : bits | sign;
}
)";

// These two define only `Key`.
inline constexpr char kNarrowKey[] = "using Key = unsigned;\n";
inline constexpr char kWideKey[] = "using Key = u64;\n";

inline constexpr char kMerging[] = R"(
struct Runs {
  Key* keys;
  i64* positions;
  i64 covered, kept, per_line;
};

// The slots [first, middle) and [middle, last) are each sorted. This gives the keys of their merger from `rank` on, and
// the slots that those are in. Of equal keys, the earlier slot comes first. What lies past the end means nothing.
__device__ inline void merge(const Key* keys, int first, int middle, int last, int rank, Key (&merged)[kItems],
                             int (&sources)[kItems]) {
  int low = rank > last - middle ? rank - (last - middle) : 0, high = rank < middle - first ? rank : middle - first;
  while (low < high) {
    const int taken = (low + high) / 2;
    if (keys[padded(first + taken)] <= keys[padded(middle + rank - 1 - taken)]) {
      low = taken + 1;
    } else {
      high = taken;
    }
  }
  int a = first + low, b = middle + rank - low;
  Key at_a = a < middle ? keys[padded(a)] : 0, at_b = b < last ? keys[padded(b)] : 0;
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const bool takes_b = a >= middle || (b < last && at_b < at_a);
    merged[i] = takes_b ? at_b : at_a;
    sources[i] = takes_b ? b++ : a++;
    const Key next = sources[i] + 1 < (takes_b ? last : middle) ? keys[padded(sources[i] + 1)] : 0;
    at_a = takes_b ? at_a : next;
    at_b = takes_b ? next : at_b;
  }
}

__device__ inline void share(Key* keys, unsigned short* origins, const Key (&key)[kItems],
                             const int (&origin)[kItems]) {
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    keys[padded((int)threadIdx.x * kItems + i)] = key[i];
    origins[padded((int)threadIdx.x * kItems + i)] = (unsigned short)origin[i];
  }
  __syncthreads();
}
)";

/// Makes a run of each line's part of each tile.
inline constexpr char kSortTiles[] = R"(
struct Arguments {
  const Element* elements;
  Runs to;
  i64 num_lines, length, tiles_across;
  int width_bits, descending;
  Lines lines;
};

// Only neighbours change places, so it is stable.
__device__ inline void sort_items(Key (&key)[kItems], int (&origin)[kItems], int width) {
#pragma unroll
  for (int round = 0; round < kItems; ++round) {
#pragma unroll
    for (int i = 1 + round % 2; i < kItems; i += 2) {
      if ((i & (width - 1)) != 0 && key[i] < key[i - 1]) {
        const Key lower = key[i];
        const int place = origin[i];
        key[i] = key[i - 1], origin[i] = origin[i - 1];
        key[i - 1] = lower, origin[i - 1] = place;
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads) run(const __grid_constant__ Arguments arguments) {
  __shared__ Key keys[kPaddedTile];
  __shared__ unsigned short origins[kPaddedTile];
  const Lines& lines = arguments.lines;
  const int width_bits = arguments.width_bits, width = 1 << width_bits, mine = (int)threadIdx.x * kItems;
  const i64 first_line = (blockIdx.x % arguments.tiles_across) << (kTileBits - width_bits);
  const i64 part = blockIdx.x / arguments.tiles_across, first = part * width;

  // Slots past the end get the highest key. They stay last, since ties keep their order.
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const TileCoordinates place = place_of(i, width_bits, lines.is_across);
    const i64 line = first_line + place.line, position = first + place.step;
    Key key = ~Key(0);
    if (line < arguments.num_lines && position < arguments.length) {
      key = key_of(arguments.elements[start_of(lines, line) + position * lines.step]);
      if (arguments.descending) key = ~key;
    }
    keys[padded(place.slot)] = key;
  }
  __syncthreads();

  Key key[kItems];
  int origin[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    key[i] = keys[padded(mine + i)];
    origin[i] = (mine + i) & (width - 1);
  }
  sort_items(key, origin, width);
  share(keys, origins, key, origin);
  for (int sorted = kItems; sorted < width; sorted *= 2) {
    const int pair = mine & ~(2 * sorted - 1);
    merge(keys, pair, pair + sorted, pair + 2 * sorted, mine - pair, key, origin);
#pragma unroll
    for (int i = 0; i < kItems; ++i) origin[i] = origins[padded(origin[i])];
    share(keys, origins, key, origin);
  }

  const Runs& to = arguments.to;
  const i64 size = least(to.kept, arguments.length - first);
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const TileCoordinates place = place_of(i, width_bits, false);
    const i64 line = first_line + place.line, at = line * to.per_line + part * to.kept + place.step;
    if (line >= arguments.num_lines || place.step >= size) continue;
    to.positions[at] = first + origins[padded(place.slot)];
    if (to.keys != nullptr) to.keys[at] = keys[padded(place.slot)];
  }
}
)";

/// Merges the runs in pairs. Each block makes one tile of the outcome.
inline constexpr char kMergeRuns[] = R"(
struct Arguments {
  Runs from, to;
  i64 length, tiles_per_run, tiles_per_line;
};

// How many of the first `rank` keys of the merger come from `a`. The lanes of a warp try 32 answers at once.
__device__ inline i64 taken_from_a(const Key* a, i64 a_size, const Key* b, i64 b_size, i64 rank) {
  i64 low = rank > b_size ? rank - b_size : 0, high = least(rank, a_size);
  while (low < high) {
    const i64 gap = (high - low + 31) / 32, tried = low + (threadIdx.x % 32) * gap;
    const i64 passed = __popc(__ballot_sync(0xffffffffu, tried < high && a[tried] <= b[rank - 1 - tried]));
    high = least(high, low + passed * gap);
    if (passed > 0) low += (passed - 1) * gap + 1;
  }
  return low;
}

extern "C" __global__ void __launch_bounds__(kThreads) run(const __grid_constant__ Arguments arguments) {
  __shared__ Key keys[kPaddedTile];
  __shared__ unsigned short origins[kPaddedTile];
  __shared__ i64 taken[2];
  const Runs &from = arguments.from, &to = arguments.to;
  const i64 line = blockIdx.x / arguments.tiles_per_line, tile = blockIdx.x % arguments.tiles_per_line;
  const i64 pair = tile / arguments.tiles_per_run, begin = tile % arguments.tiles_per_run * kTile;
  const i64 left = arguments.length - pair * to.covered;
  const i64 a_size = least(from.kept, left), b_size = left > from.covered ? least(from.kept, left - from.covered) : 0;
  const i64 end = least(begin + kTile, least(to.kept, left));
  i64 a = line * from.per_line + 2 * pair * from.kept, b = a + a_size;

  const int thread = (int)threadIdx.x;
  if (thread < 64) {
    const i64 count = taken_from_a(from.keys + a, a_size, from.keys + b, b_size, thread < 32 ? begin : end);
    if (thread % 32 == 0) taken[thread / 32] = count;
  }
  __syncthreads();
  const int middle = (int)(taken[1] - taken[0]), last = (int)(end - begin);
  a += taken[0];
  b += begin - taken[0] - middle;  // So that a slot can be added to either.

#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const int slot = i * kThreads + thread;
    if (slot < last) keys[padded(slot)] = from.keys[(slot < middle ? a : b) + slot];
  }
  __syncthreads();
  Key key[kItems];
  int origin[kItems];
  merge(keys, 0, middle, last, (int)least(thread * kItems, last), key, origin);
  share(keys, origins, key, origin);

  const i64 first = line * to.per_line + pair * to.kept + begin;
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const int slot = i * kThreads + thread;
    if (slot >= last) continue;
    const int source = origins[padded(slot)];
    to.positions[first + slot] = from.positions[(source < middle ? a : b) + source];
    if (to.keys != nullptr) to.keys[first + slot] = keys[padded(slot)];
  }
}
)";

}  // namespace astern::kernels::cuda::sort_source
