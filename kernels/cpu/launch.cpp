#include "kernels/cpu/launch.h"

#include <algorithm>
#include <array>

#include "core/allocator.h"
#include "kernels/cpu/arguments.h"
#include "kernels/cpu/parallel.h"
#include "kernels/divide_up.h"
#include "kernels/fault.h"

namespace astern::kernels::cpu {
namespace {

/// The least work that pays for another thread: about 2 microseconds, in the unit of `cost_of`.
constexpr double kCostPerThread = 60'000;
constexpr double kCostOfSlice = 20 * kCostPerThread;
/// The vector loop is cut at multiples of this: the lanes of the widest register.
constexpr int64_t kWidestVector = 16;

constexpr int64_t kMostPieces = 64;
constexpr int64_t kLeastPointsPerPiece = 1 << 15;
/// Column sums go down this many rows at a time, so that the prefetcher can follow each row across.
constexpr int64_t kStripHeight = 16;
constexpr int64_t kLeastStripSize = 1024;  // Narrow strips are taller, to be worth a call.
constexpr int64_t kLeastPieceHeight = 128;
/// Transposing work goes down this many columns at a time, so that the lines that one row loads last for the next.
constexpr int64_t kStripWidth = 64;

struct IndexRange {
  int64_t begin, end;
};

/// Part `index` of `count` nearly equal parts, which start at multiples of `unit`.
IndexRange part_of(int64_t extent, int64_t unit, int64_t index, int64_t count) {
  const int64_t units = divide_up(extent, unit);
  const auto start = [&](int64_t i) {
    return std::min(extent, unit * (units / count * i + std::min(i, units % count)));
  };
  return {start(index), start(index + 1)};
}

class NestLauncher {
 public:
  NestLauncher(const NestCode& code, const Arrangement& arrangement, ArrayRef<Buffer> buffers)
      : code_(code), structure_(arrangement.structure), arrangement_(arrangement), buffers_(buffers) {
    for (int loop = 0; loop < structure_.num_loops; ++loop)
      (loop < structure_.num_kept ? rows_ : points_) *= extent(loop);
  }

  void run() const {
    const int64_t threads = threads_worth_using();
    const int64_t pieces = num_pieces();
    if (pieces > 0) return run_in_pieces(pieces, threads);
    if (const int loop = loop_of_dense_source(); loop >= 0) return run_as_tiles(loop, threads);
    if (transposes()) return run_in_strips(threads);
    static constexpr std::array<int64_t, kMostDimensions> kOrigin{};
    if (threads > 1 && scatters()) return run_scatter(threads);
    if (threads == 1) return call(kOrigin.data(), arrangement_.extents.data(), {});
    for_each_slice(1, threads, [&](Box& box, int64_t) { call(box, {}); });
  }

 private:
  struct Box {
    Dims begin, end;

    void narrow(int loop, IndexRange range) {
      begin[loop] = range.begin;
      end[loop] = range.end;
    }
  };

  int64_t extent(int loop) const { return arrangement_.extents[loop]; }
  int64_t unit_of(int loop) const { return loop == structure_.vector_loop ? kWidestVector : 1; }
  int64_t units_of(int loop) const { return divide_up(extent(loop), unit_of(loop)); }
  int64_t stride_of(int access, int loop) const {
    return arrangement_.strides[loop * structure_.patterns.size() + access];
  }
  /// How many loops, from the outermost, may be cut into slices.
  int num_sliceable() const { return structure_.unrolled != 0 ? structure_.vector_loop + 1 : structure_.num_kept; }
  bool scatters() const { return code_.scatter_access >= 0; }
  bool sums_columns() const { return structure_.vector_loop < structure_.num_kept; }

  /// Whether the nest is like a transposition: its vector loop is long, and some access has a large stride along that
  /// loop and a stride of 1 along the loop outside it.
  bool transposes() const {
    const int inner = structure_.num_loops - 1;
    if (inner == 0 || inner >= structure_.num_kept || extent(inner) < 4 * kStripWidth || scatters()) return false;
    // Each strip of a gather could touch all of its source.
    if (std::ranges::count(code_.body, Instruction::Kind::kGather, &Instruction::kind) > 0) return false;
    const size_t count = structure_.patterns.size();
    const int64_t* outer_strides = &arrangement_.strides[(inner - 1) * count];
    for (size_t access = 0; access < count; ++access) {
      if (outer_strides[access] == 1 && outer_strides[count + access] > kWidestVector) return true;
    }
    return false;
  }

