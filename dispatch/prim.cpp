// Describes each primitive as an Operation. Cases with no work, or with nothing to combine, are settled here, so that
// neither the passes nor the back ends meet them.
#include "dispatch/prim.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/check.h"
#include "core/gpu.h"
#include "core/limits.h"
#include "dispatch/perform.h"
#include "dispatch/side_effects.h"
#include "dispatch/tape.h"

namespace astern::prim {
namespace {

namespace kind = compiler::kind;
using compiler::Operation;
using dispatch::ArrayRegion;
using dispatch::ArrayRegions;
using dispatch::Recorder;
using dispatch::Tape;

constexpr size_t kMostOperands = 3;
using OperandRegions = std::array<ArrayRegion, kMostOperands>;

void check_devices(const Operation& operation, ArrayRegions operands, const Array& result) {
  for (size_t i = 0; i < operands.size(); ++i) {
    const Array& operand = *operands[i].array;
    if (operand.device() == result.device() || operation.is<kind::Transfer>()) continue;
    if (operand.device().is_cpu() && operand.dim() == 0 && operation.loads(i)) continue;
    fail(
        "expected all tensors to be on the same device, but found {} and {} (a tensor of shape {}); move one with to()",
        result.device(), operand.device(), operand.sizes());
  }
}

void perform(const Operation& operation, ArrayRegions operands, ArrayRegions results) {
  check_devices(operation, operands, *results[0].array);
  if (Recorder* recorder = Recorder::active()) return record(*recorder, operation, operands, results);
  if (Tape* tape = Tape::active()) return tape->append(operation, operands, results);
  for (const ArrayRegion& operand : operands) before_reading(*operand.array->storage(), dispatch::kOpAtOnce);
  for (const ArrayRegion& result : results) before_writing(*result.array->storage(), dispatch::kOpAtOnce);
  run_now(operation, operands, results);
}

Storage& real_storage(const Array& array) {
  if (!array.storage()->is_number()) dispatch::forbid_repeating("reads a tensor's values on the host");
  if (array.is_fake()) dispatch::fail_on_escaped_fake();
  return *array.storage();
}

ArrayRegion region_of(const Array& array, const Layout& layout) { return {&array, {layout.offset, layout.strides}}; }
ArrayRegion region_of(const Array& array) { return region_of(array, array.layout()); }

ArrayRegion broadcast(const Array& array, IntArrayRef sizes) {
  if (array.sizes() == sizes) return region_of(array);
  ASTERN_ASSERT(broadcasts_to(array.sizes(), sizes));
  return {&array, {array.layout().offset, broadcast_strides(array.layout(), sizes)}};
}

OperandRegions broadcast(Operands operands, IntArrayRef sizes) {
  ASTERN_ASSERT(operands.size() <= kMostOperands);
  OperandRegions regions;
  for (size_t i = 0; i < operands.size(); ++i) regions[i] = broadcast(*operands[i], sizes);
  return regions;
}

void perform_map(const Array& out, Op op, Dtype dtype, ArrayRegions operands) {
  ASTERN_ASSERT(std::ssize(operands) == info(op).arity && accepts(op, dtype));
  ASTERN_ASSERT(op != Op::kWhere || operands[0].array->dtype() == kBool);
  if (out.numel() == 0) return;
  // As in LibTorch, a single factor or divisor is not rounded first.
  const bool scales = (op == Op::kMul || op == Op::kDiv) && operands[1].array->dim() == 0 && out.dtype() == dtype;
  perform({kind::Map{op, scales ? wide(dtype) : dtype}, out.dtype(), out.sizes()}, operands, region_of(out));
}

Array copied_into(Array out, const Array& source) {
  perform_map(out, Op::kCopy, out.dtype(), broadcast(source, out.sizes()));
  return out;
}

Array converted(const Array& array, Dtype dtype) { return map(Op::kCopy, dtype, {&array}); }
Array clone(const Array& array) { return converted(array, array.dtype()); }

// Nothing counts as overlapping in a trace, which is pure, and so reads every operand as it was before the op.
bool overlap(const Array& a, const Array& b) {
  return Footprint(a).overlaps(Footprint(b)) && Recorder::active() == nullptr;
}

bool is_same_place(const ArrayRegion& operand, const Array& out) {
  if (Footprint(*operand.array).begin != Footprint(out).begin || operand.array->dtype() != out.dtype()) return false;
  for (int64_t d = 0; d < out.dim(); ++d) {
    if (out.sizes()[d] > 1 && operand.region.strides[d] != out.strides()[d]) return false;
  }
  return true;
}

Array scanned(Reducer reducer, ArrayRegions operands, int64_t dim, bool reversed) {
  const Array& x = *operands[0].array;
  ASTERN_ASSERT(x.dtype() == kInt64 || x.dtype() == kFloat32 || x.dtype() == kFloat64);
  Array result = empty(x.dtype(), Layout::contiguous(x.sizes()), x.device());
  if (x.numel() <= 1 || x.sizes()[dim] == 1) return copied_into(std::move(result), x);
  perform({kind::Scan{reducer, dim, reversed}, x.dtype(), x.sizes()}, operands, region_of(result));
  return result;
}

Sorted sorted(const Array& x, int64_t count, bool descending, bool with_elements) {
  ASTERN_ASSERT(x.dim() > 0 && count >= 0 && count <= x.sizes().back());
  if (x.dim() >= kMostDimensions) {
    fail("sort: the shape {} has too many dimensions; the limit for it is {}", x.sizes(), kMostDimensions - 1);
  }
  if (is_narrow(x.dtype())) {
    const Sorted exact = sorted(converted(x, kFloat32), count, descending, with_elements);
    return {exact.positions, with_elements ? converted(exact.elements, x.dtype()) : Array()};
  }
  Dims sizes = x.sizes();
  const int64_t length = std::exchange(sizes.back(), count);
  const auto make = [&](Dtype dtype) { return empty(dtype, Layout::contiguous(sizes), x.device()); };
  Sorted result{make(kInt64), with_elements ? make(x.dtype()) : Array()};
  if (result.positions.numel() == 0) return result;
  if (length == 1) {
    if (with_elements) copied_into(result.elements, x);
    copied_into(result.positions, Array::number(0));
    return result;
  }
  const std::array results{region_of(result.positions), with_elements ? region_of(result.elements) : ArrayRegion()};
  perform({kind::Sort{length, x.dtype(), descending}, kInt64, sizes}, region_of(x),
          {results.data(), with_elements ? 2U : 1U});
  return result;
}

// Combines in a float32 twin of the target. If the points are few, only the twin's elements that they reach are used.
void scatter_in_float32(const Array& target, const Layout& origin, const Array& offsets, const Array& values,
                        Scatter mode, bool is_separable) {
  constexpr int64_t kFew = 8;
  const Array twin = empty(kFloat32, {target.sizes(), target.strides()}, target.device());
  const Layout in_twin{origin.sizes, origin.strides, origin.offset - target.layout().offset};
  const bool is_sparse = origin.numel() < target.numel() / kFew;
  if (is_sparse) {
    const Array old = converted(gather(target, origin, offsets), kFloat32);
    scatter_into(twin, in_twin, offsets, old, Scatter::kAssign, is_separable);
  } else {
    copied_into(twin, target);
  }
  scatter_into(twin, in_twin, offsets, converted(values, kFloat32), mode, is_separable);
  if (!is_sparse) return void(copied_into(target, twin));
  const Array totals = converted(gather(twin, in_twin, offsets), target.dtype());
  scatter_into(target, origin, offsets, totals, Scatter::kAssign, is_separable);
}

}  // namespace

Array empty(Dtype dtype, Layout layout, Device device) {
  ASTERN_ASSERT(layout.offset == 0);
  const int64_t size = layout.span();
  if (Recorder* recorder = Recorder::active())
    return {make_fake(*recorder, dtype, size, device), dtype, std::move(layout)};
  Tape* tape = Tape::active();
  // The allocator refuses an array that is too large, and that error must not come late.
  if (tape == nullptr || size == 0 || size > kMostBytes / static_cast<int64_t>(elementSize(dtype))) {
    return Array::allocate(dtype, std::move(layout), device);
  }
  return {tape->make_storage(dtype, size, device), dtype, std::move(layout)};
}

Array from_host(const void* elements, Dtype dtype, IntArrayRef sizes, Device device) {
  const Layout layout = Layout::contiguous(sizes);
  if (Recorder* recorder = Recorder::active()) {
    return {make_fake(*recorder, dtype, layout.numel(), device, elements), dtype, layout};
  }
  Array result = Array::allocate(dtype, layout, device);
  gpu::copy(device, result.data(), kCPU, elements, result.numel() * result.element_size());
  dispatch::SideEffectWatch::note_constant(result.storage());
  return result;
}

const void* read_data(const Array& array, const char* cause) {
  dispatch::before_reading(real_storage(array), {cause, /*is_read=*/true});
  return array.data();
}

void* write_data(const Array& array, const char* cause) {
  dispatch::before_writing(real_storage(array), {cause, /*is_read=*/true});
  return array.data();
}

void* expose_data(const Array& array, const char* cause) {
  void* data = write_data(array, cause);
  Storage& storage = *array.storage();
  if (storage.is_number() || storage.is_exposed()) return data;
  storage.expose();
  storage.count_restructuring();
  return data;
}

Array moved(const Array& array, Device device) {
  if (array.device() == device) return array;
  const Array dense = array.layout().is_dense() ? array : clone(array);
  Array result = empty(dense.dtype(), {dense.sizes(), dense.strides()}, device);
  if (result.numel() == 0) return result;
  perform({kind::Transfer{}, dense.dtype(), {dense.numel()}}, ArrayRegion{&dense, {dense.layout().offset, {1}}},
          ArrayRegion{&result, {0, {1}}});
  return result;
}

Array positions(IntArrayRef sizes, IntArrayRef steps, Device device) {
  ASTERN_ASSERT(sizes.size() == steps.size());
  Array result = empty(kInt64, Layout::contiguous(sizes), device);
  if (result.numel() == 0) return result;
  perform({kind::Positions{steps}, kInt64, sizes}, {}, region_of(result));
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

  const OperandRegions regions = broadcast(operands, sizes);
  std::array<IntArrayRef, kMostOperands> models;
  for (size_t i = 0; i < operands.size(); ++i) models[i] = regions[i].region.strides;
  return Layout::ordered_like(sizes, {models.data(), operands.size()});
}

Array map(Op op, Dtype dtype, Operands operands) {
  Array result = empty(result_dtype(op, dtype), map_layout(operands), map_device(operands));
  const OperandRegions regions = broadcast(operands, result.sizes());
  perform_map(result, op, dtype, {regions.data(), operands.size()});
  return result;
}

void map_into(const Array& out, Op op, Dtype dtype, Operands operands) {
  ASTERN_ASSERT(!out.storage()->is_number());
  OperandRegions regions = broadcast(operands, out.sizes());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!overlap(*operands[i], out)) continue;
    if (!is_same_place(regions[i], out)) {
      copied_into(out, map(op, dtype, operands));
      return;
    }
    regions[i].region.strides = out.strides();
  }
  perform_map(out, op, dtype, {regions.data(), operands.size()});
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
  perform({kind::Reduce{reducer, reduced}, dtype, x.sizes()}, region_of(x), broadcast(result, x.sizes()));
  return result;
}

