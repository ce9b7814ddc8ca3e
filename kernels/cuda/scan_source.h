// The CUDA C++ of running totals.
#pragma once

namespace astern::kernels::cuda::scan_source {

// Each of these defines `Total`, `total_of`, `element_of`, `combine`, and `neutral`, an element that changes no total.

inline constexpr char kFloatingSum[] = R"(
using Total = double;
__device__ inline Element neutral() { return (Element)-0.0; }
__device__ inline Total total_of(Element x) { return x; }
__device__ inline Element element_of(Total x) { return (Element)x; }
__device__ inline Total combine(Total a, Total b) { return a + b; }
)";

inline constexpr char kIntegerSum[] = R"(
using Total = u64;
__device__ inline Element neutral() { return 0; }
__device__ inline Total total_of(Element x) { return (Total)x; }
__device__ inline Element element_of(Total x) { return (Element)x; }
__device__ inline Total combine(Total a, Total b) { return a + b; }
)";

/// The product of a stretch in the middle of a line may be out of range when no running product is. So exponents are
/// kept apart, where they cannot overflow.
inline constexpr char kFloatingProduct[] = R"(
struct Total {
  double fraction;  // Its magnitude is in [0.5, 1), unless it is 0, infinite or NaN.
  i64 exponent;
};
__device__ inline Element neutral() { return 1; }
__device__ inline Total total_of(Element x) {
  int exponent = 0;
  const double fraction = frexp((double)x, &exponent);
  return {fraction, exponent};
}
__device__ inline Element element_of(Total x) {
  return (Element)ldexp(x.fraction, (int)(x.exponent < -4096 ? -4096 : least(x.exponent, 4096)));
}
__device__ inline Total combine(Total a, Total b) {
  const double fraction = a.fraction * b.fraction;
  const bool is_small = fabs(fraction) < 0.5;
  return {is_small ? 2 * fraction : fraction, a.exponent + b.exponent - is_small};
}
)";

inline constexpr char kIntegerProduct[] = R"(
using Total = u64;
__device__ inline Element neutral() { return 1; }
__device__ inline Total total_of(Element x) { return (Total)x; }
__device__ inline Element element_of(Total x) { return (Element)x; }
__device__ inline Total combine(Total a, Total b) { return a * b; }
)";

/// A running maximum or minimum. In a source it must come after `kMax` or `kMin`.
inline constexpr char kExtreme[] = R"(
using Total = Element;
__device__ inline Element neutral() {
  if constexpr (kIsFloating) {
    const double infinity = __longlong_as_double(0x7ff0000000000000ll);
    return (Element)(kIsMax ? -infinity : infinity);
  } else {
    return (Element)(kIsMax ? -0x7fffffffffffffffll - 1 : 0x7fffffffffffffffll);
  }
}
__device__ inline Total total_of(Element x) { return x; }
__device__ inline Element element_of(Total x) { return x; }
__device__ inline Total combine(Total a, Total b) { return a != a || (kIsMax ? a >= b : a <= b) ? a : b; }
)";
inline constexpr char kMax[] = "constexpr bool kIsMax = true;\n";
inline constexpr char kMin[] = "constexpr bool kIsMax = false;\n";

inline constexpr char kTiles[] = R"(
struct Arguments {
  const Element *terms, *links;
  Element* result;
  Total* piece_totals;
  i64 num_lines, length, tiles_across, piece_length;
  int num_pieces, width_bits, reversed;
  Lines term_lines, link_lines, result_lines;
};

// One buffer, as a block sees it. Steps count in the order of the scan.
struct Window {
  const Arguments& arguments;
  const Lines& lines;
  i64* starts;  // In shared memory, for each line of the tile. Negative if there is no such line.

  // Finds where each line of the tile starts. The block must synchronise before it uses the window.
  __device__ void open(i64 first_line) const {
    const i64 line = first_line + threadIdx.x;
    if ((int)threadIdx.x >= kTile >> arguments.width_bits) return;
    starts[threadIdx.x] = line < arguments.num_lines ? start_of(lines, line) : -1;
  }

  // The offset of an element in the buffer. Negative if there is no such line, or `step` is not in [0, length).
  __device__ i64 offset(int line, i64 step, i64 length) const {
    if (starts[line] < 0 || step < 0 || step >= length) return -1;
    return starts[line] + (arguments.reversed ? length - 1 - step : step) * lines.step;
  }

  __device__ void load(Element* tile, const Element* data, i64 first, i64 length) const {
    Element loaded[kItems];  // So that all the loads are under way at once.
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const TileCoordinates place = place_of(i, arguments.width_bits, lines.is_across);
      const i64 at = offset(place.line, first + place.step, length);
      loaded[i] = at < 0 ? neutral() : data[at];
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) tile[padded(place_of(i, arguments.width_bits, lines.is_across).slot)] = loaded[i];
  }

  __device__ void store(const Element* tile, i64 first) const {
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const TileCoordinates place = place_of(i, arguments.width_bits, lines.is_across);
      const i64 at = offset(place.line, first + place.step, arguments.length);
      if (at >= 0) arguments.result[at] = tile[padded(place.slot)];
    }
  }
};
)";

