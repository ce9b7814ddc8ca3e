// One kernel serves all three forms of a convolution. An element of the result, at the spatial position `x`, is a sum
// over a depth (channels, or the batch) and over the positions `y` of one operand, the taps. The other operand slides:
// it is read at `(x * x_step + y * y_step + shift) / divisor`, if that is whole and lies within it.
#include "kernels/cuda/convolution.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/check.h"
#include "kernels/cuda/calls.h"
#include "kernels/cuda/fixed_source.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cuda {
namespace {

constexpr char kFloatingSum[] = "using Sum = double;\n";
constexpr char kIntegerSum[] = "using Sum = u64;\n";

constexpr char kSource[] = R"(
struct Outer {
  i64 size, tap_stride, slid_stride;
};

struct Spatial {
  i64 size, taps, limit, tap_stride, slid_stride, x_step, y_step, shift, divisor;
};

struct Arguments {
  const Element *taps, *slid;
  Element* result;
  i64 count, num_taps, team;
  Outer outer[3], depth;
  Spatial spatial[3];
};

// Takes the innermost coordinate off a row-major index.
__device__ inline i64 split(i64& index, i64 size) {
  if (size == 1) return 0;
  const i64 whole = index;
  index /= size;
  return whole - index * size;
}

// Sums the terms of one element of the result, for every `team`th tap from `first_tap` on.
__device__ inline Sum sum_from(const Arguments& arguments, i64 element, i64 first_tap) {
  i64 origin[3], tap_start = 0, slid_start = 0;
#pragma unroll
  for (int d = 2; d >= 0; --d) {
    const Spatial& along = arguments.spatial[d];
    origin[d] = split(element, along.size) * along.x_step + along.shift;
  }
#pragma unroll
  for (int d = 2; d >= 0; --d) {
    const i64 index = split(element, arguments.outer[d].size);
    tap_start += index * arguments.outer[d].tap_stride;
    slid_start += index * arguments.outer[d].slid_stride;
  }

  Sum sum = 0;
  for (i64 tap = first_tap; tap < arguments.num_taps; tap += arguments.team) {
    i64 rest = tap, at_tap = tap_start, at_slid = slid_start;
    bool is_inside = true;
#pragma unroll
    for (int d = 2; d >= 0; --d) {
      const Spatial& along = arguments.spatial[d];
      const i64 y = split(rest, along.taps);
      i64 position = origin[d] + y * along.y_step;
      is_inside = is_inside && position >= 0 && split(position, along.divisor) == 0 && position < along.limit;
      at_tap += y * along.tap_stride;
      if (is_inside) at_slid += position * along.slid_stride;
    }
    if (!is_inside) continue;
    const Outer& depth = arguments.depth;
    for (i64 i = 0; i < depth.size; ++i) {
      sum += (Sum)arguments.taps[at_tap + i * depth.tap_stride] * (Sum)arguments.slid[at_slid + i * depth.slid_stride];
    }
  }
  return sum;
}

// A team of neighbouring threads shares each element.
extern "C" __global__ void __launch_bounds__(kThreads) run(const __grid_constant__ Arguments arguments) {
  __shared__ Sum sums[kThreads];
  const int thread = (int)threadIdx.x, team = (int)arguments.team, member = thread % team;
  const i64 element = (i64)blockIdx.x * (kThreads / team) + thread / team;
  sums[thread] = element < arguments.count ? sum_from(arguments, element, member) : 0;
  for (int distance = team / 2; distance > 0; distance /= 2) {
    __syncthreads();
    if (member < distance) sums[thread] += sums[thread + distance];
  }
  if (member == 0 && element < arguments.count) arguments.result[element] = (Element)sums[thread];
}
)";

constexpr int64_t kLeastTapsPerThread = 8;

// These three structs must match those in `kSource`.

struct Outer {
  int64_t size, tap_stride, slid_stride;
};

struct Spatial {
  int64_t size = 1, taps = 1, limit = 1, tap_stride = 0, slid_stride = 0, x_step = 0, y_step = 0, shift = 0,
          divisor = 1;
};

struct Arguments {
  const void *taps, *slid;
  void* result;
  int64_t count, num_taps, team;
  std::array<Outer, 3> outer;
  Outer depth;
  std::array<Spatial, conv::kMostSpatialDims> spatial;
};

