// Describes each primitive as an Operation. Cases with no work, or with nothing to combine, are settled here, so that
// neither the passes nor the back ends meet them.
#include "compiler/prim.h"

#include <array>
#include <utility>

#include "compiler/convolution.h"
#include "compiler/perform.h"
#include "core/check.h"
#include "core/gpu.h"

namespace astern::prim {
namespace {

using compiler::Kind;
using compiler::Operation;
using compiler::Recorder;
using compiler::Window;

constexpr size_t kMostOperands = 3;
using Windows = std::array<Window, kMostOperands>;

void check_devices(const Operation& operation, ArrayRef<Window> operands, const Array& result) {
  for (size_t i = 0; i < operands.size(); ++i) {
    const Array& operand = *operands[i].array;
    if (operand.device() == result.device() || operation.kind == Kind::kTransfer) continue;
    if (operand.device().is_cpu() && operand.dim() == 0 && operation.loads(i)) continue;
    fail(
        "expected all tensors to be on the same device, but found {} and {} (a tensor of shape {}); move one with to()",
        result.device(), operand.device(), operand.sizes());
  }
}

void perform(const Operation& operation, ArrayRef<Window> operands, const Window& result) {
  check_devices(operation, operands, *result.array);
  if (Recorder* recorder = Recorder::active()) {
    record(*recorder, operation, operands, result);
  } else {
    run_now(operation, operands, result);
  }
}

Window window(const Array& array, const Layout& layout) { return {&array, {layout.offset, layout.strides}}; }
Window window(const Array& array) { return window(array, array.layout()); }

Window broadcast(const Array& array, IntArrayRef sizes) {
  if (array.sizes() == sizes) return window(array);
  ASTERN_ASSERT(broadcasts_to(array.sizes(), sizes));
  return {&array, {array.layout().offset, broadcast_strides(array.layout(), sizes)}};
}

Windows broadcast(Operands operands, IntArrayRef sizes) {
  ASTERN_ASSERT(operands.size() <= kMostOperands);
  Windows windows;
  for (size_t i = 0; i < operands.size(); ++i) windows[i] = broadcast(*operands[i], sizes);
  return windows;
}

void perform_map(const Array& out, Op op, Dtype dtype, ArrayRef<Window> operands) {
  ASTERN_ASSERT(std::ssize(operands) == info(op).arity && accepts(op, dtype));
  ASTERN_ASSERT(op != Op::kWhere || operands[0].array->dtype() == kBool);
  if (out.numel() == 0) return;
  perform({.kind = Kind::kMap, .dtype = out.dtype(), .compute = dtype, .op = op, .extents = out.sizes()}, operands,
          window(out));
}

Array copied_into(Array out, const Array& source) {
  perform_map(out, Op::kCopy, out.dtype(), broadcast(source, out.sizes()));
  return out;
}

Array clone(const Array& array) { return map(Op::kCopy, array.dtype(), {&array}); }

// A trace is pure, so there every operand is read as it was.
bool overlap(const Array& a, const Array& b) {
  return Footprint(a).overlaps(Footprint(b)) && Recorder::active() == nullptr;
}

bool is_same_place(const Window& operand, const Array& out) {
  if (operand.array->data() != out.data() || operand.array->dtype() != out.dtype()) return false;
  for (int64_t d = 0; d < out.dim(); ++d) {
    if (out.sizes()[d] > 1 && operand.region.strides[d] != out.strides()[d]) return false;
  }
  return true;
}

Layout with_groups(Layout layout, conv::Role role, int64_t groups) {
  const size_t channels = role == conv::kWeight ? 0 : 1;
  layout.sizes[channels] /= groups;
  layout.strides.insert_at(channels, layout.sizes[channels] * layout.strides[channels]);
  layout.sizes.insert_at(channels, groups);
  return layout;
}

Array scanned(Reducer reducer, ArrayRef<Window> operands, int64_t dim, bool reversed) {
  const Array& x = *operands[0].array;
  Array result = empty(x.dtype(), Layout::contiguous(x.sizes()), x.device());
  if (x.numel() <= 1 || x.sizes()[dim] == 1) return copied_into(std::move(result), x);
  perform({.kind = Kind::kScan,
           .dtype = x.dtype(),
           .reducer = reducer,
           .extents = x.sizes(),
           .dim = static_cast<int8_t>(dim),
           .reversed = reversed},
          operands, window(result));
  return result;
}

}  // namespace

Array empty(Dtype dtype, Layout layout, Device device) {
  ASTERN_ASSERT(layout.offset == 0);
  Recorder* recorder = Recorder::active();
  if (recorder == nullptr) return Array::allocate(dtype, std::move(layout), device);
  const int64_t size = layout.span();
  return {make_fake(*recorder, dtype, size, device), dtype, std::move(layout)};
}

Array from_host(const void* elements, Dtype dtype, IntArrayRef sizes, Device device) {
  const Layout layout = Layout::contiguous(sizes);
  if (Recorder* recorder = Recorder::active()) {
    return {make_fake(*recorder, dtype, layout.numel(), device, elements), dtype, layout};
  }
  Array result = Array::allocate(dtype, layout, device);
  gpu::copy(device, result.data(), kCPU, elements, result.numel() * result.element_size());
  return result;
}

void* real_data(const Array& array) {
  if (!array.storage()->is_number()) compiler::refuse_if_recording("reads a tensor's values on the host");
  if (array.is_fake()) compiler::fail_on_escaped_fake();
  return array.data();
}

Array moved(const Array& array, Device device) {
  if (array.device() == device) return array;
  const Array dense = array.layout().is_dense() ? array : clone(array);
  Array result = empty(dense.dtype(), {dense.sizes(), dense.strides()}, device);
  if (result.numel() == 0) return result;
  perform({.kind = Kind::kTransfer, .dtype = dense.dtype(), .extents = {dense.numel()}},
          Window{&dense, {dense.layout().offset, {1}}}, {&result, {0, {1}}});
  return result;
}

Array positions(IntArrayRef sizes, IntArrayRef steps, Device device) {
  ASTERN_ASSERT(sizes.size() == steps.size());
  Array result = empty(kInt64, Layout::contiguous(sizes), device);
  if (result.numel() == 0) return result;
  perform({.kind = Kind::kPositions, .dtype = kInt64, .extents = sizes, .steps = steps}, {}, window(result));
  return result;
}

Device map_device(Operands operands) {
  for (const Array* operand : operands) {
    if (!operand->device().is_cpu()) return operand->device();
  }
  return kCPU;
}

Layout map_layout(Operands operands) {
  Dims sizes = operands.front()->sizes();
  bool all_contiguous = true;
  for (const Array* operand : operands) {
    const bool same_sizes = operand->sizes() == sizes;
    if (!same_sizes) sizes = broadcast_sizes(sizes, operand->sizes(), "map");
    all_contiguous = all_contiguous && same_sizes && operand->layout().is_contiguous();
  }
  if (all_contiguous) return Layout::contiguous(sizes);

  const Windows windows = broadcast(operands, sizes);
  std::array<IntArrayRef, kMostOperands> models;
  for (size_t i = 0; i < operands.size(); ++i) models[i] = windows[i].region.strides;
  return Layout::ordered_like(sizes, {models.data(), operands.size()});
}

Array map(Op op, Dtype dtype, Operands operands) {
  Array result = empty(result_dtype(op, dtype), map_layout(operands), map_device(operands));
  const Windows windows = broadcast(operands, result.sizes());
  perform_map(result, op, dtype, {windows.data(), operands.size()});
  return result;
}

void map_into(const Array& out, Op op, Dtype dtype, Operands operands) {
  ASTERN_ASSERT(!out.storage()->is_number());
  Windows windows = broadcast(operands, out.sizes());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!overlap(*operands[i], out)) continue;
    if (!is_same_place(windows[i], out)) {
      copied_into(out, map(op, dtype, operands));
      return;
    }
    windows[i].region.strides = out.strides();
  }
  perform_map(out, op, dtype, {windows.data(), operands.size()});
}

