// Ops that index along one dimension.
#include <numeric>
#include <utility>

#include "engine/differentiable.h"
#include "engine/fused.h"
#include "engine/in_place.h"
#include "ops/common/autocast.h"
#include "ops/common/promotion.h"
#include "ops/common/shapes.h"
#include "ops/indexing/gather_scatter.h"
#include "ops/reductions/reduction.h"

namespace astern {

using namespace ops;
using prim::Scatter;

namespace {

// A selection of shape `sizes` that follows `index` along one dimension, and keeps each element's position in the
// others.
Selection select_along(const IndexedDim& along, IntArrayRef sizes, const Array& index, Op check) {
  Selection selection{sizes, Dims(sizes.size()), {}};
  std::iota(selection.axes.begin(), selection.axes.end(), 0);
  if (!sizes.empty()) selection.axes[along.dim] = Selection::kIndexed;
  Layout distinct = index.layout();  // An index that was expanded picks whole rows, which is much quicker.
  for (int64_t d = 0; d < index.dim(); ++d) {
    if (distinct.strides[d] == 0 && distinct.sizes[d] > 1) distinct.sizes[d] = 1;
  }
  selection.indices.push_back({along.dim, checked_indices(check, index.view(std::move(distinct)), along)});
  return selection;
}

// What `index_select` reads.
Selection select_slices(std::string_view op, const Tensor& x, int64_t dim, const Tensor& index,
                        Op check = Op::kCheckIndex) {
  Dims sizes = array_of(x, op).sizes();
  dim = wrap_dim(dim, sizes, op);
  const Array& list = index_array(index, op);
  if (list.dim() > 1) fail("{}: the index must be a vector, but has shape {}", op, list.sizes());
  if (sizes.empty() && list.numel() != 1) fail("{}: a 0-dim tensor takes one index, but got {}", op, list.numel());
  if (!sizes.empty()) sizes[dim] = list.numel();
  checked_numel(sizes, op);
  return select_along({op, x.sizes(), dim}, sizes, array_of(index.view(sizes_along(sizes, dim))), check);
}

Selection select_filled(std::string_view op, const Tensor& x, int64_t dim, const Tensor& index) {
  Selection slices = select_slices(op, x, dim, index, Op::kWrapIndex);
  slices.keeps_order = true;
  return slices;
}

// What `gather` reads. A 0-dim tensor or index counts as a vector of one element, and an empty index fits any tensor.
Selection select_elements(std::string_view op, const Tensor& x, int64_t dim, const Tensor& index) {
  const IntArrayRef sizes = array_of(x, op).sizes();
  dim = wrap_dim(dim, sizes, op);
  const Array& positions = index_array(index, op);
  if (positions.numel() == 0) {
    return {positions.sizes(),
            Dims(positions.dim(), Selection::kIndexed),
            {{dim, prim::map(Op::kCopy, kInt64, {&positions})}}};
  }
  bool fits = std::max<int64_t>(positions.dim(), 1) == std::max<int64_t>(x.dim(), 1);
  for (int64_t d = 0; fits && d < positions.dim(); ++d) fits = d == dim || positions.sizes()[d] <= sizes[d];
  if (!fits) {
    fail("{}: an index of shape {} does not fit shape {}: it needs as many dimensions, none larger but dimension {}",
         op, positions.sizes(), sizes, dim);
  }
  return select_along({op, x.sizes(), dim}, positions.sizes(), positions, Op::kCheckIndex);
}

// `source`, checked to hold one value for each selected element.
Tensor slices_from(std::string_view op, const Tensor& x, const Selection& selection, const Tensor& source) {
  check_values_dtype(x, source, op);
  if (source.sizes() == selection.sizes) return source;
  if (source.dim() > 1 || selection.sizes.size() > 1 || source.numel() != 1 ||
      checked_numel(selection.sizes, op) != 1) {
    fail("{}: the source has shape {}, but the indexed slices have shape {}", op, source.sizes(), selection.sizes);
  }
  return source.view(selection.sizes);
}

// Like `slices_from`, but `source` may be larger than the selection, and is then cropped.
Tensor elements_from(std::string_view op, const Tensor& x, const Selection& selection, const Tensor& source) {
  Tensor part = source;
  if (checked_numel(selection.sizes, op) == 0) part = source.flatten().narrow(0, 0, 0).view(selection.sizes);
  for (int64_t d = 0; d < part.dim() && part.dim() == std::ssize(selection.sizes); ++d) {
    if (part.size(d) > selection.sizes[d]) part = part.narrow(d, 0, selection.sizes[d]);
  }
  return slices_from(op, x, selection, part);
}

Tensor times(const Tensor& source, const Scalar& alpha) {
  if (alpha.toDouble() == 1) return source;
  return source * full({}, alpha, source.options());
}

// Ties share the gradient. As in LibTorch, an element of `x` takes a share even if it was left out.
Tensor scatter_extremes(const Tensor& x, int64_t dim, const Tensor& index, const Selection& elements,
                        const Tensor& values, bool largest, bool include_self) {
  constexpr auto gradient = [](const Tensor& grad, const Tensor& x, const Tensor& index, const Tensor& values,
                               const Tensor& result, int64_t dim, bool include_self, bool of_values) {
    const Tensor x_won = x == result;
    const Tensor values_won = values == result.gather(dim, index);
    const Tensor share = grad / x_won.to(kInt64).scatter_add(dim, index, values_won.to(kInt64));
    if (of_values) return values_won * share.gather(dim, index);
    return include_self ? x_won * share : (x_won * share).scatter(dim, index, 0);
  };
  const Tensor start =
      include_self ? Tensor() : full({}, identity_of(largest ? Reducer::kMax : Reducer::kMin, x.dtype()), x.options());
  return differentiable(
      "ScatterReduceBackward0",
      combined_copy(x, elements, start, values, largest ? Scatter::kMaximum : Scatter::kMinimum),
      {wrt<"dim", "include_self", "of_values">(x, gradient, x, index, values, save_result, dim, include_self, false),
       wrt<"dim", "include_self", "of_values">(values, gradient, x, index, values, save_result, dim, include_self,
                                               true)});
}

// A factor's derivative is the product of the others. It is found by division, with zeros counted apart.
Tensor scatter_products(const Tensor& x, int64_t dim, const Tensor& index, const Selection& elements,
                        const Tensor& values, bool include_self) {
  constexpr auto gradient = [](const Tensor& grad, const Tensor& x, const Tensor& index, const Tensor& values,
                               int64_t dim, bool include_self, bool of_values) {
    if (!of_values) {
      const Tensor whole = grad.scatter_reduce(dim, index, values, "prod");
      return include_self ? whole : whole.scatter(dim, index, 0);
    }
    const auto sum_of_others = [&](const Tensor& terms) {
      return terms.new_zeros(x.sizes()).scatter_add(dim, index, terms).gather(dim, index) - terms;
    };
    const Tensor is_zero = values == 0, factors = values.masked_fill(is_zero, 1),
                 zeros_met = sum_of_others(is_zero.to(kInt64));
    const Tensor slopes =
        (grad * x.scatter_reduce(dim, index, factors, "prod", include_self)).gather(dim, index) / factors;
    // One zero among the others makes the derivative vanish, but not the second derivative.
    const Tensor vanishing =
        where((zeros_met == 1) & slopes.isfinite(), slopes, 0) * sum_of_others(where(is_zero, values, 0));
    return where(zeros_met == 0, slopes, vanishing);
  };
  return differentiable(
      "ScatterReduceBackward0",
      combined_copy(x, elements, include_self ? Tensor() : x.new_ones({}), values, Scatter::kMultiply),
      {wrt<"dim", "include_self", "of_values">(x, gradient, x, index, values, dim, include_self, false),
       wrt<"dim", "include_self", "of_values">(values, gradient, x, index, values, dim, include_self, true)});
}

}  // namespace

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  return read("IndexSelectBackward0", x, select_slices("index_select", x, dim, index));
}

Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source, const Scalar& alpha) {
  const Selection slices = select_slices("index_add", x, dim, index);
  return write("IndexAddBackward0", x, slices, times(slices_from("index_add", x, slices, source), alpha),
               Scatter::kAdd);
}