// The letters of core/convolution.h, by role.
constexpr std::array<std::string_view, 3> kLetters{"ngc", "goc", "ngo"};

struct Form {
  conv::Role taps, slid;
  char depth;
};
constexpr std::array<Form, 3> kForms{{{conv::kWeight, conv::kOutput, 'o'},  // By the result's role.
                                      {conv::kOutput, conv::kInput, 'n'},
                                      {conv::kWeight, conv::kInput, 'c'}}};

Outer outer_along(const Convolution& work, conv::Role owner, char letter) {
  const auto stride = [&](conv::Role role) {
    const size_t d = kLetters[role].find(letter);
    return d == std::string_view::npos ? 0 : work.layouts[role].strides[d];
  };
  const Form& form = kForms[work.result];
  return {work.layouts[owner].sizes[kLetters[owner].find(letter)], stride(form.taps), stride(form.slid)};
}

Spatial spatial_along(const Convolution& work, size_t d) {
  const Layout &taps = work.layouts[kForms[work.result].taps], &slid = work.layouts[kForms[work.result].slid];
  const int64_t stride = work.geometry.stride[d], padding = work.geometry.padding[d],
                dilation = work.geometry.dilation[d];
  const auto with = [&](int64_t x_step, int64_t y_step, int64_t shift, int64_t divisor) {
    return Spatial{work.layouts[work.result].sizes[3 + d],
                   taps.sizes[3 + d],
                   slid.sizes[3 + d],
                   taps.strides[3 + d],
                   slid.strides[3 + d],
                   x_step,
                   y_step,
                   shift,
                   divisor};
  };
  if (work.result == conv::kOutput) return with(stride, dilation, -padding, 1);
  if (work.result == conv::kWeight) return with(dilation, stride, -padding, 1);
  return with(1, -dilation, padding, stride);
}

class PlainKernel final : public GpuKernel {
 public:
  PlainKernel(const Gpu& gpu, const Convolution& work)
      : GpuKernel(gpu),
        function_(find_fixed_function(gpu, "a convolution", work.dtype,
                                      {isFloatingType(work.dtype) ? kFloatingSum : kIntegerSum, kSource})) {
    const Form& form = kForms[work.result];
    taps_operand_ = conv::operands_of(work.result)[0] == form.taps ? 0 : 1;
    plan_.count = work.layouts[work.result].numel();
    for (size_t d = 0; d < 3; ++d) plan_.outer[d] = outer_along(work, work.result, kLetters[work.result][d]);
    plan_.depth = outer_along(work, form.taps, form.depth);
    plan_.num_taps = 1;
    for (size_t d = 0; d < work.rank(); ++d) {
      plan_.spatial[d] = spatial_along(work, d);
      plan_.num_taps *= plan_.spatial[d].taps;
    }
    // The gradient of a weight has few elements, and a tap for each place in an image.
    const auto wanted = std::clamp<int64_t>(plan_.num_taps / kLeastTapsPerThread, 1, kBlockThreads);
    plan_.team = work.result == conv::kWeight ? static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(wanted))) : 1;
  }

  void enqueue(Queue& queue, ArrayRef<Buffer> buffers) const override {
    ASTERN_ASSERT(buffers.size() == 3);
    Arguments arguments = plan_;
    arguments.taps = buffers[taps_operand_].data;
    arguments.slid = buffers[1 - taps_operand_].data;
    arguments.result = buffers[2].data;
    launch_blocks(queue, function_, divide_up(plan_.count, kBlockThreads / plan_.team), &arguments);
  }

 private:
  std::shared_ptr<const Function> function_;
  size_t taps_operand_;
  Arguments plan_{};  // All but the buffers.
};

}  // namespace

std::unique_ptr<const GpuKernel> make_plain_kernel(const Gpu& gpu, const Convolution& work) {
  return std::make_unique<PlainKernel>(gpu, work);
}

std::unique_ptr<const GpuKernel> make_kernel(const Gpu& gpu, const Convolution& convolution) {
  ASTERN_ASSERT(convolution.dtype != kBool && convolution.rank() <= conv::kMostSpatialDims);
  std::unique_ptr<const GpuKernel> kernel = make_dnn_kernel(gpu, convolution);
  return kernel != nullptr ? std::move(kernel) : make_plain_kernel(gpu, convolution);
}

}  // namespace astern::kernels::cuda