Array reduce(Reducer reducer, Dtype dtype, const Array& x, DimSet dims) {
  Dims sizes = x.sizes();
  DimSet reduced = 0;
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (contains(dims, d) && std::exchange(sizes[d], 1) != 1) reduced |= DimSet{1} << d;
  }
  Array result = empty(dtype, Layout::contiguous(sizes), x.device());
  if (reduced == 0) return copied_into(std::move(result), x);
  if (x.numel() == 0) {
    ASTERN_ASSERT(reducer == Reducer::kSum || reducer == Reducer::kProd || result.numel() == 0);
    return copied_into(std::move(result), Array::number(reducer == Reducer::kProd ? 1 : 0));
  }
  perform({.kind = Kind::kReduce, .dtype = dtype, .reducer = reducer, .extents = x.sizes(), .reduced = reduced},
          window(x), broadcast(result, x.sizes()));
  return result;
}

Array matmul(const Array& a, const Array& b) {
  ASTERN_ASSERT(a.dim() >= 2 && a.dim() == b.dim() && a.dtype() == b.dtype() && a.dtype() != kBool);
  const size_t m = a.dim() - 2;
  const size_t n = m + 1;
  const size_t k = m + 2;
  ASTERN_ASSERT(a.sizes().slice(0, m) == b.sizes().slice(0, m) && a.sizes()[n] == b.sizes()[m]);
  if (k >= kMostDimensions) fail("matmul: the shape {} has too many dimensions", a.sizes());
  Dims extents = a.sizes();
  extents.insert_at(n, b.sizes()[n]);
  Array result = empty(a.dtype(), Layout::contiguous({extents.data(), k}), a.device());
  if (result.numel() == 0 || extents[k] == 0) return copied_into(std::move(result), Array::number(0));

  std::array operands{window(a), window(b)};
  operands[0].region.strides.insert_at(n, 0);
  operands[1].region.strides.push_back(std::exchange(operands[1].region.strides[m], 0));
  Window product = window(result);
  product.region.strides.push_back(0);
  perform({.kind = Kind::kMatmul, .dtype = a.dtype(), .extents = extents, .reduced = DimSet{1} << k}, operands,
          product);
  return result;
}