  /// For a copy that is worth doing in square tiles, the loop along which it reads neighbours. Otherwise negative.
  int loop_of_dense_source() const {
    constexpr int64_t kLeastSide = 8;
    if (code_.copier == nullptr || extent(structure_.vector_loop) < kLeastSide) return -1;
    int loop = structure_.vector_loop - 1;
    while (loop >= 0 && (stride_of(code_.body[0].access, loop) != 1 || extent(loop) < kLeastSide)) --loop;
    return loop;
  }

  /// Whether a reduced loop lies outside the kept ones in memory, as a batch does around its channels. A piece of that
  /// loop is then contiguous in memory, and a row is not.
  bool rows_interleave() const {
    const auto longest_stride = [&](int loop) {
      const size_t count = structure_.patterns.size();
      return std::ranges::max(IntArrayRef(&arrangement_.strides[loop * count], count));
    };
    return structure_.num_kept > 0 && longest_stride(structure_.num_kept) > longest_stride(0);
  }

  /// Of loops `first` to `last - 1`, the outermost that can be cut in `parts` evenly enough, or else the longest.
  int loop_to_cut(int first, int last, int64_t parts) const {
    int best = first;
    for (int loop = first; loop < last && units_of(best) < 4 * parts; ++loop) {
      if (units_of(loop) > units_of(best)) best = loop;
    }
    return best;
  }

  double cost() const {
    auto total = static_cast<double>(code_.cost_per_point * kWidestVector);
    for (int loop = 0; loop < structure_.num_loops; ++loop) total *= static_cast<double>(units_of(loop));
    return total;
  }

  int64_t threads_worth_using() const {
    if ((scatters() && !arrangement_.is_separable) || cost() < 2 * kCostPerThread) return 1;
    return static_cast<int64_t>(std::min<double>(cost() / kCostPerThread, usable_threads()));
  }

  /// Into how many pieces each reduction is cut, or 0 if it needs no `Partials`.
  int64_t num_pieces() const {
    if (code_.num_partial_reductions == 0 || rows_ * points_ < 2 * kLeastPointsPerPiece) return 0;
    const int64_t most = std::min(kMostPieces, rows_ * points_ / kLeastPointsPerPiece);
    if (!sums_columns() && rows_interleave())
      return std::min({most, extent(structure_.num_kept), points_ / kLeastPieceHeight});
    if (!sums_columns()) return rows_ < kMostPieces ? std::min(most, kMostPieces / rows_) : 0;
    // Each piece has accumulators for all the columns, so it must be tall to be worth them.
    return 2 * points_ > kLeastPieceHeight ? std::clamp<int64_t>(points_ / kLeastPieceHeight, 1, most) : 0;
  }

  void call(const int64_t* begin, const int64_t* end, const Partials& partials,
            IndexRange offsets = {INT64_MIN, INT64_MAX}) const {
    Arguments arguments{buffers_.data(),
                        arrangement_.strides.data(),
                        arrangement_.extents.data(),
                        begin,
                        end,
                        partials,
                        {},
                        offsets.begin,
                        offsets.end - 1};
    const Fault& fault = arguments.fault;
    if (!(*code_.function)(&arguments)) throw_fault(static_cast<Op>(fault.op), fault.first, fault.second);
  }
  void call(const Box& box, const Partials& partials) const { call(box.begin.data(), box.end.data(), partials); }

