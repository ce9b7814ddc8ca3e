#include <array>
#include <utility>

#include "astern/engine/ops/sampling.h"
#include "dispatch/tape.h"
#include "ops/common/autocast.h"
#include "ops/common/promotion.h"
#include "ops/spatial/spatial.h"

namespace astern {

using namespace ops;

namespace {

enum class Method : uint8_t { kLinear, kNearest, kCubic };
enum class Padding : uint8_t { kZeros, kBorder, kReflection };

// One of the pixels that each sample reads. Its tensors are `[batch, 1, samples]`.
struct Tap {
  Tensor index, weight, is_inside;
};

class Axis {
 public:
  Axis(int64_t size, Padding padding, bool aligns_corners)
      : last_(static_cast<double>(size - 1)), padding_(padding), aligns_(aligns_corners) {}

  std::vector<Tap> taps(const Tensor& place, Method method) const {
    const Tensor given = aligns_ ? (place + 1) / 2 * last_ : ((place + 1) * (last_ + 1) - 1) / 2;
    const Tensor x = method == Method::kCubic ? given : padded(given);
    if (method == Method::kNearest) return {tap(x.detach().round(), ones_like(x) + 0 * where(x.isfinite(), x, 0))};
    const Tensor left = x.detach().floor(), t = x - left;
    if (method == Method::kLinear) return {tap(left, 1 - t), tap(left + 1, t)};
    constexpr double kSlope = -0.75;  // Of Keys' cubic, at distance 1.
    const auto near = [](const Tensor& d) { return ((kSlope + 2) * d - (kSlope + 3)) * d * d + 1; };
    const auto far = [](const Tensor& d) { return kSlope * (d - 1) * (d - 2) * (d - 2); };
    return {tap(padded(left - 1), far(t + 1)), tap(padded(left), near(t)), tap(padded(left + 1), near(1 - t)),
            tap(padded(left + 2), far(2 - t))};
  }

 private:
  // As in LibTorch, a place on the border has no slope.
  Tensor padded(Tensor x) const {
    if (padding_ == Padding::kZeros) return x;
    const double low = aligns_ ? 0 : -0.5, span = last_ - 2 * low;
    if (padding_ == Padding::kReflection && span > 0) {
      const Tensor turn = (x - low).abs().fmod(2 * span);
      x = where(turn < span, turn, 2 * span - turn) + low;
    }
    return where(x > 0, where(x < last_, x, last_), 0);
  }

  Tap tap(const Tensor& x, const Tensor& weight) const {
    const Tensor is_inside = (x >= 0) & (x <= last_);
    return {where(is_inside, x, 0).to(kInt64), where(is_inside, weight, 0), is_inside};
  }

  double last_;
  Padding padding_;
  bool aligns_;
};

Tensor sampled(const Tensor& input, const Tensor& grid, Method method, Padding padding, bool align_corners) {
  const int64_t rank = input.dim() - 2;
  const Tensor pixels = input.flatten(2), places = grid.flatten(1, rank).unsqueeze(1);
  std::vector<Tap> taps;
  for (int64_t d = 0; d < rank; ++d) {
    const int64_t size = input.size(2 + d);
    const std::vector<Tap> along = Axis(size, padding, align_corners).taps(places.select(-1, rank - 1 - d), method);
    for (const Tap& outer : std::exchange(taps, d == 0 ? along : std::vector<Tap>())) {
      for (const Tap& inner : along)
        taps.push_back(
            {outer.index * size + inner.index, outer.weight * inner.weight, outer.is_inside & inner.is_inside});
    }
  }
  Tensor sum;
  for (const auto& [index, weight, is_inside] : taps) {
    const Tensor term = where(is_inside, pixels.gather(2, index.expand({-1, input.size(1), -1})), 0) * weight;
    sum = sum.defined() ? sum + term : term;
  }
  return sum.unflatten(2, grid.sizes().slice(1, rank));
}

}  // namespace

Tensor grid_sampler(const Tensor& input, const Tensor& grid, int64_t interpolation_mode, int64_t padding_mode,
                    bool align_corners) {
  if (const Caster cast{"grid_sampler", input, grid})
    return grid_sampler(cast(input), cast(grid), interpolation_mode, padding_mode, align_corners);
  constexpr std::string_view op = "grid_sample";
  check_floating(op, input);
  const int64_t rank = input.dim() - 2;
  if ((rank != 2 && rank != 3) || array_of(grid, op).dim() != input.dim() || grid.size(0) != input.size(0) ||
      grid.size(-1) != rank)
    fail("{}: expected [batch, channels, 2 or 3 sizes] and a grid of [batch, new sizes, 2 or 3], but got {} and {}", op,
         input.sizes(), grid.sizes());
  if (grid.dtype() != input.dtype())
    fail("{}: the input is {}, but the grid is {}. Convert one with to()", op, input.dtype(), grid.dtype());
  for_each_dim(op, "the input's size", spatial_sizes(input, rank), rank, 1);
  if (interpolation_mode < 0 || interpolation_mode > (rank == 2 ? 2 : 1) || padding_mode < 0 || padding_mode > 2)
    fail("{}: there is no interpolation mode {} with padding mode {} in {} dimensions", op, interpolation_mode,
         padding_mode, rank);
  const dispatch::Tape::Stretch in_range(dispatch::Tape::Stretch::kInRange);
  return fused([](const auto&... arguments) { return sampled(arguments...); }, input, grid,
               static_cast<Method>(interpolation_mode), static_cast<Padding>(padding_mode), align_corners);
}

Tensor affine_grid_generator(const Tensor& theta, IntArrayRef size, bool align_corners) {
  constexpr std::string_view op = "affine_grid";
  check_floating(op, theta);
  const int64_t rank = std::ssize(size) - 2;
  if ((rank != 2 && rank != 3) || theta.sizes() != IntArrayRef{size[0], rank, rank + 1})
    fail("{}: expected maps of [batch, 2, 3] for a size of 4 numbers, or [batch, 3, 4] for 5, but got {} for {}", op,
         theta.sizes(), size);
  const Dims counts = for_each_dim(op, "the size", size.slice(2), rank, 1);
  std::vector<Tensor> columns;
  for (int64_t d = rank; d-- > 0;) {
    const int64_t count = counts[d];
    const Tensor places = (2 * counting_along(count, d, rank, theta.device()) - (count - 1)).to(theta.dtype());
    columns.push_back((places / (align_corners && count > 1 ? count - 1 : count)).expand(counts));
  }
  columns.push_back(theta.new_ones(counts));
  return matmul(stack(columns, -1).flatten(0, -2), theta.mT()).unflatten(1, counts);
}

}  // namespace astern
