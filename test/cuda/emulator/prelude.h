// What NVRTC builds in, written for the host's compiler. It is parsed once for each kernel, so it includes nothing.
// Apart from names that start with "emulator", it must declare only what NVRTC declares.
#pragma once

#include <string_view>

namespace emulator {

constexpr std::string_view kPrelude = R"prelude(
#define __global__ __attribute__((visibility("default")))
#define __device__
#define __host__
#define __constant__ const
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((condition) ? void() : __trap())
// Blocks run one at a time. Without `used`, a variable that is never written would be taken to hold zero.
#define __shared__ __attribute__((used)) static

using size_t = unsigned long;
using ptrdiff_t = long;
struct uint3 { unsigned x, y, z; };
struct dim3 { unsigned x, y, z; };
#define EMULATOR_VECTORS(name, T)                                        \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                     \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }             \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
EMULATOR_VECTORS(float, float) EMULATOR_VECTORS(double, double) EMULATOR_VECTORS(int, int)
EMULATOR_VECTORS(uint, unsigned) EMULATOR_VECTORS(uchar, unsigned char) EMULATOR_VECTORS(longlong, long long)
EMULATOR_VECTORS(ulonglong, unsigned long long)

// NVRTC takes `__shared__ alignas(16) float`, but GCC takes only its own attribute in that place.
template <class T> constexpr size_t emulator_alignment() { return alignof(T); }
template <size_t bytes> constexpr size_t emulator_alignment() { return bytes; }
#define alignas(...) __align__(emulator_alignment<__VA_ARGS__>())

// The scheduler changes these, but each thread always sees the same values.
extern "C" const struct emulator_places { uint3 thread, block; dim3 block_size, grid_size; } emulator_place;
static constexpr const uint3 &threadIdx = emulator_place.thread, &blockIdx = emulator_place.block;
static constexpr const dim3 &blockDim = emulator_place.block_size, &gridDim = emulator_place.grid_size;
constexpr int warpSize = 32;

extern "C" {
int emulator_sync_threads(int vote, int line);
unsigned emulator_ballot(unsigned mask, int vote, int line);
unsigned long emulator_shuffle(int kind, unsigned mask, unsigned long value, int operand, int width, int line);
void* memcpy(void*, const void*, size_t);
void* memset(void*, int, size_t);
int printf(const char*, ...);
}
[[noreturn]] void __trap() asm("emulator_trap");
void __syncwarp(unsigned mask = ~0u, int line = __builtin_LINE()) asm("emulator_sync_warp");
#define __syncthreads() ((void)emulator_sync_threads(0, __LINE__))
#define __syncthreads_count(vote) emulator_sync_threads(vote, __LINE__)
#define __syncthreads_or(vote) int(emulator_sync_threads(vote, __LINE__) != 0)
#define __syncthreads_and(vote) int(emulator_sync_threads(!(vote), __LINE__) == 0)
#define __ballot_sync(mask, vote) emulator_ballot(mask, vote, __LINE__)
#define __any_sync(mask, vote) int(emulator_ballot(mask, vote, __LINE__) != 0)
#define __all_sync(mask, vote) int(emulator_ballot(mask, !(vote), __LINE__) == 0)
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

// Narrow integers are promoted, as they are by CUDA's overloads.
#define EMULATOR_SHUFFLE(name, kind)                                                                     \
  template <class T>                                                                                     \
  inline auto name(unsigned mask, T value, int operand, int width = 32, int line = __builtin_LINE()) {   \
    using Value = decltype(+value);                                                                      \
    if constexpr (sizeof(Value) == 8) {                                                                  \
      return __builtin_bit_cast(Value, emulator_shuffle(kind, mask, __builtin_bit_cast(unsigned long, +value), operand, width, line)); \
    } else {                                                                                             \
      return __builtin_bit_cast(Value, unsigned(emulator_shuffle(kind, mask, __builtin_bit_cast(unsigned, +value), operand, width, line))); \
    }                                                                                                    \
  }
EMULATOR_SHUFFLE(__shfl_sync, 0) EMULATOR_SHUFFLE(__shfl_up_sync, 1)
EMULATOR_SHUFFLE(__shfl_down_sync, 2) EMULATOR_SHUFFLE(__shfl_xor_sync, 3)

// A thread is never interrupted, so plain code is atomic.
template <class T> struct emulator_same { using type = T; };
#define EMULATOR_ATOMIC(name, updated)                                   \
  template <class T>                                                     \
  inline T name(T* at, typename emulator_same<T>::type value) { const T old = *at; *at = updated; return old; }
EMULATOR_ATOMIC(atomicAdd, old + value) EMULATOR_ATOMIC(atomicSub, old - value) EMULATOR_ATOMIC(atomicExch, value)
EMULATOR_ATOMIC(atomicMin, value < old ? value : old) EMULATOR_ATOMIC(atomicMax, value > old ? value : old)
EMULATOR_ATOMIC(atomicAnd, old & value) EMULATOR_ATOMIC(atomicOr, old | value) EMULATOR_ATOMIC(atomicXor, old ^ value)
EMULATOR_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
template <class T>
inline T atomicCAS(T* at, typename emulator_same<T>::type expected, typename emulator_same<T>::type value) {
  const T old = *at;
  *at = old == expected ? value : old;
  return old;
}

template <class T> inline T __ldg(const T* at) { return *at; }
template <class T> inline T __ldcg(const T* at) { return *at; }

#define EMULATOR_CAST(name, To, From) inline To name(From x) { return __builtin_bit_cast(To, x); }
EMULATOR_CAST(__int_as_float, float, int) EMULATOR_CAST(__float_as_int, int, float)
EMULATOR_CAST(__uint_as_float, float, unsigned) EMULATOR_CAST(__float_as_uint, unsigned, float)
EMULATOR_CAST(__longlong_as_double, double, long long) EMULATOR_CAST(__double_as_longlong, long long, double)

inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long)a * b >> 32; }
inline int __mulhi(int a, int b) { return (long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (unsigned __int128)a * b >> 64; }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }

