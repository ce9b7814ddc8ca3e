// The primitives, as calls on Arrays. Each is recorded if this thread has a `Recorder`, or else deferred if it has a
// `Tape`, or else run at once; the result always has the same layout. Callers have already checked shapes and dtypes,
// so a misfit is an `InternalError`.
//
// Devices are checked here. The operands share one device, which is also the result's, except that an op on a GPU may
// be given a 0-dim CPU array where that would broadcast. A `Device` argument must already be resolved.
#pragma once

#include "core/array.h"
#include "core/attention.h"
#include "core/convolution.h"
#include "core/matrix_routine.h"
#include "core/primitive.h"

namespace astern::prim {

using Operands = ArrayRef<const Array*>;

/// An uninitialised array. The layout's offset must be 0.
Array empty(Dtype dtype, Layout layout, Device device);

/// A contiguous copy of elements in host memory. A trace keeps them as a constant.
Array from_host(const void* elements, Dtype dtype, IntArrayRef sizes, Device device);

// The address of the first element, on the array's device, once the deferred work that concerns it has been done.
// `cause` is a literal that tells the log what needed it, such as "item()". These throw `Untraceable` while a trace is
// being recorded, unless the array is a number, and `Error` for a fake that has outlived its trace.

/// The address may be used only until the next op, and only to read.
const void* read_data(const Array& array, const char* cause);
/// The address may be used only until the next op.
void* write_data(const Array& array, const char* cause);
/// The address may be kept, and used at any time. That makes deferred ops on this storage slower for good.
void* expose_data(const Array& array, const char* cause);

/// `array` if it is on that device, and otherwise a dense copy in the same memory order.
Array moved(const Array& array, Device device);

/// The contiguous int64 array whose element `i` is `sum(i[d] * steps[d])`. No step is negative.
Array positions(IntArrayRef sizes, IntArrayRef steps, Device device);

/// The device of `map`'s result.
Device map_device(Operands operands);

/// The layout of `map`'s result: dense, in the operands' memory order, with earlier ones deciding first.
Layout map_layout(Operands operands);

/// Broadcasts the operands, converts each to `dtype` (but not `kWhere`'s condition), and applies `op`. So `kCopy` is a
/// clone or a cast.
Array map(Op op, Dtype dtype, Operands operands);

/// As `map`, but the result is converted to `out`'s dtype and written there. The operands broadcast to `out`, and may
/// overlap it in any way: they are read as they were before. `out` does not overlap itself.
void map_into(const Array& out, Op op, Dtype dtype, Operands operands);

/// Converts to `dtype` and reduces. The result is contiguous, and keeps `dims` with size 1. `kMax` and `kMin` need at
/// least one element for each of the result's.
Array reduce(Reducer reducer, Dtype dtype, const Array& x, DimSet dims);

/// `[..., m, k]` by `[..., k, n]`, with equal batch sizes and dtypes. The result is contiguous.
Array matmul(const Array& a, const Array& b);

/// `addend + matmul(a, b)`, where `addend` has their dtype and broadcasts to the product. At once, on the CPU, it takes
/// one pass. Otherwise it is two primitives, which the compiler joins. A narrow one on the CPU is always one primitive,
/// and so rounds once.
Array matmul_add(const Array& a, const Array& b, const Array& addend);

/// The array that has the role `result` in a convolution with `a` and `b`, which have the other two roles in order; see
/// core/convolution.h. The groups are part of the channels: of dimension 0 of the weight, and of dimension 1 of the
/// others. On the CPU the array has the `wanted` layout, which is dense. On a GPU it is contiguous.
Array convolve(conv::Role result, const Layout& wanted, const Array& a, const Array& b, const conv::Geometry& steps,
               int64_t groups);

/// The contiguous results of attention, or of its gradient if all of that's operands are given; see core/attention.h.
/// The query, the key and the value are on the CPU, and none is empty.
std::vector<Array> attend(const attention::Options& options, ArrayRef<Array> operands);

/// The first `count` results of the routine, which are contiguous; see core/matrix_routine.h. The operands broadcast to
/// `batch`. If there is nothing to work on, the results are zeros. Operands on a GPU go to the host and back.
std::vector<Array> matrix_routine(const MatrixRoutine& routine, IntArrayRef batch, Operands operands, size_t count);

/// The int64 positions of the first `count` elements along the last dimension, once sorted. NaN is above every number,
/// and ties keep their order. The result is contiguous.
Array argsort(const Array& x, int64_t count, bool descending);

/// The positions that `argsort` gives, and the elements at those positions.
struct Sorted {
  Array positions, elements;
};
Sorted sort(const Array& x, int64_t count, bool descending);

/// What `reduce` gives for each element and those before it along `dim`, or after it if `reversed`. The dtype is int64
/// or floating-point, and the result is contiguous.
Array scan(Reducer reducer, const Array& x, int64_t dim, bool reversed);

/// The running sum that is multiplied by `links[i]` as it passes between elements `i` and `i + 1`. `x` and `links` have
/// one shape and one floating-point dtype, and the last link is not used.
Array linked_sum(const Array& x, const Array& links, int64_t dim, bool reversed);

/// Element `i` of the contiguous result lies `offsets[i]` elements past element `i` of `origin`, in its storage. To
/// index along a dimension, give `origin` stride 0 there, and as offsets the checked indices times the real stride.
/// `offsets` is int64 and broadcasts to `origin`. `source` is the array that `origin` was made from, and holds every
/// element that can be reached; a trace needs it because `origin`'s layout does not show what is read.
Array gather(const Array& source, const Layout& origin, const Array& offsets);

/// The reverse of `gather`: writes `values[i]` to, or combines it with, the element that `gather` would read, in
/// row-major order of `i`. `values` has `target`'s dtype and broadcasts to `origin`. `values` and `offsets` may overlap
/// `target`. A scatter is separable if the offsets move only along dimensions of `target` that `origin` does not, so
/// that points meet only where both are equal. Threads can then share it.
enum class Scatter : uint8_t { kAssign, kAdd, kMultiply, kMaximum, kMinimum };
void scatter_into(const Array& target, const Layout& origin, const Array& offsets, const Array& values, Scatter mode,
                  bool is_separable = false);

}  // namespace astern::prim
