// What a back end offers the compiler.
//
// Work is a loop nest (kernels/loop_nest.h) or a library call, such as a matrix product. It gives dtypes, sizes and
// strides, but no addresses. A back end prepares work as a kernel, which is then launched on buffers any number of
// times.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "astern/core/device.h"
#include "core/attention.h"
#include "core/convolution.h"
#include "core/matrix_routine.h"
#include "kernels/loop_nest.h"

namespace astern::kernels {

/// The memory of one operand or result, for one launch. It is aligned only as its elements are.
struct Buffer {
  void* data = nullptr;  // The element at index zero of every loop.
  int64_t size = 0;      // How many elements from there on may be touched. The reference back end checks it.
  /// Only for a GPU: whether the buffer is one element in the host's memory, which a nest loads at every point. That
  /// element is read before the launch returns, and passed by value.
  bool is_on_host = false;
};

/// `c[..., m, n] = sum over k of a[..., m, k] * b[..., k, n]`, in any dtype but bool. `c` is contiguous, and does not
/// overlap `a` or `b`.
///
/// If `k` is not 0 and the dtype is floating, the product may be multiplied by a scale, and then added to an addend.
/// The addend has dense rows, and either is `c` itself or does not overlap it. The buffers are `a`, `b`, the addend if
/// there is one, the scale if there is one, and `c`. A narrow product is summed in float32 and rounded once, and has no
/// scale.
struct Matmul {
  bool has_addend() const { return !addend_strides.empty(); }
  size_t num_buffers() const { return 3 + (has_addend() ? 1 : 0) + (scale_dtype ? 1 : 0); }

  Dtype dtype = kFloat32;
  Dims batch;
  int64_t m = 0, n = 0, k = 0;
  // Strides for the batch dimensions, then the rows and the columns. They may be any values that are not negative.
  Dims a_strides, b_strides;
  Dims addend_strides = {};
  // Set if there is a scale, which needs an addend. The scale is floating, and is converted to `dtype`.
  std::optional<Dtype> scale_dtype = {};

  bool operator==(const Matmul&) const = default;
};

/// The primitive that core/convolution.h describes, in any dtype but bool. No size is 0. The result does not overlap
/// the operands. It is dense, and on a GPU contiguous.
struct Convolution {
  Dtype dtype = kFloat32;
  conv::Role result = conv::kOutput;
  std::array<Layout, 3> layouts;  // Indexed by role. Each has three dimensions before the spatial ones.
  conv::Geometry geometry;

  size_t rank() const { return geometry.stride.size(); }
  int64_t batch() const { return layouts[conv::kInput].sizes[0]; }
  int64_t groups() const { return layouts[conv::kWeight].sizes[0]; }
  /// The numbers of output and of input channels in one group.
  int64_t output_channels() const { return layouts[conv::kWeight].sizes[1]; }
  int64_t input_channels() const { return layouts[conv::kWeight].sizes[2]; }
  /// Those with the padding count too.
  double multiply_adds() const {
    const int64_t terms = layouts[conv::kWeight].numel() / (groups() * output_channels());
    return static_cast<double>(layouts[conv::kOutput].numel()) * static_cast<double>(terms);
  }

  bool operator==(const Convolution&) const = default;
};

/// The primitive that core/attention.h describes, in a floating dtype. No size is 0. The results are contiguous, and
/// the last of them may be left out. The GPU's back end does not support it.
struct Attention {
  Dtype dtype = kFloat32;
  attention::Options options;
  std::vector<Layout> operands;  // Indexed by role.

  bool is_gradient() const { return operands.size() > attention::kStatistics; }
  IntArrayRef leading() const { return IntArrayRef(operands[0].sizes).slice(0, operands[0].dim() - 2); }
  int64_t targets() const { return operands[attention::kQuery].sizes.end()[-2]; }
  int64_t sources() const { return operands[attention::kKey].sizes.end()[-2]; }
  int64_t key_width() const { return operands[attention::kKey].sizes.back(); }
  int64_t value_width() const { return operands[attention::kValue].sizes.back(); }
  /// Those for scores that a causal mask hides count too.
  double multiply_adds() const {
    const int64_t widths = is_gradient() ? 3 * key_width() + 2 * value_width() : key_width() + value_width();
    return static_cast<double>(operands[attention::kMask].numel()) * static_cast<double>(widths);
  }

  bool operator==(const Attention&) const = default;
};

/// For each line of `length` elements, the int64 positions of the first `count` in sorted order. NaN is above every
/// number, and ties keep their order. The result is contiguous. The dtype is not narrow.
struct Sort {
  Dtype dtype = kFloat32;  // The dtype of the elements that are sorted.
  Dims batch;
  int64_t length = 0, count = 0;
  Dims strides;  // For the batch dimensions, then along a line.
  bool descending = false;
  // Whether a second result holds the elements at those positions. The GPU's back end does not support that.
  bool gives_elements = false;