  /// Cuts the rows into as many slices as the threads need, and visits each of them for each of `pieces`.
  void for_each_slice(int64_t pieces, int64_t threads, FunctionRef<void(Box&, int64_t piece)> visit) const {
    // A long kernel has several slices for each thread, so that the threads can end together.
    const auto each =
        static_cast<int64_t>(std::clamp<double>(cost() / kCostOfSlice / static_cast<double>(threads), 1, 8));
    const bool can_cut_finely = pieces == 1 && structure_.num_kept > 0 && units_of(0) >= 4 * threads * each &&
                                (structure_.vector_loop > 0 || structure_.num_loops == 1);
    const int64_t wanted = pieces >= 4 * threads || pieces % threads == 0 ? 1 : threads * (can_cut_finely ? each : 1);
    const int loop = loop_to_cut(0, num_sliceable(), wanted);
    const int64_t slices = structure_.num_kept == 0 ? 1 : std::min(wanted, units_of(loop));
    parallel_for(slices * pieces, threads, [&](int64_t task) {
      Box box{Dims(arrangement_.extents.size()), arrangement_.extents};
      box.narrow(loop, part_of(extent(loop), unit_of(loop), task % slices, slices));
      visit(box, task / slices);
    });
  }

  /// Tasks write to places of their own, so each place gets its terms in the usual order. They differ along a loop in
  /// which the scatter moves, and if that is not enough, in the offsets of the rows that they take.
  void run_scatter(int64_t threads) const {
    constexpr int64_t kLeastRun = 32;  // Shorter runs of neighbouring elements would share cache lines.
    int cut = 0;
    int64_t slices = 1, last_element = 0;
    const auto unit_in = [&](int loop) {
      return std::max(unit_of(loop), divide_up(kLeastRun, stride_of(code_.scatter_access, loop)));
    };
    for (int loop = 0; loop < structure_.num_loops; ++loop) {
      const int64_t stride = stride_of(code_.scatter_access, loop);
      last_element += stride * (extent(loop) - 1);
      if (stride == 0 || loop >= num_sliceable() || std::min(threads, extent(loop) / unit_in(loop)) <= slices) continue;
      cut = loop;
      slices = std::min(threads, extent(loop) / unit_in(loop));
    }
    const int64_t ranges = code_.scatters_rows ? threads / slices : 1;
    const int64_t num_offsets = buffers_[code_.scatter_access].size - last_element;
    const auto first_offset = [&](int64_t range) {
      return range == 0 ? INT64_MIN : range == ranges ? INT64_MAX : num_offsets / ranges * range;
    };
    parallel_for(slices * ranges, threads, [&](int64_t task) {
      Box box{Dims(arrangement_.extents.size()), arrangement_.extents};
      if (slices > 1) box.narrow(cut, part_of(extent(cut), unit_in(cut), task % slices, slices));
      call(box.begin.data(), box.end.data(), {}, {first_offset(task / slices), first_offset(task / slices + 1)});
    });
  }

  /// A task is a block of the two loops in which one side is dense, small enough for the cache to hold its lines.
  void run_as_tiles(int dense_loop, int64_t threads) const {
    constexpr int64_t kSide = 128;
    const int from = code_.body[0].access, to = code_.body[1].access;
    const int64_t size = elementSize(code_.body[0].dtype);
    const auto length_in = [&](int loop) { return loop == dense_loop || loop == structure_.vector_loop ? kSide : 1; };
    int64_t tasks = 1;
    for (int loop = 0; loop < structure_.num_loops; ++loop) tasks *= divide_up(extent(loop), length_in(loop));
    parallel_for(tasks, threads, [&](int64_t task) {
      const char* source = static_cast<const char*>(buffers_[from].data);
      char* target = static_cast<char*>(buffers_[to].data);
      SmallVector<CopyLoop, 2> block;
      for (int loop = structure_.num_loops - 1; loop >= 0; --loop) {
        const int64_t length = length_in(loop), count = divide_up(extent(loop), length), first = task % count * length;
        task /= count;
        source += first * stride_of(from, loop) * size;
        target += first * stride_of(to, loop) * size;
        if (length > 1)
          block.push_back({std::min(length, extent(loop) - first), stride_of(from, loop), stride_of(to, loop)});
      }
      (*code_.copier)(block, source, target);
    });
  }

  void run_in_strips(int64_t threads) const {
    const int loop = structure_.vector_loop;
    for_each_slice(1, threads, [&](Box& box, int64_t) {
      for (int64_t left = box.begin[loop], end = box.end[loop]; left < end; left += kStripWidth) {
        box.narrow(loop, {left, std::min(left + kStripWidth, end)});
        call(box, {});
      }
    });
  }