Array matmul(const Array& a, const Array& b) {
  ASTERN_ASSERT(a.dim() >= 2 && a.dim() == b.dim() && a.dtype() == b.dtype() && a.dtype() != kBool);
  const size_t rank = a.dim() - 2;
  const int64_t depth = a.sizes().back();
  ASTERN_ASSERT(a.sizes().slice(0, rank) == b.sizes().slice(0, rank) && b.sizes()[rank] == depth);
  // A back end may use a loop for each of the result's dimensions, and one more.
  if (a.dim() >= kMostDimensions) fail("matmul: the shape {} has too many dimensions", a.sizes());
  Dims sizes = a.sizes();
  sizes.back() = b.sizes().back();
  Array result = empty(a.dtype(), Layout::contiguous(sizes), a.device());
  if (result.numel() == 0 || depth == 0) return copied_into(std::move(result), Array::number(0));
  perform({kind::Matmul{depth}, a.dtype(), std::move(sizes)}, {region_of(a), region_of(b)}, region_of(result));
  return result;
}

Array matmul_add(const Array& a, const Array& b, const Array& addend) {
  const bool is_at_once = Recorder::active() == nullptr && Tape::active() == nullptr;
  const bool has_dense_rows =
      addend.dim() > 0 && addend.sizes().back() == b.sizes().back() && addend.strides().back() == 1;
  const bool can_join = a.device().is_cpu() && isFloatingType(a.dtype()) && a.numel() > 0 && b.numel() > 0;
  if (!can_join || !((is_at_once && has_dense_rows) || is_narrow(a.dtype()))) {
    Array sum = matmul(a, b);
    map_into(sum, Op::kAdd, sum.dtype(), {&sum, &addend});
    return sum;
  }
  Dims sizes = a.sizes();
  sizes.back() = b.sizes().back();
  Array sum = empty(a.dtype(), Layout::contiguous(sizes), kCPU);
  const Array rows = has_dense_rows ? addend : copied_into(empty(a.dtype(), sum.layout(), kCPU), addend);
  perform({kind::Matmul{a.sizes().back()}, a.dtype(), sizes}, {region_of(a), region_of(b), broadcast(rows, sizes)},
          region_of(sum));
  return sum;
}