/// A block walks along one piece of its lines. With no `result`, it only notes the total of the piece.
inline constexpr char kScanPieces[] = R"(
struct Totals {
  Total before, all;
};

// Scans the `total`s of the `team` of neighbouring threads that share a line. Returns the combination of those before
// this thread's, and of them all.
__device__ inline Totals combine_in_team(Total (&shared)[2][kThreads], Total total, int team) {
  const int thread = (int)threadIdx.x, member = thread & (team - 1);
  int side = 0;
  shared[side][thread] = total;
  __syncthreads();
  for (int distance = 1; distance < team; distance *= 2) {
    if (member >= distance) total = combine(shared[side][thread - distance], total);
    side ^= 1;
    shared[side][thread] = total;
    __syncthreads();
  }
  return {member > 0 ? shared[side][thread - 1] : total_of(neutral()), shared[side][thread | (team - 1)]};
}

extern "C" __global__ void __launch_bounds__(kThreads) run(const __grid_constant__ Arguments arguments) {
  __shared__ Element tile[kPaddedTile];
  __shared__ Total shared[2][kThreads];
  __shared__ i64 starts[2][kThreads];
  const int width = 1 << arguments.width_bits, team = width / kItems;
  const int member = (int)threadIdx.x & (team - 1), mine = (int)threadIdx.x * kItems;
  const int piece = (int)(blockIdx.x / arguments.tiles_across);
  const i64 first_line = (blockIdx.x % arguments.tiles_across) << (kTileBits - arguments.width_bits);
  const i64 line = first_line + (mine >> arguments.width_bits);
  const Window terms{arguments, arguments.term_lines, starts[0]}, result{arguments, arguments.result_lines, starts[1]};
  terms.open(first_line);
  result.open(first_line);

  Total carried = total_of(neutral());
  if (arguments.result != nullptr && piece > 0) {
    const int share = (piece + team - 1) / team, end = line < arguments.num_lines ? piece : 0;
    for (int i = member * share; i < least((member + 1) * share, end); ++i) {
      carried = combine(carried, arguments.piece_totals[line * arguments.num_pieces + i]);
    }
    carried = combine_in_team(shared, carried, team).all;
  }

  const i64 begin = piece * arguments.piece_length, end = least(begin + arguments.piece_length, arguments.length);
  for (i64 first = begin; first < end; first += width) {
    __syncthreads();
    terms.load(tile, arguments.terms, first, arguments.length);
    __syncthreads();
    Total running[kItems];
    running[0] = total_of(tile[padded(mine)]);
#pragma unroll
    for (int i = 1; i < kItems; ++i) running[i] = combine(running[i - 1], total_of(tile[padded(mine + i)]));
    const Totals totals = combine_in_team(shared, running[kItems - 1], team);
    const Total before = combine(carried, totals.before);
    carried = combine(carried, totals.all);
    if (arguments.result == nullptr) continue;
#pragma unroll
    for (int i = 0; i < kItems; ++i) tile[padded(mine + i)] = element_of(combine(before, running[i]));
    __syncthreads();
    result.store(tile, first);
  }
  if (arguments.result == nullptr && member == 0 && line < arguments.num_lines) {
    arguments.piece_totals[line * arguments.num_pieces + piece] = carried;
  }
}
)";

/// One thread adds up each line, in order: a product of several links could overflow, or meet a zero, where the total
/// does not. The others help to move the tiles.
inline constexpr char kScanLinked[] = R"(
extern "C" __global__ void __launch_bounds__(kThreads) run(const __grid_constant__ Arguments arguments) {
  __shared__ Element tile[kPaddedTile];
  __shared__ Element link_tile[kPaddedTile];
  __shared__ i64 starts[3][kThreads];
  const int width = 1 << arguments.width_bits, mine = (int)threadIdx.x * width;
  const i64 first_line = (i64)blockIdx.x << (kTileBits - arguments.width_bits);
  const Window terms{arguments, arguments.term_lines, starts[0]}, links{arguments, arguments.link_lines, starts[1]};
  const Window result{arguments, arguments.result_lines, starts[2]};
  terms.open(first_line);
  links.open(first_line);
  result.open(first_line);

  Total total = 0;
  for (i64 first = 0; first < arguments.length; first += width) {
    __syncthreads();
    terms.load(tile, arguments.terms, first, arguments.length);
    links.load(link_tile, arguments.links, first - 1, arguments.length - 1);
    __syncthreads();
    const int count = mine < kTile ? (int)least(width, arguments.length - first) : 0;
#pragma unroll 8
    for (int i = 0; i < count; ++i) {
      const int slot = padded(mine + i);
      const Total term = total_of(tile[slot]);
      total = first + i == 0 ? term : combine(total * total_of(link_tile[slot]), term);
      tile[slot] = element_of(total);
    }
    __syncthreads();
    result.store(tile, first);
  }
}
)";

}  // namespace astern::kernels::cuda::scan_source
