#include "kernels/cuda/prelude.h"

#include <fmt/format.h>

#include <vector>

#include "kernels/cuda/definitions.h"
#include "kernels/cuda/fixed_source.h"
#include "kernels/cuda/narrow_source.h"
#include "kernels/philox.h"

namespace astern::kernels::cuda {
namespace {

constexpr const char* kOperand = R"(
template <class T>
struct Operand {
  T* data;
  union {
    T value;   // Used if `data` is null, because the element was on the host.
    u64 size;  // The buffer's size, which a gather checks.
  };
};
)";

constexpr const char* kOnlyElement = R"(
template <class T>
__device__ __forceinline__ T only_element(const Operand<T>& x) {
  return x.data != nullptr ? *x.data : x.value;
}
)";

constexpr const char* kGather = R"(
// After a fault the place can be anything.
template <class T>
__device__ __forceinline__ T gather(const Operand<T>& x, u64 place) {
  return place < x.size ? x.data[place] : T(0);
}
)";

constexpr const char* kDivisor = R"(
struct Divisor {
  Index value, multiplier, shift;
};
)";

constexpr const char* kDivideByMultiplying = R"(
__device__ __forceinline__ Index divide(Index n, const Divisor& d) { return (__umulhi(n, d.multiplier) + n) >> d.shift; }
)";

constexpr const char* kDivide = R"(
__device__ __forceinline__ Index divide(Index n, const Divisor& d) { return n / d.value; }
)";

constexpr const char* kLanes = R"(
// Where the points of a pack lie along their loop. One that would be past the end repeats the first.
struct Lanes {
  Index first, gap, length;
  __device__ bool has(int k) const { return k == 0 || first + k * gap < length; }
  __device__ Index operator[](int k) const { return has(k) ? first + k * gap : first; }
};
)";

constexpr const char* kPack = R"(
template <class T>
struct alignas(sizeof(T) * kLanes < 16 ? sizeof(T) * kLanes : 16) Pack {
  T elements[kLanes];
};
)";

constexpr const char* kLoadPack = R"(
template <class Value, class T>
__device__ __forceinline__ void load_pack(Value (&values)[kLanes], const T* from) {
  const Pack<T> pack = *reinterpret_cast<const Pack<T>*>(from);
  #pragma unroll
  for (int k = 0; k < kLanes; ++k) values[k] = pack.elements[k];
}
)";

constexpr const char* kStorePack = R"(
template <class Value, class T>
__device__ __forceinline__ void store_pack(const Value (&values)[kLanes], T* to) {
  Pack<T> pack;
  #pragma unroll
  for (int k = 0; k < kLanes; ++k) pack.elements[k] = values[k];
  *reinterpret_cast<Pack<T>*>(to) = pack;
}
)";

constexpr const char* kAcrossTeam = R"(
__shared__ u64 team_cells[kThreads];

// The whole block calls this. The numbers of a team's threads differ by the multiples of `nearest` below `end`. They
// all get the same bits, even where the order of combining shows, as in the maximum of two zeros.
template <class T, class Combine>
__device__ __forceinline__ T across_team(T value, u32 nearest, u32 end, Combine combine) {
  if (nearest == end) return value;
  const u32 leader = threadIdx.x & ~(end - nearest);
  #pragma unroll
  for (u32 step = 1; step < 32; step *= 2) {
    if (step >= nearest && step < end) value = combine(value, T(__shfl_xor_sync(~0u, +value, step)));
  }
  if (end <= 32) return T(__shfl_sync(~0u, +value, leader % 32));

  T* const cells = reinterpret_cast<T*>(team_cells);
  __syncthreads();
  cells[threadIdx.x] = value;
  __syncthreads();
  const u32 step = nearest < 32 ? 32 : nearest;
  value = cells[leader];
  #pragma unroll 1
  for (u32 other = step; other < end; other += step) value = combine(value, cells[leader + other]);
  return value;
}
)";

constexpr const char* kFault = R"(
struct Fault {
  u64 op;
  i64 first, second;
};
)";

constexpr const char* kNoteFault = R"(
// `fault` is null for a thread that has no row of its own, whose faults are ignored.
__device__ __forceinline__ int note_fault(Fault* fault, u64 op, i64 first, i64 second) {
  if (fault != nullptr && atomicCAS(&fault->op, u64(0), op) == 0) {
    fault->first = first;
    fault->second = second;
  }
  return 0;
}
)";

constexpr const char* kToInteger = R"(
template <class Signed, class T>
__device__ __forceinline__ Signed to_integer(T x) {
  const u64 limit = u64(1) << (8 * sizeof(Signed) - 1);
  return x > -T(limit) && x < T(limit) ? Signed(x) : Signed(limit);
}
)";

std::string sigmoid(std::string_view type, std::string_view suffix) {
  return fmt::format(R"(
__device__ __forceinline__ {0} sigmoid{1}({0} x) {{
  const {0} small = exp{1}(-fabs{1}(x));
  return (x < 0 ? small : {0}(1)) / (1 + small);
}}
)",
                     type, suffix);
}

std::string random_bits() {
  return fmt::format(R"(
__device__ __forceinline__ i64 random_bits(u64 counter, u64 key) {{
  u32 x0 = u32(counter), x1 = u32(counter >> 32), x2 = 0, x3 = 0;
  #pragma unroll
  for (u32 i = 0; i < {}; ++i) {{
    const u64 p = u64({:#x}u) * x0, q = u64({:#x}u) * x2;
    x0 = u32(q >> 32) ^ x1 ^ (u32(key) + i * {:#x}u);
    x1 = u32(q);
    x2 = u32(p >> 32) ^ x3 ^ (u32(key >> 32) + i * {:#x}u);
    x3 = u32(p);
  }}
  return i64(u64(x1) << 32 | x0);
}}
)",
                     philox::kRounds, philox::kMultipliers[0], philox::kMultipliers[1], philox::kKeySteps[0],
                     philox::kKeySteps[1]);
}

}  // namespace

std::string with_prelude(std::string_view text, int lanes, bool is_huge) {
  const std::vector<Definition> definitions{
      {"u8", "using u8 = unsigned char;\n"},
      {"i8", "using i8 = signed char;\n"},
      {"bf16", kBFloat16Source},
      {"f16", kHalfSource},
      {"u32", "using u32 = unsigned;\n"},
      {"i64", "using i64 = long long;\n"},
      {"u64", "using u64 = unsigned long long;\n"},
      {"Index", is_huge ? "using Index = u64;\n" : "using Index = u32;\n"},
      {"kThreads", fmt::format("constexpr u32 kThreads = {};\n", kBlockThreads)},
      {"kLanes", fmt::format("constexpr int kLanes = {};\n", lanes)},
      {"Operand", kOperand},
      {"only_element", kOnlyElement},
      {"gather", kGather},
      {"Divisor", kDivisor},
      {"divide", is_huge ? kDivide : kDivideByMultiplying},
      {"Lanes", kLanes},
      {"Pack", kPack},
      {"load_pack", kLoadPack},
      {"store_pack", kStorePack},
      {"across_team", kAcrossTeam},
      {"Fault", kFault},
      {"note_fault", kNoteFault},
      {"to_integer", kToInteger},
      {"sigmoidf", sigmoid("float", "f")},
      {"sigmoid", sigmoid("double", "")},
      {"random_bits", random_bits()},
  };
  return indented(with_definitions(definitions, text));
}

}  // namespace astern::kernels::cuda
