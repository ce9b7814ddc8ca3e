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
    prim::scatter_into(target, origin(target), array_of(offsets), values, mode);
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

// Zeros, with `values` added at `locations`.
Tensor spread(const Tensor& values, const Locations& locations, IntArrayRef sizes) {
  Array whole = array_of(zeros(sizes, values.options()));
  locations.scatter(whole, array_of(values), Scatter::kAdd);
  return differentiable("IndexPutBackward0", std::move(whole), locations.wrt<take>(values));
}

Tensor take(const Tensor& whole, const Locations& locations) {
  const Array& array = array_of(whole);
  return differentiable("IndexBackward0", locations.gather(array.layout().is_contiguous() ? array : packed(array)),
                        locations.wrt<spread, "sizes">(whole, whole.sizes()));
}

// A copy with zeros at `locations`.
Tensor erase(const Tensor& whole, const Locations& locations) {
  Array rest = packed(array_of(whole));
  locations.scatter(rest, array_of(zeros({}, whole.options())), Scatter::kAssign);
  return differentiable("IndexPutBackward0", std::move(rest), locations.wrt<erase>(whole));
}

Tensor spread_rows(const Tensor& grad, const Locations& locations, IntArrayRef sizes, int64_t frozen_row,
                   bool by_frequency) {
  Tensor rows = grad;
  if (frozen_row >= 0) rows = rows.masked_fill(locations.offsets == frozen_row * sizes[1], 0);
  if (by_frequency) rows = rows / take(spread(ones_like(grad), locations, sizes), locations);
  return spread(rows, locations, sizes);
}

// A copy of `x` after the write, and the locations for its gradient.
std::pair<Array, Locations> written_copy(const Tensor& x, const Selection& selection, const Tensor& values,
                                         Scatter mode) {
  const Array& old = array_of(x);
  Array copy = selection.keeps_order ? copy_as(old, old.dtype(), old.layout().densified()) : packed(old);
  const Locations locations = locate(selection, copy.strides());
  locations.scatter(copy, array_of(values), mode);
  return {copy, for_gradient(copy, selection, locations, {&x, &values})};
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

void require_all(const Tensor& condition, std::string_view complaint) {
  const Tensor failed = ~condition.all();
  const Array bound = Array::number(1);
  try {
    prim::map(Op::kCheckIndex, kInt64, {&array_of(failed), &bound});
  } catch (const kernels::BadOperand&) {
    fail("{}", complaint);
  }
}

void check_values_dtype(const Tensor& x, const Tensor& values, std::string_view op) {
  if (array_of(values, op).dtype() != array_of(x, op).dtype()) {
    fail("{}: cannot write {} values into a {} tensor. Convert them with to()", op, values.dtype(), x.dtype());
  }
}

Tensor read(const char* name, const Tensor& x, const Selection& selection) {
  const Locations locations = locate(selection, x.strides());
  Array result = selection.keeps_order ? locations.gather_in_order(array_of(x)) : locations.gather(array_of(x));
  return differentiable(name, std::move(result),
                        for_gradient(array_of(x), selection, locations, {&x}).wrt<spread, "sizes">(x, x.sizes()));
}

Tensor read_rows(const char* name, const Tensor& x, const Selection& selection, int64_t frozen_row, bool by_frequency) {
  const Locations locations = locate(selection, x.strides());
  return differentiable(
      name, locations.gather(array_of(x)),
      for_gradient(array_of(x), selection, locations, {&x})
          .wrt<spread_rows, "sizes", "padding_idx", "scale_grad_by_freq">(x, x.sizes(), frozen_row, by_frequency));
}

Tensor write(const char* name, const Tensor& x, const Selection& selection, const Tensor& values, Scatter mode) {
  const auto [result, locations] = written_copy(x, selection, values, mode);
  const Partial kept = mode == Scatter::kAdd ? identity_wrt(x) : locations.wrt<erase>(x);
  return differentiable(name, result, {kept, locations.wrt<take>(values)});
}

Tensor write(const char* name, const Tensor& x, const Selection& selection, const Scalar& value) {
  const auto [result, locations] = written_copy(x, selection, full({}, value, x.options()), Scatter::kAssign);
  return differentiable(name, result, locations.wrt<erase>(x));
}

Tensor write_masked(const char* name, const Tensor& x, const Tensor& mask, const Tensor& value) {
  const Array& old = array_of(x);
  Array result = prim::empty(old.dtype(), old.layout().densified(), old.device());
  prim::map_into(result, Op::kWhere, old.dtype(), {&array_of(mask), &array_of(value), &old});
  return differentiable(name, std::move(result), {where_false_wrt(x, mask), where_true_wrt(value, mask)});
}

Tensor& write_in_place(const char* name, std::string_view op, const Tensor& x, const Selection& selection,
                       const Tensor& values, Scatter mode) {
  return update(
      op, x, {&values}, [&](const Tensor& old) { return write(name, old, selection, values, mode); },
      [&](const Array& target) { locate(selection, target.strides()).scatter(target, array_of(values), mode); });
}

Tensor& write_in_place(const char* name, std::string_view op, const Tensor& x, const Selection& selection,
                       const Scalar& value) {
  return update(
      op, x, {}, [&](const Tensor& old) { return write(name, old, selection, value); },
      [&](const Array& target) {
        locate(selection, target.strides()).scatter(target, array_of(full({}, value, x.options())), Scatter::kAssign);
      });
}

}  // namespace astern::ops
