// Compares library calls on the GPU with the reference back end.
#pragma once

#include <functional>
#include <random>

#include "test/cuda/through_gpu.h"
#include "test/kernels/nests.h"

namespace astern::kernels::test {

/// The same numbers with every standard library.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int64_t between(int64_t least, int64_t most) { return least + static_cast<int64_t>(engine_() % (most - least + 1)); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// Dense in some order, but now and then with a gap, a repeat or an overlap.
  Dims strides_for(const Dims& sizes) {
    Dims order, strides(sizes.size());
    for (int64_t d = 0; d < std::ssize(sizes); ++d) order.insert_at(between(0, 2) == 0 ? between(0, d) : 0, d);
    int64_t next = 1;
    for (const int64_t d : order) {
      strides[d] = one_of<int64_t>({next, next, next, next, next, next, next + 1, 0, 1});
      next = std::max(next, strides[d] * sizes[d]);
    }
    return strides;
  }

 private:
  std::mt19937_64 engine_;
};

/// Small whole numbers, whose sums are exact in any order.
inline Data small_numbers(Dtype dtype, const Layout& layout) {
  return Data(dtype, layout.span(), [](int64_t i) { return i * 7 % 11 - i % 5; });
}

inline Data rubbish(Dtype dtype, int64_t size) {
  return Data(dtype, size, [&](int64_t) { return isFloatingType(dtype) ? NAN : 99; });
}

/// Any NaN is like any other, but zeros must have the same sign.
inline bool is_same(const Data& found, const Data& wanted, long double tolerance = 0) {
  for (int64_t i = 0; i < wanted.size(); ++i) {
    const long double x = found[i], y = wanted[i];
    if (x == y ? std::signbit(x) == std::signbit(y) : std::isnan(x) && std::isnan(y)) continue;
    if (std::abs(x - y) < tolerance) continue;
    UNSCOPED_INFO("element " << i << " is " << x << ", not " << y);
    return false;
  }
  return true;
}

struct Call {
  enum class Way { kReference, kDirect, kReplayed };

  /// The result. Nothing here changes.
  Data run(Way way) const {
    std::vector<Data> copies;
    std::vector<Buffer> buffers;
    Dims widths;
    for (const Data& one : data) {
      buffers.push_back(copies.emplace_back(one.clone()).buffer());
      widths.push_back(static_cast<int64_t>(elementSize(one.dtype())));
    }
    if (adjust) adjust(buffers);
    if (way == Way::kReplayed) {
      const Uploaded uploaded(buffers, widths);
      const std::unique_ptr<const Kernel> kernel = gpu_backend(first_gpu()).prepare(work);
      gpu_backend(first_gpu()).record({BoundKernel{kernel.get(), uploaded.buffers()}})->replay();
      uploaded.download();
    } else {
      (way == Way::kDirect ? through_gpu() : reference_backend()).run(work, buffers);
    }
    return copies.back();
  }

  /// A replay must also have the bits of a direct run.
  bool matches_reference(long double tolerance = 0) const {
    const Data direct = run(Way::kDirect);
    return is_same(direct, run(Way::kReference), tolerance) && run(Way::kReplayed).has_bits_of(direct);
  }

  LibraryCall work;
  std::vector<Data> data;  // For each buffer.
  std::function<void(std::vector<Buffer>&)> adjust = nullptr;
};

}  // namespace astern::kernels::test
