// The narrow dtypes in CUDA C++. They are written out, since the toolkit's headers are not there at run time.
#pragma once

namespace astern::kernels::cuda {

inline constexpr char kBFloat16Source[] = R"(
struct bf16 {
  bf16() = default;
  __device__ bf16(float x) {
    const unsigned wide = __float_as_uint(x);
    bits = x != x ? 0x7fc0u : (wide + 0x7fffu + (wide >> 16 & 1)) >> 16;
  }
  __device__ operator float() const { return __uint_as_float(unsigned(bits) << 16); }
  unsigned short bits;
};
)";

inline constexpr char kHalfSource[] = R"(
struct f16 {
  f16() = default;
  __device__ f16(float x) {
    const unsigned wide = __float_as_uint(x), size = wide & 0x7fffffffu;
    // A sum with one half has the spacing of the subnormal numbers.
    const unsigned small = __float_as_uint(fabsf(x) + 0.5f) - 0x3f000000u;
    const unsigned normal = (size - 0x38000000u + 0xfffu + (size >> 13 & 1)) >> 13;
    bits = (wide >> 16 & 0x8000u) | (x != x ? 0x7e00u : size < 0x38800000u ? small : normal < 0x7c00u ? normal : 0x7c00u);
  }
  __device__ operator float() const {
    const unsigned sign = (bits & 0x8000u) << 16, size = bits & 0x7fffu;
    const unsigned finite = __float_as_uint(__uint_as_float(size << 13) * __uint_as_float(0x77800000u));
    return __uint_as_float(sign | (size < 0x7c00u ? finite : 0x7f800000u | size << 13));
  }
  unsigned short bits;
};
)";

}  // namespace astern::kernels::cuda