Tensor& IndexingMethods::index_add_(int64_t dim, const Tensor& index, const Tensor& source, const Scalar& alpha) const {
  const Tensor& x = self(this);
  const Selection slices = select_slices("index_add_", x, dim, index);
  const Tensor values = times(slices_from("index_add_", x, slices, source), alpha);
  return write_in_place("IndexAddBackward0", "index_add_", x, slices, values, Scatter::kAdd);
}

Tensor index_copy(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  if (const Caster cast{"index_copy", x, source}) return index_copy(cast(x), dim, index, cast(source));
  const Selection slices = select_slices("index_copy", x, dim, index);
  return write("IndexCopyBackward0", x, slices, slices_from("index_copy", x, slices, source), Scatter::kAssign);
}

Tensor& IndexingMethods::index_copy_(int64_t dim, const Tensor& index, const Tensor& source) const {
  const Tensor& x = self(this);
  const Selection slices = select_slices("index_copy_", x, dim, index);
  const Tensor values = slices_from("index_copy_", x, slices, source);
  return write_in_place("IndexCopyBackward0", "index_copy_", x, slices, values, Scatter::kAssign);
}

Tensor index_fill(const Tensor& x, int64_t dim, const Tensor& index, const Scalar& value) {
  return write("IndexFillBackward0", x, select_filled("index_fill", x, dim, index), value);
}