Array convolve(conv::Role result, IntArrayRef sizes, const Array& a, const Array& b, const conv::Steps& steps,
               int64_t groups) {
  ASTERN_ASSERT(a.dtype() == b.dtype() && a.dtype() != kBool && steps.stride.size() <= conv::kMostSpatialDims);
  Array out = empty(a.dtype(), Layout::contiguous(sizes), a.device());
  if (out.numel() == 0 || a.numel() == 0 || b.numel() == 0) return copied_into(std::move(out), Array::number(0));

  kernels::Convolution work{a.dtype(), result, {}, steps};
  const auto [first, second] = conv::operands_of(result);
  work.layouts[first] = with_groups(a.layout(), first, groups);
  work.layouts[second] = with_groups(b.layout(), second, groups);
  work.layouts[result] = with_groups(out.layout(), result, groups);
  perform(compiler::as_operation(work),
          {{&a, compiler::region_of(work, first)}, {&b, compiler::region_of(work, second)}},
          {&out, compiler::region_of(work, result)});
  return out;
}

Array argsort(const Array& x, int64_t count, bool descending) {
  ASTERN_ASSERT(x.dim() > 0 && count >= 0 && count <= x.sizes().back());
  if (x.dim() >= kMostDimensions)
    fail("sort: the shape {} has too many dimensions; the limit for it is {}", x.sizes(), kMostDimensions - 1);
  const size_t last = x.dim() - 1;
  Dims extents = x.sizes();
  extents.insert_at(last, count);
  Array result = empty(kInt64, Layout::contiguous({extents.data(), last + 1}), x.device());
  if (result.numel() == 0 || extents.back() == 1) return copied_into(std::move(result), Array::number(0));

  Window elements = window(x);
  elements.region.strides.insert_at(last, 0);
  Window order = window(result);
  order.region.strides.push_back(0);
  perform({.kind = Kind::kSort,
           .dtype = kInt64,
           .compute = x.dtype(),
           .extents = extents,
           .reduced = DimSet{2} << last,
           .reversed = descending},
          elements, order);
  return result;
}

Array scan(Reducer reducer, const Array& x, int64_t dim, bool reversed) {
  ASTERN_ASSERT(x.dtype() >= kInt64);
  return scanned(reducer, window(x), dim, reversed);
}

Array linked_sum(const Array& x, const Array& links, int64_t dim, bool reversed) {
  ASTERN_ASSERT(isFloatingType(x.dtype()) && links.dtype() == x.dtype() && links.sizes() == x.sizes());
  return scanned(Reducer::kSum, {window(x), window(links)}, dim, reversed);
}

// No index into an empty array is valid, so there the check of the indices faults and nothing is left to do.

Array gather(const Array& source, const Layout& origin, const Array& offsets) {
  ASTERN_ASSERT(offsets.dtype() == kInt64);
  Array result = empty(source.dtype(), Layout::contiguous(origin.sizes), source.device());
  if (result.numel() == 0 || source.numel() == 0) return result;
  perform({.kind = Kind::kGather, .dtype = source.dtype(), .extents = origin.sizes},
          {broadcast(offsets, origin.sizes), window(source, origin)}, window(result));
  return result;
}

void scatter_into(const Array& target, const Layout& origin, const Array& offsets, const Array& values, Scatter mode) {
  ASTERN_ASSERT(offsets.dtype() == kInt64 && values.dtype() == target.dtype() && !target.storage()->is_number());
  if (origin.numel() == 0 || target.numel() == 0) return;
  const Array old_offsets = overlap(offsets, target) ? clone(offsets) : offsets;
  const Array old_values = overlap(values, target) ? clone(values) : values;
  const Kind kind = mode == Scatter::kAdd ? Kind::kScatterAdd : Kind::kScatter;
  perform({.kind = kind, .dtype = target.dtype(), .extents = origin.sizes},
          {broadcast(old_offsets, origin.sizes), broadcast(old_values, origin.sizes)}, window(target, origin));
}

}  // namespace astern::prim