  bool operator==(const Sort&) const = default;
};

/// Running totals along `dim`, in int64, float32 or float64. The result is contiguous. A sum may have a second operand,
/// its links: the total is multiplied by link `i` as it passes between elements `i` and `i + 1`.
struct Scan {
  Dtype dtype = kFloat32;
  Reducer reducer = Reducer::kSum;
  Dims extents;
  int64_t dim = 0;
  bool reversed = false;  // Whether it runs from the last element to the first.
  Dims strides;
  Dims link_strides;  // Empty if there are no links.

  bool operator==(const Scan&) const = default;
};

/// The primitive that core/matrix_routine.h describes. No size is 0. The results are contiguous, and the last of them
/// may be left out. The GPU's back end does not support it.
struct MatrixCall {
  /// A rough count.
  double multiply_adds() const {
    double count =
        static_cast<double>(routine.m * routine.n) * static_cast<double>(std::min(routine.m, routine.n) + routine.r);
    if (routine.kind == MatrixRoutine::Kind::kFourier)
      count = static_cast<double>(routine.r) * std::bit_width(static_cast<uint64_t>(routine.r));
    for (const int64_t size : batch) count *= static_cast<double>(size);
    return count;
  }

  MatrixRoutine routine;
  Dims batch;
  std::array<Dims, 2> strides;  // Of `A` and `B`: for the batch dimensions, then the rows and the columns.

  bool operator==(const MatrixCall&) const = default;
};

/// Work that is no loop nest, and so is never fused. Its buffers are its operands, and then its results.
using LibraryCall = std::variant<Matmul, Convolution, Attention, Sort, Scan, MatrixCall>;

using Work = std::variant<LoopNest, LibraryCall>;

/// Work that is ready to launch. Immutable, and safe to run from several threads at once.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// If an op faults, this throws an `Error` that names the bad value. Outputs then hold rubbish, but no memory outside
  /// the buffers has been touched.
  virtual void run(ArrayRef<Buffer> buffers) const = 0;
};

struct BoundKernel {
  const Kernel* kernel;
  ArrayRef<Buffer> buffers;
};

/// A recorded sequence of launches on fixed buffers, such as a CUDA graph. Replaying it costs little more than one
/// launch. One thread at a time may use it.
class LaunchGraph {
 public:
  virtual ~LaunchGraph() = default;

  /// Has the effect of running each kernel in turn, with one exception: after a fault, the kernels up to the last one
  /// that can fault may still run.
  virtual void replay() const = 0;
};

/// Turns work into kernels for one device. All its functions are thread-safe.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Does all the work that does not need the buffers. Nests that differ only in extents and strides share code.
  virtual std::unique_ptr<const Kernel> prepare(const LoopNest& nest) = 0;
  virtual std::unique_ptr<const Kernel> prepare(const LibraryCall& call) = 0;

  /// Prepares each of `works`. A back end that generates code compiles several at a time.
  virtual std::vector<std::unique_ptr<const Kernel>> prepare_all(ArrayRef<const Work*> works) {
    std::vector<std::unique_ptr<const Kernel>> kernels;
    kernels.reserve(works.size());
    for (const Work* work : works) kernels.push_back(std::visit([&](const auto& one) { return prepare(one); }, *work));
    return kernels;
  }

  /// As `prepare(work)->run(buffers)`, but cheap enough for each eager op.
  virtual void run(const LoopNest& nest, ArrayRef<Buffer> buffers) { prepare(nest)->run(buffers); }
  virtual void run(const LibraryCall& call, ArrayRef<Buffer> buffers) { prepare(call)->run(buffers); }

  /// Runs a nest once for each of `lengths`, with that length as its extent and the next row of `table` as its buffers.
  /// The nest has one loop, and cannot fault. No length is 0, and no row touches memory that another writes.
  virtual void run_each(LoopNest nest, IntArrayRef lengths, ArrayRef<Buffer> table) {
    for (size_t row = 0; row < lengths.size(); ++row) {
      nest.extents[0] = lengths[row];
      run(nest, table.slice(row * nest.num_accesses, nest.num_accesses));
    }
  }

  /// Records the launches without running them. The kernels must be this back end's own, and must outlast the result.
  /// Buffers that are `is_on_host` are read now. Returns null if the back end gains nothing by recording.
  virtual std::unique_ptr<const LaunchGraph> record(ArrayRef<BoundKernel> /*launches*/) { return nullptr; }
};

/// Generated vector code on several threads.
Backend& cpu_backend();

/// Generated CUDA C++, cuBLAS and cuDNN. Work is only queued, as core/gpu.h says. `device` must be resolved.
Backend& gpu_backend(Device device);

inline Backend& native_backend(Device device) { return device.is_cpu() ? cpu_backend() : gpu_backend(device); }

/// An interpreter that uses <cmath> and checks every access. It is the oracle for the others.
Backend& reference_backend();

}  // namespace astern::kernels
