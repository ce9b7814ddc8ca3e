// A node saves where the selected elements lie in a contiguous tensor, rather than the indices. So backward has nothing
// to check or work out, and three functions (`take`, `spread` and `erase`) that are each other's derivatives serve
// every op.
#include "ops/indexing/gather_scatter.h"

#include <utility>

#include "kernels/fault.h"
#include "ops/common/elementwise.h"
#include "ops/common/shapes.h"

namespace astern::ops {
namespace {

using prim::Scatter;

// The arguments of `prim::gather`, with the origin counted from the tensor's first element.
struct Locations {
  Tensor offsets;
  Dims sizes;
  Dims strides;

  Layout origin(const Array& array) const { return {sizes, strides, array.layout().offset}; }
  Array gather(const Array& source) const { return prim::gather(source, origin(source), array_of(offsets)); }
  Array gather_in_order(const Array& source) const {
    const Dims index_strides = broadcast_strides(array_of(offsets).layout(), sizes);
    return gather_as(Layout::ordered_like(sizes, {strides, index_strides}), source, origin(source), array_of(offsets));
  }
  void scatter(const Array& target, const Array& values, Scatter mode) const {
    prim::scatter_into(target, origin(target), array_of(offsets), values, mode,
                       /*is_separable=*/!target.layout().may_overlap_itself());
  }

