// Python's `x[...]`, and masks. Integers, slices and None are applied first, as views. The tensors among the indices
// then select from that view.
#include <cstring>
#include <utility>

#include "astern/engine/ops/tensor_index.h"
#include "dispatch/recorder.h"
#include "engine/in_place.h"
#include "ops/common/autocast.h"
#include "ops/common/promotion.h"
#include "ops/common/shapes.h"
#include "ops/complex/on_complex.h"
#include "ops/indexing/gather_scatter.h"

namespace astern {

using namespace ops;
using indexing::EllipsisIndexType;
using indexing::Slice;
using indexing::TensorIndex;
using prim::Scatter;

namespace {

// A tensor that indexes from dimension `dim` on.
struct Subscript {
  int64_t dim;
  Tensor index;
};

struct Subscripted {
  Tensor view;
  std::vector<Subscript> tensors;
};

bool is_mask(const Tensor& index) { return !isSignedType(array_of(index, "index").dtype()); }

int64_t dims_taken(const TensorIndex& index) {
  if (const auto* tensor = std::get_if<Tensor>(&index.value())) return is_mask(*tensor) ? tensor->dim() : 1;
  return std::holds_alternative<int64_t>(index.value()) || std::holds_alternative<Slice>(index.value()) ? 1 : 0;
}

// Applies indices one by one, from the left.
class Subscripter {
 public:
  Subscripter(const Tensor& x, int64_t spare_dims) : result_{x, {}}, spare_dims_(spare_dims) {}

  void operator()(std::nullopt_t) { view() = view().unsqueeze(dim_++); }
  void operator()(EllipsisIndexType) { dim_ += std::exchange(spare_dims_, 0); }
  void operator()(int64_t index) { view() = view().select(dim_, index); }

  void operator()(const Slice& slice) {
    const bool is_whole = slice.start() == 0 && slice.stop() == INT64_MAX && slice.step() == 1;
    if (!is_whole) view() = view().slice(dim_, slice.start(), slice.stop(), slice.step());
    ++dim_;
  }

  void operator()(bool keep) {
    view() = view().unsqueeze(dim_);
    result_.tensors.push_back({dim_++, zeros({keep ? 1 : 0}, view().options().dtype(kInt64))});
  }

  void operator()(const Tensor& index) {
    if (!is_mask(index)) index_array(index, "index");
    if (index.dim() == 0) return is_mask(index) ? (*this)(index.item<bool>()) : (*this)(index.item<int64_t>());
    if (is_mask(index) && index.sizes() != view().sizes().slice(dim_, index.dim())) {
      fail("index: a mask of shape {} does not match shape {} from dimension {} on", index.sizes(), view().sizes(),
           dim_);
    }
    // Unlike the index tensors of other ops, subscripts may be on the CPU while the tensor is not.
    result_.tensors.push_back({dim_, index.is_cpu() ? index.to(view().device()) : index});
    dim_ += is_mask(index) ? index.dim() : 1;
  }

  Subscripted finish() && { return std::move(result_); }

 private:
  Tensor& view() { return result_.view; }

