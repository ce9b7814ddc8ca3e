// Each op finds its indices by sorting, and takes the values there.
#include <limits>

#include "dispatch/prim.h"
#include "dispatch/tape.h"
#include "engine/differentiable.h"
#include "engine/fused.h"
#include "ops/common/autocast.h"
#include "ops/common/promotion.h"
#include "ops/common/shapes.h"
#include "ops/indexing/gather_scatter.h"
#include "ops/reductions/reduction.h"

namespace astern {

using namespace ops;

namespace {

// The lines along one dimension of a tensor. A 0-dim tensor is one line of one element.
class Lines {
 public:
  Lines(std::string_view op, const Tensor& x, int64_t dim)
      : op_(op), x_(x), dim_(wrap_dim(dim, array_of(x, op).sizes(), op)) {
    check_read(op, x.numel());
  }

  int64_t length() const { return x_.dim() == 0 ? 1 : x_.size(dim_); }
  void check_not_empty() const { check_has_choice(x_.sizes(), dim_, op_); }
  void check_k(int64_t k, int64_t least) const {
    if (k < least || k > length()) {
      fail("{}: k is {}, but must be from {} to {} for dimension {} of shape {}", op_, k, least, length(), dim_,
           x_.sizes());
    }
  }

  // These two return tensors in which the lines run along the last dimension.
  Tensor elements() const { return atleast_1d(x_.detach()).movedim(dim_, -1); }
  Tensor order(int64_t count, bool descending) const {
    return wrap(prim::argsort(array_of(elements()), count, descending));
  }

  // Moves the last dimension of `indices` back to the lines' original dimension.
  Array in_place(const Tensor& indices) const {
    return array_of(x_.dim() == 0 ? indices.view({}) : indices.movedim(-1, dim_));
  }

  std::tuple<Tensor, Tensor> at(const char* name, const Array& indices) const {
    return values_and_indices(name, x_, dim_, indices);
  }

  // The first `count` of each line in sorted order, with results in the layout that `layout` returns.
  std::tuple<Tensor, Tensor> sorted(const char* name, int64_t count, bool descending,
                                    FunctionRef<Layout(IntArrayRef sizes)> layout) const {
    const auto [positions, values] = prim::sort(array_of(elements()), count, descending);
    const Array indices = in_place(wrap(positions));
    return values_and_indices(name, x_, dim_, laid_out(indices, layout(indices.sizes())), in_place(wrap(values)));
  }
  std::tuple<Tensor, Tensor> all_sorted(const char* name, bool descending) const {
    return sorted(name, length(), descending, [&](IntArrayRef) { return array_of(x_).layout().densified(); });
  }

  // Returns one value and one index for each line. `indices` has the lines last, with size 1.
  std::tuple<Tensor, Tensor> one_each(const char* name, const Tensor& indices, bool keepdim) const {
    return at(name, packed(keepdim ? in_place(indices) : array_of(indices.squeeze(-1))));
  }