  // `formula(grad, locations, extra...)` as a partial.
  template <auto formula, Literal... kNames, class... Extra>
  Partial wrt(const Tensor& input, const Extra&... extra) const {
    constexpr auto unpack = [](const Tensor& grad, const Tensor& offsets, IntArrayRef sizes, IntArrayRef strides,
                               NeedsReader::Given<Extra>... extra) {
      return formula(grad, Locations{offsets, sizes, strides}, extra...);
    };
    return engine::wrt<"index_sizes", "index_strides", kNames...>(input, unpack, offsets, sizes, strides, extra...);
  }
};

Locations locate(const Selection& selection, IntArrayRef strides) {
  Array offsets;
  for (const auto& [dim, positions] : selection.indices) {
    Array term = positions;
    if (!strides.empty() && strides[dim] != 1) {
      const Array stride = Array::number(strides[dim]);
      term = prim::map(Op::kMul, kInt64, {&positions, &stride});
    }
    offsets = offsets.defined() ? prim::map(Op::kAdd, kInt64, {&offsets, &term}) : term;
  }
  Locations locations{wrap(std::move(offsets)), selection.sizes, {}};
  for (const int64_t axis : selection.axes)
    locations.strides.push_back(axis == Selection::kIndexed ? 0 : strides[axis]);
  return locations;
}

// Returns the locations that the gradient uses. If the op on `operands` is recorded, they are recomputed for a
// contiguous array of `x`'s shape.
Locations for_gradient(const Array& x, const Selection& selection, const Locations& locations,
                       ArrayRef<const Tensor*> operands) {
  if (!records(operands)) return locations;
  const Layout contiguous = Layout::contiguous(x.sizes());
  return x.strides() == contiguous.strides ? locations : locate(selection, contiguous.strides);
}

Tensor take(const Tensor& whole, const Locations& locations);

bool is_packed(const Tensor& tensor) { return tensor.defined() && array_of(tensor).layout().is_contiguous(); }

// `sum`, or zeros if that is undefined, with `values` added at `locations`.
Tensor spread(const Tensor& values, const Locations& locations, IntArrayRef sizes, const Tensor& sum) {
  Array whole = is_packed(sum)  ? array_of(sum)
                : sum.defined() ? packed(array_of(sum))
                                : array_of(zeros(sizes, values.options()));
  locations.scatter(whole, array_of(values), Scatter::kAdd);
  return differentiable("IndexPutBackward0", std::move(whole), locations.wrt<take>(values));
}

Tensor take(const Tensor& whole, const Locations& locations) {
  const Array& array = array_of(whole);
  return differentiable("IndexBackward0", locations.gather(array.layout().is_contiguous() ? array : packed(array)),
                        locations.wrt<spread, "sizes">(whole, whole.sizes(), sum_so_far));
}

// `whole` with zeros at `locations`. `spare` is undefined, or `whole` itself if that may be overwritten.
Tensor erase(const Tensor& whole, const Locations& locations, const Tensor& spare) {
  Array rest = is_packed(spare) ? array_of(spare) : packed(array_of(whole));
  locations.scatter(rest, array_of(zeros({}, whole.options())), Scatter::kAssign);
  return differentiable("IndexPutBackward0", std::move(rest), locations.wrt<erase>(whole, spare_grad));
}

Tensor spread_rows(const Tensor& grad, const Locations& locations, IntArrayRef sizes, int64_t frozen_row,
                   bool by_frequency, const Tensor& sum) {
  Tensor rows = grad;
  if (frozen_row >= 0) rows = rows.masked_fill(locations.offsets == frozen_row * sizes[1], 0);
  if (by_frequency) rows = rows / take(spread(ones_like(grad), locations, sizes, {}), locations);
  return spread(rows, locations, sizes, sum);
}

// Returns the locations for the gradient.
Locations scatter_selection(const Array& target, const Selection& selection, const Tensor& values, Scatter mode,
                            ArrayRef<const Tensor*> operands) {
  const Locations locations = locate(selection, target.strides());
  locations.scatter(target, array_of(values), mode);
  return for_gradient(target, selection, locations, operands);
}

// These give a history to the value that `x` has after a write.

Tensor record_write(const char* name, Array value, const Locations& locations, const Tensor& x, const Tensor& values,
                    Scatter mode) {
  const Partial kept = mode == Scatter::kAdd ? identity_wrt(x) : locations.wrt<erase>(x, spare_grad);
  return differentiable(name, std::move(value), {kept, locations.wrt<take>(values)});
}

Tensor record_fill(const char* name, Array value, const Locations& locations, const Tensor& x) {
  return differentiable(name, std::move(value), locations.wrt<erase>(x, spare_grad));
}

Array copy_to_write(const Tensor& x, const Selection& selection) {
  const Array& old = array_of(x);
  return selection.keeps_order ? copy_as(old, old.dtype(), old.layout().densified()) : packed(old);
}

Tensor& scatter_in_place(std::string_view op, const Tensor& x, const Selection& selection, const Tensor& values,
                         Scatter mode, FunctionRef<Tensor(Array value, const Locations&, const Tensor& old)> record) {
  const Locations locations = locate(selection, array_of(x, op).strides());
  return update_directly(
      op, x, {&values}, OldValue::kKeptInPart,
      [&](const Tensor& old, Array value) {
        return record(std::move(value), for_gradient(array_of(x), selection, locations, {&x, &values}), old);
      },
      [&](const Array& target) { locations.scatter(target, array_of(values), mode); });
}

}  // namespace

const Array& index_array(const Tensor& index, std::string_view op) {
  const Array& array = array_of(index, op);
  if (array.dtype() != kInt64 && array.dtype() != kInt32) {
    fail("{}: indices must be int64 or int32, but are {}. Convert them with to(kInt64)", op, array.dtype());
  }
  return array;
}

void explain_bad_index(const IndexedDim& indexed, FunctionRef<void()> check) {
  try {
    check();
  } catch (const kernels::BadOperand& error) {
    fail("{}: in dimension {} of shape {}, {}", indexed.op, indexed.dim, indexed.sizes, error.what());
  }
}

Array checked_indices(Op check, const Array& indices, const IndexedDim& indexed) {
  const Array bound = Array::number(indexed.sizes.empty() ? 1 : indexed.sizes[indexed.dim]);
  Array checked;
  explain_bad_index(indexed, [&] { checked = prim::map(check, kInt64, {&indices, &bound}); });
  return checked;
}

bool passes_check(const Tensor& condition) {
  const Array& each = array_of(condition);
  const Array holds = each.dim() == 0 ? each : prim::reduce(Reducer::kProd, kBool, each, ~DimSet{0});
  const Array first = Array::number(0);
  try {
    prim::map(Op::kCheckIndex, kInt64, {&first, &holds});
  } catch (const kernels::BadOperand&) {
    return false;
  }
  return true;
}

void check_values_dtype(const Tensor& x, const Tensor& values, std::string_view op) {
  if (array_of(values, op).dtype() != array_of(x, op).dtype()) {
    fail("{}: cannot write {} values into a {} tensor. Convert them with to()", op, values.dtype(), x.dtype());
  }
}

Tensor read(const char* name, const Tensor& x, const Selection& selection) {
  const Locations locations = locate(selection, x.strides());
  Array result = selection.keeps_order ? locations.gather_in_order(array_of(x)) : locations.gather(array_of(x));
  return differentiable(
      name, std::move(result),
      for_gradient(array_of(x), selection, locations, {&x}).wrt<spread, "sizes">(x, x.sizes(), sum_so_far));
}

Tensor read_rows(const char* name, const Tensor& x, const Selection& selection, int64_t frozen_row, bool by_frequency) {
  const Locations locations = locate(selection, x.strides());
  return differentiable(name, locations.gather(array_of(x)),
                        for_gradient(array_of(x), selection, locations, {&x})
                            .wrt<spread_rows, "sizes", "padding_idx", "scale_grad_by_freq">(x, x.sizes(), frozen_row,
                                                                                            by_frequency, sum_so_far));
}

Tensor write(const char* name, const Tensor& x, const Selection& selection, const Tensor& values, Scatter mode) {
  const Array copy = copy_to_write(x, selection);
  return record_write(name, copy, scatter_selection(copy, selection, values, mode, {&x, &values}), x, values, mode);
}

Tensor write(const char* name, const Tensor& x, const Selection& selection, const Scalar& value) {
  const Array copy = copy_to_write(x, selection);
  const Tensor values = full({}, value, x.options());
  return record_fill(name, copy, scatter_selection(copy, selection, values, Scatter::kAssign, {&x}), x);
}

Array combined_copy(const Tensor& x, const Selection& selection, const Tensor& start, const Tensor& values,
                    Scatter mode) {
  Array copy = copy_to_write(x, selection);
  const Locations locations = locate(selection, copy.strides());
  if (start.defined()) locations.scatter(copy, array_of(start), Scatter::kAssign);
  locations.scatter(copy, array_of(values), mode);
  return copy;
}

Tensor write_masked(const char* name, const Tensor& x, const Tensor& mask, const Tensor& value) {
  const Array& old = array_of(x);
  Array result = prim::empty(old.dtype(), old.layout().densified(), old.device());
  prim::map_into(result, Op::kWhere, old.dtype(), {&array_of(mask), &array_of(value), &old});
  return differentiable(name, std::move(result), {where_false_wrt(x, mask), where_true_wrt(value, mask)});
}

Tensor& write_in_place(const char* name, std::string_view op, const Tensor& x, const Selection& selection,
                       const Tensor& values, Scatter mode) {
  return scatter_in_place(op, x, selection, values, mode, [&](Array value, const Locations& at, const Tensor& old) {
    return record_write(name, std::move(value), at, old, values, mode);
  });
}

Tensor& write_in_place(const char* name, std::string_view op, const Tensor& x, const Selection& selection,
                       const Scalar& value) {
  return scatter_in_place(op, x, selection, full({}, value, x.options()), Scatter::kAssign,
                          [&](Array result, const Locations& at, const Tensor& old) {
                            return record_fill(name, std::move(result), at, old);
                          });
}

}  // namespace astern::ops