Tensor& IndexingMethods::index_fill_(int64_t dim, const Tensor& index, const Scalar& value) const {
  const Selection slices = select_filled("index_fill_", self(this), dim, index);
  return write_in_place("IndexFillBackward0", "index_fill_", self(this), slices, value);
}

// This goes through a mask, so that a repeated index counts once in the gradient of `value`.
Tensor index_fill(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& value) {
  if (array_of(value, "index_fill").dim() != 0)
    fail("index_fill: the value must have no dimensions, but has shape {}", value.sizes());
  const IntArrayRef sizes = array_of(x, "index_fill").sizes();
  const Dims line = sizes_along(sizes, wrap_dim(dim, sizes, "index_fill"));
  const Tensor filled = zeros(line, x.options().dtype(kBool));
  write_in_place("IndexFillBackward0", "index_fill", filled, select_filled("index_fill", filled, dim, index), true);
  return write_masked("IndexFillBackward1", x, filled, value);
}

Tensor& IndexingMethods::index_fill_(int64_t dim, const Tensor& index, const Tensor& value) const {
  return update("index_fill_", self(this), {&value}, [&](const Tensor& x) { return x.index_fill(dim, index, value); });
}

Tensor gather(const Tensor& x, int64_t dim, const Tensor& index, bool sparse_grad) {
  if (sparse_grad) fail("gather: there are no sparse gradients. Leave `sparse_grad` off");
  return read("GatherBackward0", x, select_elements("gather", x, dim, index));
}

Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  const Selection elements = select_elements("scatter", x, dim, index);
  return write("ScatterBackward0", x, elements, elements_from("scatter", x, elements, source), Scatter::kAssign);
}

Tensor& IndexingMethods::scatter_(int64_t dim, const Tensor& index, const Tensor& source) const {
  const Tensor& x = self(this);
  const Selection elements = select_elements("scatter_", x, dim, index);
  const Tensor values = elements_from("scatter_", x, elements, source);
  return write_in_place("ScatterBackward0", "scatter_", x, elements, values, Scatter::kAssign);
}

Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Scalar& value) {
  return write("ScatterBackward1", x, select_elements("scatter", x, dim, index), value);
}

Tensor& IndexingMethods::scatter_(int64_t dim, const Tensor& index, const Scalar& value) const {
  const Selection elements = select_elements("scatter_", self(this), dim, index);
  return write_in_place("ScatterBackward1", "scatter_", self(this), elements, value);
}

Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  if (const Caster cast{"scatter_add", x, source}) return scatter_add(cast(x), dim, index, cast(source));
  const Selection elements = select_elements("scatter_add", x, dim, index);
  return write("ScatterAddBackward0", x, elements, elements_from("scatter_add", x, elements, source), Scatter::kAdd);
}