// Each has its two C names, and C++'s overload for float.
#define EMULATOR_MATH(name, doubles, floats) \
  extern "C" double name doubles; extern "C" float name##f floats; float name floats asm(#name "f");
#define EMULATOR_UNARY(name) EMULATOR_MATH(name, (double), (float))
#define EMULATOR_BINARY(name) EMULATOR_MATH(name, (double, double), (float, float))
EMULATOR_UNARY(exp) EMULATOR_UNARY(exp2) EMULATOR_UNARY(exp10) EMULATOR_UNARY(expm1) EMULATOR_UNARY(log)
EMULATOR_UNARY(log2) EMULATOR_UNARY(log10) EMULATOR_UNARY(log1p) EMULATOR_UNARY(sin) EMULATOR_UNARY(cos)
EMULATOR_UNARY(tan) EMULATOR_UNARY(asin) EMULATOR_UNARY(acos) EMULATOR_UNARY(atan) EMULATOR_UNARY(sinh)
EMULATOR_UNARY(cosh) EMULATOR_UNARY(tanh) EMULATOR_UNARY(asinh) EMULATOR_UNARY(acosh) EMULATOR_UNARY(atanh)
EMULATOR_UNARY(erf) EMULATOR_UNARY(erfc) EMULATOR_UNARY(lgamma) EMULATOR_UNARY(tgamma) EMULATOR_UNARY(sqrt)
EMULATOR_UNARY(cbrt) EMULATOR_UNARY(floor) EMULATOR_UNARY(ceil) EMULATOR_UNARY(rint) EMULATOR_UNARY(nearbyint)
EMULATOR_UNARY(round) EMULATOR_UNARY(trunc) EMULATOR_UNARY(fabs)
EMULATOR_BINARY(pow) EMULATOR_BINARY(atan2) EMULATOR_BINARY(fmod) EMULATOR_BINARY(remainder) EMULATOR_BINARY(hypot)
EMULATOR_BINARY(copysign) EMULATOR_BINARY(fmin) EMULATOR_BINARY(fmax) EMULATOR_BINARY(nextafter)
EMULATOR_MATH(fma, (double, double, double), (float, float, float))
EMULATOR_MATH(ldexp, (double, int), (float, int))
EMULATOR_MATH(frexp, (double, int*), (float, int*))
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float rsqrt(float x) { return rsqrtf(x); }
template <class T> inline bool isnan(T x) { return x != x; }
template <class T> inline bool isinf(T x) { return __builtin_isinf(x); }
template <class T> inline bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> inline bool signbit(T x) { return __builtin_signbit(x); }
template <class T> inline auto abs(T x) { return x <= 0 ? 0 - x : x; }
// Like fmin and fmax, these prefer a number to NaN.
template <class A, class B> inline auto min(A a, B b) { return b < a || a != a ? +b : +a; }
template <class A, class B> inline auto max(A a, B b) { return b > a || a != a ? +b : +a; }

// Where the linker put things: see kernel.cpp.
extern "C" {
extern __attribute__((visibility("hidden"))) char __ehdr_start[], __bss_start[], _end[];
__global__ const void* emulator_layout[] = {EMULATOR_NAME, __ehdr_start, __bss_start, _end};
}
)prelude";

}  // namespace emulator