  void run_in_pieces(int64_t wanted, int64_t threads) const {
    const int cut = loop_to_cut(structure_.num_kept, structure_.num_loops, wanted);
    const int64_t pieces = std::min(wanted, units_of(cut));
    const int64_t plane_bytes = rows_ * static_cast<int64_t>(sizeof(double));
    const int64_t piece_bytes = plane_bytes * code_.num_partial_reductions;
    const memory::Block scratch(pieces * piece_bytes);

    const int64_t width = extent(structure_.vector_loop);
    const bool in_strips = sums_columns() && width > kWidestVector;
    const int64_t strip_height = std::max(kStripHeight, kLeastStripSize / width);
    for_each_slice(pieces, threads, [&](Box& box, int64_t piece) {
      const auto [begin, end] = part_of(extent(cut), unit_of(cut), piece, pieces);
      const int64_t height = in_strips ? std::max<int64_t>(1, strip_height / (points_ / extent(cut))) : end - begin;
      char* accumulators = static_cast<char*>(scratch.data()) + piece * piece_bytes;
      for (int64_t top = begin; top < end; top += height) {
        box.narrow(cut, {top, std::min(top + height, end)});
        call(box, {plane_bytes, accumulators, top == begin ? 0 : 1, accumulators});
      }
    });

    for_each_slice(1, rows_ * pieces < kLeastPointsPerPiece ? 1 : threads, [&](Box& box, int64_t) {
      for (int loop = structure_.num_kept; loop < structure_.num_loops; ++loop) box.narrow(loop, {0, 0});
      call(box, {plane_bytes, scratch.data(), pieces, nullptr});
    });
  }

  const NestCode& code_;
  const Structure& structure_;
  const Arrangement& arrangement_;
  const ArrayRef<Buffer> buffers_;
  int64_t rows_ = 1;
  int64_t points_ = 1;  // The points in one row.
};

}  // namespace

void launch(const NestCode& code, const Arrangement& arrangement, ArrayRef<Buffer> buffers) {
  ASTERN_ASSERT(buffers.size() == arrangement.structure.patterns.size());
  NestLauncher(code, arrangement, buffers).run();
}

void launch_each(const NestCode& code, const Arrangement& arrangement, IntArrayRef lengths, ArrayRef<Buffer> table) {
  const size_t width = arrangement.structure.patterns.size();
  ASTERN_ASSERT(arrangement.structure.num_loops == 1 && table.size() == lengths.size() * width);
  // A long row gets a parallel launch of its own. Each short row is run whole by one thread.
  const auto is_long = [](int64_t length) { return length >= 2 * kLeastPointsPerPiece; };
  int64_t total = 0;
  for (size_t row = 0; row < lengths.size(); ++row) {
    if (is_long(lengths[row])) {
      launch(code, {arrangement.structure, {lengths[row]}, arrangement.strides}, table.slice(row * width, width));
    } else {
      total += lengths[row];
    }
  }

  const double cost = static_cast<double>(total) * static_cast<double>(code.cost_per_point);
  // The workers have fallen asleep while the table was made, and waking one costs the caller over 10 microseconds.
  const auto threads = static_cast<int64_t>(std::clamp<double>(cost / (8 * kCostPerThread), 1, usable_threads()));
  const auto run_share = [&](int64_t share) {
    const auto [begin, end] = part_of(total, 1, share, threads);
    const int64_t zero = 0;
    int64_t start = 0;
    for (size_t row = 0; row < lengths.size() && start < end; ++row) {
      const int64_t& length = lengths[row];
      if (is_long(length)) continue;
      if (start >= begin) {
        Arguments arguments{&table[row * width], arrangement.strides.data(), &length, &zero, &length, {}};
        ASTERN_ASSERT((*code.function)(&arguments));
      }
      start += length;
    }
  };
  threads == 1 ? run_share(0) : parallel_for(threads, threads, run_share);
}

}  // namespace astern::kernels::cpu