Tensor& IndexingMethods::scatter_add_(int64_t dim, const Tensor& index, const Tensor& source) const {
  const Tensor& x = self(this);
  const Selection elements = select_elements("scatter_add_", x, dim, index);
  const Tensor values = elements_from("scatter_add_", x, elements, source);
  return write_in_place("ScatterAddBackward0", "scatter_add_", x, elements, values, Scatter::kAdd);
}

Tensor scatter_reduce(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce,
                      bool include_self) {
  if (reduce != "sum" && reduce != "prod" && reduce != "mean" && reduce != "amax" && reduce != "amin") {
    fail(R"(scatter_reduce: "{}" is not available; "sum", "prod", "mean", "amax" and "amin" are)", reduce);
  }
  const Selection elements = select_elements("scatter_reduce", x, dim, index);
  const Tensor values = elements_from("scatter_reduce", x, elements, source);
  if (index.numel() > 0 && reduce.starts_with('a'))
    return scatter_extremes(x, dim, index, elements, values, reduce == "amax", include_self);
  if (index.numel() > 0 && reduce == "prod") return scatter_products(x, dim, index, elements, values, include_self);
  constexpr const char* name = "ScatterReduceBackward0";
  Tensor sums = write(name, include_self ? x : write(name, x, elements, 0), elements, values, Scatter::kAdd);
  if (reduce != "mean") return sums;
  const Tensor counts = write(name, x.new_full(x.sizes(), static_cast<int64_t>(include_self), kInt64), elements,
                              x.new_ones({}, kInt64), Scatter::kAdd)
                            .clamp_min(1);
  return x.is_floating_point() ? sums / counts : floor_divide(sums, counts).to(x.dtype());
}

Tensor& IndexingMethods::scatter_reduce_(int64_t dim, const Tensor& index, const Tensor& source,
                                         std::string_view reduce, bool include_self) const {
  return update("scatter_reduce_", self(this), {&source},
                [&](const Tensor& x) { return x.scatter_reduce(dim, index, source, reduce, include_self); });
}

Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce) {
  if (reduce != "add" && reduce != "multiply") fail(R"(scatter: reduce must be "add" or "multiply", not "{}")", reduce);
  return scatter_reduce(x, dim, index, source, reduce == "add" ? "sum" : "prod");
}

Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Scalar& value, std::string_view reduce) {
  return scatter(x, dim, index, x.new_full({}, value).expand_as(index), reduce);
}

Tensor IndexingMethods::scatter(int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce) const {
  return astern::scatter(self(this), dim, index, source, reduce);
}

Tensor& IndexingMethods::scatter_(int64_t dim, const Tensor& index, const Tensor& source,
                                  std::string_view reduce) const {
  return update("scatter_", self(this), {&source},
                [&](const Tensor& x) { return x.scatter(dim, index, source, reduce); });
}

Tensor IndexingMethods::scatter(int64_t dim, const Tensor& index, const Scalar& value, std::string_view reduce) const {
  return astern::scatter(self(this), dim, index, value, reduce);
}

Tensor& IndexingMethods::scatter_(int64_t dim, const Tensor& index, const Scalar& value,
                                  std::string_view reduce) const {
  return update("scatter_", self(this), {}, [&](const Tensor& x) { return x.scatter(dim, index, value, reduce); });
}

Tensor take(const Tensor& x, const Tensor& index) {
  const Array& positions = index_array(index, "take");
  const int64_t count = array_of(x, "take").numel();
  const Selection elements{positions.sizes(),
                           Dims(positions.dim(), Selection::kIndexed),
                           {{0, checked_indices(Op::kWrapIndex, positions, {"take", count, 0})}}};
  return read("TakeBackward0", x.flatten(), elements);
}