 private:
  std::string_view op_;
  const Tensor& x_;
  int64_t dim_;
};

Array full_order(const Lines& lines, const Tensor& x, bool descending) {
  return laid_out(lines.in_place(lines.order(lines.length(), descending)), array_of(x).layout().densified());
}

// The index of each line's median, or of its first NaN if it has one.
Tensor middle_of(const Tensor& elements) {
  constexpr auto body = [](const Tensor& elements) {
    const int64_t length = elements.size(-1), rank = (length - 1) / 2;
    const Tensor middle = wrap(prim::argsort(array_of(elements), rank + 1, false)).slice(-1, rank);
    const Tensor positions = positions_along(elements.sizes(), elements.dim() - 1, elements.device());
    const Tensor first_nan = where(elements.isnan(), positions, length).amin(-1, true);
    return where(first_nan < length, first_nan, middle);
  };
  return fused(body, elements);
}

// The index of each line's mode: the last element of the first longest run of equal values, in sorted order.
Tensor most_frequent_of(const Tensor& elements) {
  const prim::Sorted result = prim::sort(array_of(elements), elements.size(-1), false);
  const Tensor order = wrap(result.positions), sorted = wrap(result.elements);
  const Tensor positions = positions_along(sorted.sizes(), sorted.dim() - 1, sorted.device());
  const Tensor starts = where(sorted == sorted.roll(1, -1), 0, positions);
  const Tensor so_far = positions - wrap(prim::scan(Reducer::kMax, array_of(starts), starts.dim() - 1, false));
  return order.gather(-1, so_far.argmax(-1, true));
}

// The elements of `sorted` at `ranks`, which need not be whole.
Tensor interpolated(const Tensor& sorted, const Tensor& ranks, std::string_view interpolation) {
  // In float32, the last rank of a long line can round up.
  const auto at = [&](const Tensor& whole) {
    const dispatch::Tape::Stretch in_range(dispatch::Tape::Stretch::kInRange);
    return sorted.gather(-1, whole.to(kInt64).clamp_max(sorted.size(-1) - 1));
  };
  if (interpolation == "lower") return at(ranks.floor());
  if (interpolation == "higher") return at(ranks.ceil());
  if (interpolation == "nearest") return at(ranks.round());
  if (interpolation != "linear" && interpolation != "midpoint") {
    fail(R"(quantile: interpolation must be "linear", "lower", "higher", "midpoint" or "nearest", but is "{}")",
         interpolation);
  }
  const Tensor below = at(ranks.floor());
  const Tensor above = at(ranks.ceil());
  return lerp(below, above, interpolation == "linear" ? ranks.frac() : full_like(ranks, 0.5));
}

}  // namespace

std::tuple<Tensor, Tensor> sort(const Tensor& x, int64_t dim, bool descending) {
  return Lines("sort", x, dim).all_sorted("SortBackward0", descending);
}

std::tuple<Tensor, Tensor> sort(const Tensor& x, optional<bool> /*stable*/, int64_t dim, bool descending) {
  return Lines("sort", x, dim).all_sorted("SortBackward1", descending);
}

Tensor argsort(const Tensor& x, int64_t dim, bool descending) {
  return wrap(full_order(Lines("argsort", x, dim), x, descending));
}
Tensor argsort(const Tensor& x, bool /*stable*/, int64_t dim, bool descending) { return argsort(x, dim, descending); }
Tensor argsort(const Tensor& x, int dim) { return argsort(x, dim, false); }

std::tuple<Tensor, Tensor> topk(const Tensor& x, int64_t k, int64_t dim, bool largest, bool /*sorted*/) {
  const Lines lines("topk", x, dim);
  lines.check_k(k, x.dim() == 0 ? 1 : 0);
  return lines.sorted("TopkBackward0", k, largest, [](IntArrayRef sizes) { return Layout::contiguous(sizes); });
}

std::tuple<Tensor, Tensor> kthvalue(const Tensor& x, int64_t k, int64_t dim, bool keepdim) {
  const Lines lines("kthvalue", x, dim);
  lines.check_k(k, 1);
  return lines.one_each("KthvalueBackward0", lines.order(k, false).slice(-1, k - 1), keepdim);
}

Tensor median(const Tensor& x) {
  if (array_of(x, "median").numel() == 0 && !x.is_floating_point()) check_has_choice(x.sizes(), {}, "median");
  const Tensor all = x.detach().flatten();
  const dispatch::Tape::Stretch in_range(dispatch::Tape::Stretch::kInRange);
  const Tensor value =
      x.numel() == 0 ? full({}, std::numeric_limits<double>::quiet_NaN(), x.options()) : all.gather(0, middle_of(all));
  return differentiable("MedianBackward0", reshaped(array_of(value), {}), shared_by_ties(x));
}

std::tuple<Tensor, Tensor> median(const Tensor& x, int64_t dim, bool keepdim) {
  const Lines lines("median", x, dim);
  lines.check_not_empty();
  return lines.one_each("MedianBackward1", middle_of(lines.elements()), keepdim);
}

std::tuple<Tensor, Tensor> mode(const Tensor& x, int64_t dim, bool keepdim) {
  constexpr auto body = [](const Tensor& elements) { return most_frequent_of(elements); };
  const dispatch::Tape::Stretch in_range(dispatch::Tape::Stretch::kInRange);
  const Lines lines("mode", x, dim);
  lines.check_not_empty();
  return lines.one_each("ModeBackward0", fused(body, lines.elements()), keepdim);
}

Tensor quantile(const Tensor& x, const Tensor& q, optional<int64_t> dim, bool keepdim, std::string_view interpolation) {
  if (const Caster cast{"quantile", x}) return quantile(cast(x), cast(q), dim, keepdim, interpolation);
  check_wide_floating("quantile", x);
  if (array_of(q, "quantile").dim() > 1 || q.dtype() != x.dtype()) {
    fail("quantile: q must be a number or a vector of {}, but is {} of shape {}", x.dtype(), q.dtype(), q.sizes());
  }
  const IntArrayRef dims = dim ? IntArrayRef(*dim) : IntArrayRef();
  check_has_choice(x.sizes(), dims, "quantile");
  require_all((q >= 0) & (q <= 1), "quantile: q must be between 0 and 1");

  const Tensor sorted = std::get<0>(sort(dim ? atleast_1d(x).movedim(*dim, -1) : x.flatten()));
  const int64_t last = sorted.size(-1) - 1;
  const Tensor ranks = where(sorted.slice(-1, last).isnan(), last, atleast_1d(q) * last);
  Dims sizes = q.sizes();
  for (int64_t d = 0; d < x.dim(); ++d) {
    const bool is_reduced = !dim || d == wrap_dim(*dim, x.sizes(), "quantile");
    if (!is_reduced || keepdim) sizes.push_back(is_reduced ? 1 : x.size(d));
  }
  return interpolated(sorted, ranks, interpolation).movedim(-1, 0).reshape(sizes);
}

Tensor quantile(const Tensor& x, double q, optional<int64_t> dim, bool keepdim, std::string_view interpolation) {
  if (const Caster cast{"quantile", x}) return quantile(cast(x), q, dim, keepdim, interpolation);
  check_wide_floating("quantile", x);
  return quantile(x, full({}, q, x.options()), dim, keepdim, interpolation);
}

std::tuple<Tensor, Tensor> SortingMethods::sort(int64_t dim, bool descending) const {
  return astern::sort(self(this), dim, descending);
}
std::tuple<Tensor, Tensor> SortingMethods::sort(optional<bool> stable, int64_t dim, bool descending) const {
  return astern::sort(self(this), stable, dim, descending);
}
Tensor SortingMethods::argsort(int64_t dim, bool descending) const {
  return astern::argsort(self(this), dim, descending);
}
Tensor SortingMethods::argsort(bool stable, int64_t dim, bool descending) const {
  return astern::argsort(self(this), stable, dim, descending);
}
Tensor SortingMethods::argsort(int dim) const { return astern::argsort(self(this), dim); }
std::tuple<Tensor, Tensor> SortingMethods::topk(int64_t k, int64_t dim, bool largest, bool sorted) const {
  return astern::topk(self(this), k, dim, largest, sorted);
}
std::tuple<Tensor, Tensor> SortingMethods::kthvalue(int64_t k, int64_t dim, bool keepdim) const {
  return astern::kthvalue(self(this), k, dim, keepdim);
}
Tensor SortingMethods::median() const { return astern::median(self(this)); }
std::tuple<Tensor, Tensor> SortingMethods::median(int64_t dim, bool keepdim) const {
  return astern::median(self(this), dim, keepdim);
}
std::tuple<Tensor, Tensor> SortingMethods::mode(int64_t dim, bool keepdim) const {
  return astern::mode(self(this), dim, keepdim);
}
Tensor SortingMethods::quantile(const Tensor& q, optional<int64_t> dim, bool keepdim,
                                std::string_view interpolation) const {
  return astern::quantile(self(this), q, dim, keepdim, interpolation);
}
Tensor SortingMethods::quantile(double q, optional<int64_t> dim, bool keepdim, std::string_view interpolation) const {
  return astern::quantile(self(this), q, dim, keepdim, interpolation);
}

}  // namespace astern