  Subscripted result_;
  int64_t spare_dims_;  // The number of dimensions that no index takes, which an ellipsis skips.
  int64_t dim_ = 0;
};

Subscripted apply_views(const Tensor& x, ArrayRef<TensorIndex> indices) {
  if (indices.empty()) fail("index: the list of indices is empty. For the whole tensor, pass {{indexing::Ellipsis}}");
  int64_t taken = 0;
  for (const TensorIndex& index : indices) taken += dims_taken(index);
  if (taken > array_of(x, "index").dim()) fail("index: {} indices are too many for shape {}", taken, x.sizes());
  Subscripter subscripter(x, x.dim() - taken);
  for (const TensorIndex& index : indices) std::visit(subscripter, index.value());
  return std::move(subscripter).finish();
}

// One checked index for each dimension that the tensors take, in order.
std::vector<Selection::Index> positions_of(const Subscripted& parts) {
  std::vector<Selection::Index> indices;
  for (const auto& [dim, index] : parts.tensors) {
    if (!is_mask(index)) {
      indices.push_back({dim, checked_indices(Op::kWrapIndex, array_of(index), {"index", parts.view.sizes(), dim})});
      continue;
    }
    const Array found = array_of(nonzero(index));
    for (int64_t d = 0; d < index.dim(); ++d) indices.push_back({dim + d, found.view(selected(found.layout(), 1, d))});
  }
  return indices;
}

// The indices' common shape replaces the indexed dimensions if those are neighbours, and otherwise comes first.
Selection selection_of(const Subscripted& parts) {
  Selection selection{.sizes = {}, .axes = {}, .indices = positions_of(parts), .keeps_order = true};
  Dims common;
  DimSet indexed = 0;
  for (const auto& [dim, positions] : selection.indices) {
    common = broadcast_sizes(common, positions.sizes(), "index");
    indexed |= DimSet{1} << dim;
  }
  const int64_t first = selection.indices.front().dim;
  const int64_t place = selection.indices.back().dim - first + 1 == std::ssize(selection.indices) ? first : 0;
  for (int64_t d = 0; d < parts.view.dim(); ++d) {
    if (d == place) {
      selection.sizes.append(common);
      selection.axes.resize(selection.sizes.size(), Selection::kIndexed);
    }
    if (contains(indexed, d)) continue;
    selection.sizes.push_back(parts.view.size(d));
    selection.axes.push_back(d);
  }
  checked_numel(selection.sizes, "index");

  const size_t trailing = selection.sizes.size() - place - common.size();
  for (Selection::Index& index : selection.indices) {
    Layout layout = index.positions.layout();
    layout.sizes.resize(layout.sizes.size() + trailing, 1);
    layout.strides.resize(layout.sizes.size(), 1);
    index.positions = index.positions.view(std::move(layout));
  }
  return selection;
}

// `values`, less any extra leading dimensions of size 1, checked to broadcast to `sizes`.
Tensor values_for(IntArrayRef sizes, const Tensor& values) {
  IntArrayRef own = array_of(values, "index_put").sizes();
  while (own.size() > sizes.size() && own[0] == 1) own = own.slice(1);
  if (!broadcasts_to(own, sizes)) {
    fail("index_put: values of shape {} do not broadcast to the indexed shape {}", values.sizes(), sizes);
  }
  return std::ssize(own) == values.dim() ? values : values.view(own);
}

Scatter mode_for(bool accumulate) { return accumulate ? Scatter::kAdd : Scatter::kAssign; }

// If a single value is assigned through a single bool mask, returns that mask in a shape that broadcasts to the view.
// Otherwise returns an undefined tensor.
Tensor filling_mask(const Subscripted& parts, const Tensor& values, bool accumulate) {
  const auto& [dim, mask] = parts.tensors[0];
  if (accumulate || parts.tensors.size() != 1 || mask.dtype() != kBool || values.numel() != 1) return {};
  Dims sizes = mask.sizes();
  sizes.resize(parts.view.dim() - dim, 1);
  return mask.view(sizes);
}

void put(const Subscripted& parts, const Tensor& values, bool accumulate) {
  if (parts.tensors.empty()) {
    const Tensor fitted = values_for(parts.view.sizes(), values);
    accumulate ? parts.view.add_(fitted) : parts.view.copy_(fitted);
    return;
  }
  check_values_dtype(parts.view, values, "index_put_");
  if (const Tensor mask = filling_mask(parts, values, accumulate); mask.defined()) {
    const Tensor value = values_for({}, values);
    update("index_put_", parts.view, {&value},
           [&](const Tensor& old) { return write_masked("IndexPutBackward0", old, mask, value); });
    return;
  }
  const Selection selection = selection_of(parts);
  write_in_place("IndexPutBackward0", "index_put_", parts.view, selection, values_for(selection.sizes, values),
                 mode_for(accumulate));
}

// Writes the indices of the `count` flags that are set, one dimension after another. A branch on each flag would mostly
// be mispredicted, so every position is written, and the next overwrites it if its flag is not set.
void list_positions(ArrayRef<uint8_t> flags, IntArrayRef sizes, int64_t count, int64_t* lists) {
  const int64_t outer = std::ssize(sizes) - 1, width = sizes.back();
  int64_t* const columns = lists + outer * count;
  Dims row(outer);
  int64_t done = 0;
  for (const uint8_t* line = flags.data(); done < count; line += width) {
    const int64_t first = done;
    for (int64_t column = 0; column < width && done < count; ++column) {
      columns[done] = column;
      done += static_cast<int64_t>(line[column] != 0);
    }
    for (int64_t d = 0; d < outer; ++d) std::fill(lists + d * count + first, lists + d * count + done, row[d]);
    for (int64_t d = outer; d-- > 0 && ++row[d] == sizes[d];) row[d] = 0;
  }
}

}  // namespace

TensorIndex::TensorIndex(const char* ellipsis) : value_(indexing::Ellipsis) {
  if (ellipsis == nullptr || std::strcmp(ellipsis, "...") != 0) fail(R"(index: the only string index is "...")");
}

Tensor index(const Tensor& x, ArrayRef<TensorIndex> indices) {
  if (x.is_complex()) return as_complex(index(parts_of(x), on_complex::indices(indices)));
  const Subscripted parts = apply_views(x, indices);
  if (!parts.tensors.empty()) return read("IndexBackward0", parts.view, selection_of(parts));
  if (!parts.view.is_same(x)) return parts.view;
  return indices.size() == 1 && std::holds_alternative<Slice>(indices[0].value()) ? slice(x) : alias(x);
}

Tensor index_put(const Tensor& x, ArrayRef<TensorIndex> indices, const Tensor& values, bool accumulate) {
  if (const Caster cast{"index_put", x, values}) return index_put(cast(x), indices, cast(values), accumulate);
  const Subscripted parts = apply_views(x, indices);
  if (parts.tensors.empty() || !parts.view.is_same(x)) return x.clone().index_put_(indices, values, accumulate);
  check_values_dtype(x, values, "index_put");
  if (const Tensor mask = filling_mask(parts, values, accumulate); mask.defined()) {
    return write_masked("IndexPutBackward0", x, mask, values_for({}, values));
  }
  const Selection selection = selection_of(parts);
  return write("IndexPutBackward0", x, selection, values_for(selection.sizes, values), mode_for(accumulate));
}

Tensor& IndexingMethods::index_put_(ArrayRef<TensorIndex> indices, const Tensor& values, bool accumulate) const {
  if (const Tensor& x = self(this); x.is_complex()) {
    parts_of(x).index_put_(on_complex::indices(indices), parts_as(values, parts_of(x).dtype()), accumulate);
    return const_cast<Tensor&>(x);
  }
  put(apply_views(self(this), indices), values, accumulate);
  return const_cast<Tensor&>(self(this));
}

Tensor& IndexingMethods::index_put_(ArrayRef<TensorIndex> indices, const Scalar& value) const {
  if (self(this).is_complex()) return index_put_(indices, parts_of(self(this)).new_full({}, value));
  const Subscripted parts = apply_views(self(this), indices);
  if (parts.tensors.empty()) {
    parts.view.fill_(value);
  } else {
    put(parts, full({}, value, parts.view.options()), false);
  }
  return const_cast<Tensor&>(self(this));
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  check_mask("masked_select", mask);
  Dims sizes = broadcast_sizes(array_of(x, "masked_select").sizes(), mask.sizes(), "masked_select");
  if (sizes.empty()) sizes.push_back(1);
  const Subscripted parts{x.sizes() == sizes ? x : x.expand(sizes), {{0, mask.expand(sizes)}}};
  return read("MaskedSelectBackward0", parts.view, selection_of(parts));
}

Tensor nonzero(const Tensor& x) {
  const IntArrayRef sizes = array_of(x, "nonzero").sizes();
  dispatch::forbid_repeating("makes a tensor whose shape depends on data, as nonzero and boolean masks do");
  const Tensor flags = x.to(kBool).cpu().contiguous();
  // As bytes, since a mask from `from_blob` may hold 255 for true.
  const ArrayRef<uint8_t> is_set(
      static_cast<const uint8_t*>(prim::read_data(array_of(flags), "a shape that depends on data")), flags.numel());
  const int64_t count = flags.numel() - std::ranges::count(is_set, 0);
  // Column-major, so that each dimension's indices are together.
  const Array found = prim::empty(kInt64, permuted(Layout::contiguous({x.dim(), count}), {1, 0}), kCPU);
  if (found.numel() > 0)
    list_positions(is_set, sizes, count, static_cast<int64_t*>(prim::write_data(found, "nonzero")));
  return wrap(prim::moved(found, x.device()));
}

std::vector<Tensor> where(const Tensor& condition) { return nonzero(atleast_1d(condition)).unbind(1); }

}  // namespace astern