// Where the mask is false, some element of the source is read, and then ignored.
Tensor masked_scatter(const Tensor& x, const Tensor& mask, const Tensor& source) {
  check_values_dtype(x, source, "masked_scatter");
  check_mask("masked_scatter", mask);
  const Dims sizes = broadcast_sizes(x.sizes(), mask.sizes(), "masked_scatter");
  constexpr auto count = [](const Tensor& mask, const Tensor& available) -> std::vector<Tensor> {
    const Tensor so_far = mask.flatten().cumsum(0).view(mask.sizes());
    return {(so_far - 1).clamp_min(0), (so_far <= available).all()};
  };
  const std::vector<Tensor> counted = fused(count, mask.expand(sizes), Scalar(source.numel()));
  require_all(counted[1], "masked_scatter: the mask is true more often than a source of shape {} has elements",
              source.sizes());
  const Tensor values = source.numel() > 0 ? source.take(counted[0]) : source.sum().to(x.dtype());
  return write_masked("MaskedScatterBackward0", x.expand(sizes).contiguous(), mask, values);
}

Tensor& IndexingMethods::masked_scatter_(const Tensor& mask, const Tensor& source) const {
  return update("masked_scatter_", self(this), {&source},
                [&](const Tensor& x) { return x.masked_scatter(mask, source); });
}

Tensor take_along_dim(const Tensor& x, const Tensor& index, optional<int64_t> dim) {
  if (!dim) return take_along_dim(x.flatten(), index.flatten(), 0);
  constexpr std::string_view op = "take_along_dim";
  const Array& positions = index_array(index, op);
  Dims sizes = array_of(x, op).sizes();
  const int64_t along = existing_dim(*dim, sizes, op);
  if (positions.dim() != x.dim()) {
    fail("{}: the index {} and the tensor {} need the same number of dimensions", op, positions.sizes(), sizes);
  }
  sizes[along] = positions.sizes()[along];
  const Dims taken = broadcast_sizes(sizes, positions.sizes(), op);
  checked_numel(taken, op);
  sizes = taken;
  sizes[along] = x.size(along);
  return read("GatherBackward0", x.expand(sizes),
              select_along({op, x.sizes(), along}, taken, positions, Op::kWrapIndex));
}

Tensor one_hot(const Tensor& labels, int64_t num_classes) {
  index_array(labels, "one_hot");
  if (num_classes == -1) {
    if (labels.numel() == 0) fail("one_hot: there are no labels to tell the number of classes. Pass num_classes");
    num_classes = std::clamp<int64_t>(labels.max().item<int64_t>(), 0, kMostElements) + 1;
  }
  if (num_classes <= 0) fail("one_hot: the number of classes must be positive, but is {}", num_classes);
  Dims sizes = labels.sizes();
  sizes.push_back(num_classes);
  checked_numel(sizes, "one_hot");
  constexpr auto value = [](const Tensor& labels, int64_t classes) {
    return (labels.unsqueeze(-1) == positions_along(classes, 0, labels.device())).to(kInt64).contiguous();
  };
  const Array checked = checked_indices(Op::kCheckIndex, array_of(labels), {"one_hot", sizes, labels.dim()});
  return fused(value, wrap(checked), num_classes);
}

Tensor embedding(const Tensor& weight, const Tensor& indices, int64_t padding_idx, bool scale_grad_by_freq,
                 bool sparse) {
  if (sparse) fail("embedding: there are no sparse gradients. Leave `sparse` off");
  const IntArrayRef table = array_of(weight, "embedding").sizes();
  if (table.size() != 2) fail("embedding: the weight must be a matrix, but has shape {}", table);
  if (padding_idx >= table[0]) fail("embedding: padding_idx {} is no row of a weight of shape {}", padding_idx, table);
  const Array& ids = index_array(indices, "embedding");
  Selection rows{ids.sizes(), Dims(ids.dim(), Selection::kIndexed), {}};
  rows.sizes.push_back(table[1]);
  rows.axes.push_back(1);
  checked_numel(rows.sizes, "embedding");
  rows.indices.push_back(
      {0, checked_indices(Op::kCheckIndex, ids.view(unsqueezed(ids.layout(), ids.dim())), {"embedding", table, 0})});
  return read_rows("EmbeddingBackward0", weight, rows, padding_idx, scale_grad_by_freq);
}

}  // namespace astern
