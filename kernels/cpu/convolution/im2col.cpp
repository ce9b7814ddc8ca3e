#include "kernels/cpu/convolution/im2col.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <vector>

#include "core/allocator.h"
#include "core/visit_dtype.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/partial_sums.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cpu {
namespace {

using namespace conv;

/// The matrix is made a few columns at a time, so that it stays in the cache.
constexpr int64_t kMostWindowElements = 1 << 15;
constexpr int64_t kLeastColumns = 128;
constexpr int64_t kMostTasks = 64;
constexpr double kWorkOfTwoPieces = 1 << 19;  // In multiply-adds.

/// Some of a convolution's images, and some of its groups or channels. Each layout is a part of a contiguous one.
struct ConvolutionPiece : Convolution {
  ConvolutionData data;  // The addresses from which the layouts' offsets count.

  char* first(Role role) const { return data[role] + layouts[role].offset * elementSize(dtype); }
};

/// Neighbouring columns of one row, whose elements lie evenly along the input's last dimension.
struct WindowRun {
  int64_t in_windows;  // The offset in the matrix, from the first row of the run's channel.
  int64_t in_input;    // The offset in the input, from the first element of the run's channel.
  int64_t length;
};

int64_t spatial_points(const Layout& layout) {
  return checked_numel(IntArrayRef(layout.sizes).slice(3), "convolution");
}

/// Takes the `length` columns that start at output point `point`, which are all in one line of the output. Returns the
/// run of them for which `tap` reads the input itself, and not its padding.
WindowRun run_of(const Convolution& work, int64_t tap, int64_t point, int64_t length) {
  const Layout& input = work.layouts[kInput];
  WindowRun run{0, 0, length};
  for (size_t d = work.rank(); d-- > 0;) {
    const int64_t taps = work.layouts[kWeight].sizes[3 + d], points = work.layouts[kOutput].sizes[3 + d];
    const int64_t size = input.sizes[3 + d], stride = work.geometry.stride[d];
    int64_t position = point % points * stride - work.geometry.padding[d] + tap % taps * work.geometry.dilation[d];
    if (d == work.rank() - 1) {
      const auto columns_before = [&](int64_t edge) {
        return std::clamp<int64_t>((edge - position + stride - 1) / stride, 0, length);
      };
      run.in_windows = columns_before(0);
      run.length = columns_before(size) - run.in_windows;
      position += run.in_windows * stride;
    }
    if (position < 0 || position >= size) return {};
    run.in_input += position * input.strides[3 + d];
    tap /= taps;
    point /= points;
  }
  return run;
}

/// The runs that cover all but the padding in `columns` columns, starting at column `first`.
std::vector<WindowRun> runs_of(const Convolution& work, int64_t first, int64_t columns) {
  const int64_t taps = spatial_points(work.layouts[kWeight]), line = work.layouts[kOutput].sizes.back();
  std::vector<WindowRun> runs;
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t column = 0, length = 0; column < columns; column += length) {
      length = std::min(columns - column, line - (first + column) % line);
      WindowRun run = run_of(work, tap, first + column, length);
      run.in_windows += tap * columns + column;
      if (run.length > 0) runs.push_back(run);
    }
  }
  return runs;
}

/// `T` is unsigned for the integers, whose sums wrap.
template <class T>
class Products {
 public:
  Products(const ConvolutionPiece& piece, const Gemm& gemm)
      : piece_(piece),
        gemm_(gemm),
        taps_(spatial_points(piece.layouts[kWeight])),
        rows_(piece.input_channels() * taps_) {}

  void run() {
    const int64_t points = spatial_points(piece_.layouts[kOutput]);
    const int64_t blocks = divide_up(points, std::max(kLeastColumns, kMostWindowElements / rows_));
    const int64_t most_columns = divide_up(points, blocks);
    windows_ = memory::Block(rows_ * most_columns * kBytes);

    for (first_ = 0; first_ < points; first_ += columns_) {
      columns_ = std::min(most_columns, points - first_);
      runs_ = runs_of(piece_, first_, columns_);
      std::memset(windows_.data(), 0, rows_ * columns_ * kBytes);  // The padding, which no run overwrites.
      for (int64_t group = 0; group < piece_.groups(); ++group) {
        for (int64_t image = 0; image < piece_.batch(); ++image) run_block(image, group);
      }
    }
  }

 private:
  static constexpr int64_t kBytes = sizeof(T);

  static T* elements(void* data) { return static_cast<T*>(data); }
  static Matrix matrix(void* data, int64_t rows, int64_t columns, int64_t row_stride) {
    return {static_cast<char*>(data), rows, columns, row_stride, 1};
  }

  T* at(Role role, int64_t outer, int64_t inner) const {
    const Dims& strides = piece_.layouts[role].strides;
    return elements(piece_.first(role)) + outer * strides[0] + inner * strides[1];
  }

  /// Calls `visit(in the windows, in the input, length)` for each run of each channel.
  template <class Visit>
  void for_each_run(T* input, const Visit& visit) const {
    for (int64_t channel = 0; channel < piece_.input_channels(); ++channel) {
      T* const rows = elements(windows_.data()) + channel * taps_ * columns_;
      T* const plane = input + channel * piece_.layouts[kInput].strides[2];
      for (const auto [in_windows, in_input, length] : runs_) visit(rows + in_windows, plane + in_input, length);
    }
  }