Array convolve(conv::Role result, const Layout& wanted, const Array& a, const Array& b, const conv::Geometry& steps,
               int64_t groups) {
  ASTERN_ASSERT(a.dtype() == b.dtype() && a.dtype() != kBool && steps.stride.size() <= conv::kMostSpatialDims);
  Array out = empty(a.dtype(), a.device().is_cpu() ? wanted : Layout::contiguous(wanted.sizes), a.device());
  if (out.numel() == 0 || a.numel() == 0 || b.numel() == 0) return copied_into(std::move(out), Array::number(0));

  const auto list = [](IntArrayRef values) { return values.vec(); };
  kind::Convolution convolution{
      result, {list(a.sizes()), list(b.sizes())}, list(steps.stride), list(steps.padding), list(steps.dilation),
      groups};
  perform({std::move(convolution), a.dtype(), wanted.sizes}, {region_of(a), region_of(b)}, region_of(out));
  return out;
}

std::vector<Array> attend(const attention::Options& options, ArrayRef<Array> operands) {
  using namespace attention;
  const Array &query = operands[kQuery], &key = operands[kKey], &value = operands[kValue];
  ASTERN_ASSERT(query.device().is_cpu() && query.numel() > 0 && key.numel() > 0 && value.numel() > 0);
  const bool is_gradient = operands.size() > kStatistics;
  const auto make = [&](const Array& rows, int64_t width, bool is_wide = false) {
    Dims sizes = rows.sizes();
    sizes.back() = width;
    return empty(is_wide ? wide(query.dtype()) : query.dtype(), Layout::contiguous(sizes), kCPU);
  };
  const int64_t key_width = key.sizes().back(), value_width = value.sizes().back();
  std::vector<Array> results = is_gradient
                                   ? std::vector{make(query, key_width), make(key, key_width), make(value, value_width)}
                                   : std::vector{make(query, value_width), make(query, 2, /*is_wide=*/true)};
  const Operation operation{kind::Attention{is_gradient, key.sizes().end()[-2], key_width, value_width, options},
                            query.dtype(), results[0].sizes()};
  std::vector<ArrayRegion> read, written;
  for (size_t i = 0; i < operands.size(); ++i) read.push_back(broadcast(operands[i], operation.sizes_of(i)));
  std::ranges::transform(results, std::back_inserter(written), [](const Array& result) { return region_of(result); });
  perform(operation, read, written);
  return results;
}