  void run_block(int64_t image, int64_t group) const {
    const int64_t outputs = piece_.output_channels(), stride = piece_.geometry.stride.back();
    T* const input = at(kInput, image, group);
    const Matrix weight = matrix(at(kWeight, group, 0), outputs, rows_, piece_.layouts[kWeight].strides[1]);
    const Matrix output =
        matrix(at(kOutput, image, group) + first_, outputs, columns_, piece_.layouts[kOutput].strides[2]);
    const Matrix windows = matrix(windows_.data(), rows_, columns_, columns_);
    if (piece_.result == kInput) {
      if (first_ == 0) std::fill_n(input, piece_.input_channels() * piece_.layouts[kInput].strides[2], T());
      gemm_(weight.transposed(), output, windows);
      return for_each_run(input, [&](const T* copies, T* elements, int64_t length) {
        for (int64_t i = 0; i < length; ++i) elements[i * stride] += copies[i];
      });
    }

    for_each_run(input, [&](T* copies, const T* elements, int64_t length) {
      if (stride == 1) return void(std::copy_n(elements, length, copies));
      for (int64_t i = 0; i < length; ++i) copies[i] = elements[i * stride];
    });
    if (piece_.result == kOutput) return gemm_(weight, windows, output);
    gemm_(output, windows.transposed(), weight, {first_ == 0 && image == 0 ? Matrix{} : weight});
  }

  const ConvolutionPiece& piece_;
  const Gemm& gemm_;
  const int64_t taps_, rows_;
  memory::Block windows_;

  // The present block of columns.
  int64_t first_ = 0, columns_ = 0;
  std::vector<WindowRun> runs_;
};

/// Cuts a convolution into pieces along one of its dimensions: images, groups or channels.
struct Cut {
  static constexpr int kAbsent = -1;

  std::array<int, 3> dims;  // For each role, the dimension that is cut, or `kAbsent` if that array is not cut.
  int64_t extent;
  int64_t length = extent;  // The length of each piece but the last.

  int64_t count() const { return divide_up(extent, length); }
  bool can_halve() const { return length > 1; }
  void halve() { length = divide_up(length, 2); }

  void narrow(Convolution& work, int64_t index) const {
    for (const Role role : kRoles) {
      if (dims[role] == kAbsent) continue;
      Layout& layout = work.layouts[role];
      layout.offset += index * length * layout.strides[dims[role]];
      layout.sizes[dims[role]] = std::min(length, extent - index * length);
    }
  }

  /// The size of the array that is not cut. Every piece of `work` needs all of it, and so has to rearrange it again.
  int64_t shared_elements(const Convolution& work) const {
    const auto* absent = std::ranges::find(dims, kAbsent);
    return absent == dims.end() ? 0 : work.layouts[absent - dims.begin()].numel();
  }
};

/// Cuts along the groups if there are several, and otherwise along the result's channels.
Cut channel_cut(const Convolution& work) {
  if (work.groups() > 1) return {{1, 0, 1}, work.groups()};
  if (work.result == kInput) return {{2, 2, Cut::kAbsent}, work.input_channels()};
  return {{Cut::kAbsent, 1, 2}, work.output_channels()};
}

/// Halves the pieces for as long as there is work enough. Twice as many pieces need eight times as much work.
void choose_lengths(const Convolution& work, Cut& images, Cut& channels) {
  for (int64_t tasks = 1; tasks < kMostTasks && (images.can_halve() || channels.can_halve()); tasks *= 2) {
    const auto count = static_cast<double>(tasks);
    if (work.multiply_adds() < kWorkOfTwoPieces * count * count * count) return;
    Convolution piece = work;
    images.narrow(piece, 0);
    channels.narrow(piece, 0);
    const bool images_are_cheaper = images.shared_elements(piece) <= channels.shared_elements(piece);
    (images.can_halve() && (images_are_cheaper || !channels.can_halve()) ? images : channels).halve();
  }
}

}  // namespace

void convolve_by_im2col(const Convolution& work, const ConvolutionData& data, Target target) {
  Cut images{{0, Cut::kAbsent, 0}, work.batch()};
  Cut channels = channel_cut(work);
  choose_lengths(work, images, channels);
  const PartialSums sums(work.dtype, work.layouts[kWeight].numel(), work.result == kWeight ? images.count() : 1,
                         data[kWeight]);
  const Gemm& gemm = Gemm::get(work.dtype, target);
  parallel_for(images.count() * channels.count(), threads_for_products(work.multiply_adds()), [&](int64_t task) {
    ConvolutionPiece piece{work, data};
    images.narrow(piece, task / channels.count());
    channels.narrow(piece, task % channels.count());
    if (work.result == kWeight) piece.data[kWeight] = sums.part(task / channels.count());
    visit_wide_dtype(work.dtype, [&]<class T>(T) {
      if constexpr (std::is_floating_point_v<T>) {
        Products<T>(piece, gemm).run();
      } else if constexpr (!std::is_same_v<T, bool>) {
        Products<std::make_unsigned_t<T>>(piece, gemm).run();
      }
    });
  });
  sums.finish();
}

}  // namespace astern::kernels::cpu