std::vector<Array> matrix_routine(const MatrixRoutine& routine, IntArrayRef batch, Operands operands, size_t count) {
  if (batch.size() + 2 > kMostDimensions) fail("{}: the batch {} has too many dimensions", routine.name(), batch);
  std::vector<Array> on_host, results;
  for (const Array* operand : operands) on_host.push_back(moved(*operand, kCPU));
  for (const auto& [rows, columns, dtype] : ArrayRef<MatrixRoutine::Shape>(routine.results()).slice(0, count).vec()) {
    Dims sizes = batch;
    sizes.append({rows, columns});
    checked_numel(sizes, routine.name());
    results.push_back(empty(dtype, Layout::contiguous(sizes), kCPU));
  }
  if (results[0].numel() == 0 || on_host[0].numel() == 0) {
    for (const Array& result : results) copied_into(result, Array::number(0));
  } else {
    const Operation operation{kind::Routine{routine}, results[0].dtype(), results[0].sizes()};
    std::vector<ArrayRegion> read, written;
    for (size_t i = 0; i < on_host.size(); ++i) read.push_back(broadcast(on_host[i], operation.sizes_of(i)));
    std::ranges::transform(results, std::back_inserter(written), [](const Array& result) { return region_of(result); });
    perform(operation, read, written);
  }
  for (Array& result : results) result = moved(result, operands[0]->device());
  return results;
}

Array argsort(const Array& x, int64_t count, bool descending) { return sorted(x, count, descending, false).positions; }

Sorted sort(const Array& x, int64_t count, bool descending) {
  if (x.device().is_cpu()) return sorted(x, count, descending, true);
  Array positions = argsort(x, count, descending);
  const Array stride = Array::number(x.strides().back());
  Layout origin{positions.sizes(), x.strides(), x.layout().offset};
  origin.strides.back() = 0;
  Array elements = gather(x, origin, map(Op::kMul, kInt64, {&positions, &stride}));
  return {std::move(positions), std::move(elements)};
}

Array scan(Reducer reducer, const Array& x, int64_t dim, bool reversed) {
  if (is_narrow(x.dtype())) return converted(scan(reducer, converted(x, kFloat32), dim, reversed), x.dtype());
  return scanned(reducer, region_of(x), dim, reversed);
}

Array linked_sum(const Array& x, const Array& links, int64_t dim, bool reversed) {
  ASTERN_ASSERT(isFloatingType(x.dtype()) && links.dtype() == x.dtype() && links.sizes() == x.sizes());
  if (is_narrow(x.dtype()))
    return converted(linked_sum(converted(x, kFloat32), converted(links, kFloat32), dim, reversed), x.dtype());
  return scanned(Reducer::kSum, {region_of(x), region_of(links)}, dim, reversed);
}

// No index into an empty array is valid, so for an empty source the check of the indices faults, and nothing is left to
// do here.

Array gather(const Array& source, const Layout& origin, const Array& offsets) {
  ASTERN_ASSERT(offsets.dtype() == kInt64);
  Array result = empty(source.dtype(), Layout::contiguous(origin.sizes), source.device());
  if (result.numel() == 0 || source.numel() == 0) return result;
  perform({kind::Gather{}, source.dtype(), origin.sizes}, {broadcast(offsets, origin.sizes), region_of(source, origin)},
          region_of(result));
  return result;
}

void scatter_into(const Array& target, const Layout& origin, const Array& offsets, const Array& values, Scatter mode,
                  bool is_separable) {
  ASTERN_ASSERT(offsets.dtype() == kInt64 && values.dtype() == target.dtype() && !target.storage()->is_number());
  if (origin.numel() == 0 || target.numel() == 0) return;
  if (is_narrow(target.dtype()) && mode != Scatter::kAssign)
    return scatter_in_float32(target, origin, offsets, values, mode, is_separable);
  const Array old_offsets = overlap(offsets, target) ? clone(offsets) : offsets;
  const Array old_values = overlap(values, target) ? clone(values) : values;
  constexpr std::array kReducers{Reducer::kSum, Reducer::kSum, Reducer::kProd, Reducer::kMax,
                                 Reducer::kMin};  // By mode.
  perform({kind::Scatter{mode != Scatter::kAssign, is_separable, kReducers[static_cast<size_t>(mode)]}, target.dtype(),
           origin.sizes},
          {broadcast(old_offsets, origin.sizes), broadcast(old_values, origin.sizes)}, region_of(target, origin));
}

}  // namespace astern::prim
