// Running totals. If there are too few lines to fill a GPU, each is cut into pieces, and a first launch finds their
// totals. The cuts depend on the sizes and strides alone, so results are the same on every run and every GPU.
#include <algorithm>

#include "core/check.h"
#include "kernels/cuda/calls.h"
#include "kernels/cuda/fixed_source.h"
#include "kernels/cuda/lines.h"
#include "kernels/cuda/scan_source.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cuda {
namespace {

using namespace scan_source;

constexpr int64_t kEnoughBlocks = 1024;
constexpr int kLeastWidthBits = 3;         // A tile is at least as wide as the items that one thread takes.
constexpr int kWarpBits = 5;               // A read across this many lines (as a power of two) occupies a whole warp.
constexpr int64_t kLeastTilesToCut = 4;    // A line of fewer tiles takes less time than another launch would.
constexpr int64_t kMostPiecesPerSlot = 4;  // Each block adds up the pieces before its own.
constexpr int64_t kMostBytesOfTotal = 16;

// This must match the struct of the same name in scan_source.h.
struct Arguments {
  const void *terms = nullptr, *links = nullptr;
  void *result = nullptr, *piece_totals = nullptr;
  int64_t num_lines, length, tiles_across = 0, piece_length = 0;
  int num_pieces = 1, width_bits = 0, reversed;
  Lines term_lines, link_lines, result_lines;
};

std::shared_ptr<const Function> function_for(const Gpu& gpu, const Scan& scan) {
  const bool is_floating = isFloatingType(scan.dtype);
  const char* sum = is_floating ? kFloatingSum : kIntegerSum;
  if (!scan.link_strides.empty()) {
    return find_fixed_function(gpu, "a linked sum", scan.dtype, {kLinesSource, sum, kTiles, kScanLinked});
  }
  const auto find = [&](std::string_view name, const char* setting, const char* arithmetic) {
    return find_fixed_function(gpu, name, scan.dtype, {kLinesSource, setting, arithmetic, kTiles, kScanPieces});
  };
  if (scan.reducer == Reducer::kMax) return find("a running maximum", kMax, kExtreme);
  if (scan.reducer == Reducer::kMin) return find("a running minimum", kMin, kExtreme);
  if (scan.reducer == Reducer::kSum) return find("a running sum", "", sum);
  return find("a running product", "", is_floating ? kFloatingProduct : kIntegerProduct);
}

int choose_width_bits(const Arguments& arguments, bool has_links) {
  int line_bits = 0;
  if (arguments.term_lines.is_across || arguments.link_lines.is_across || arguments.result_lines.is_across) {
    line_bits = std::min(bits_for(arguments.num_lines), kWarpBits);
  }
  // With links only one thread works on a line, so a tile takes more lines as soon as there are blocks to spare.
  if (has_links) line_bits = std::max(line_bits, bits_for(divide_up(arguments.num_lines, kEnoughBlocks)));
  return std::max(std::min(bits_for(arguments.length), kTileBits - line_bits), kLeastWidthBits);
}

// Returns all the arguments but the buffers. `scan` must have elements.
Arguments plan(const Scan& scan) {
  Dims batch = scan.extents;
  batch[scan.dim] = 1;
  const auto lines = [&](const Dims& strides) { return Lines(batch, strides, strides[scan.dim]); };
  const bool has_links = !scan.link_strides.empty();
  Arguments arguments{.num_lines = checked_numel(batch, "scan"),
                      .length = scan.extents[scan.dim],
                      .reversed = scan.reversed,
                      .term_lines = lines(scan.strides),
                      .link_lines = lines(has_links ? scan.link_strides : scan.strides),
                      .result_lines = lines(Layout::contiguous(scan.extents).strides)};
  arguments.width_bits = choose_width_bits(arguments, has_links);
  const int64_t width = int64_t{1} << arguments.width_bits, tiles_along = divide_up(arguments.length, width);
  arguments.tiles_across = divide_up(arguments.num_lines, kTileSlots / width);
  const int64_t pieces =
      has_links || tiles_along < kLeastTilesToCut
          ? 1
          : std::clamp<int64_t>(kEnoughBlocks / arguments.tiles_across, 1, kMostPiecesPerSlot * width);
  arguments.piece_length = divide_up(tiles_along, pieces) * width;
  arguments.num_pieces = static_cast<int>(divide_up(arguments.length, arguments.piece_length));
  return arguments;
}

class ScanKernel final : public GpuKernel {
 public:
  ScanKernel(const Gpu& gpu, const Scan& scan) : GpuKernel(gpu), has_links_(!scan.link_strides.empty()) {
    ASTERN_ASSERT(elementSize(scan.dtype) >= 4 && scan.dtype != kInt32 &&
                  (!has_links_ || scan.reducer == Reducer::kSum));
    if (checked_numel(scan.extents, "scan") == 0) return;
    plan_ = plan(scan);
    function_ = function_for(gpu, scan);
  }

  void enqueue(Queue& queue, ArrayRef<Buffer> buffers) const override {
    ASTERN_ASSERT(buffers.size() == (has_links_ ? 3 : 2));
    if (!plan_) return;
    Arguments arguments = *plan_;
    arguments.terms = buffers[0].data;
    if (has_links_) arguments.links = buffers[1].data;
    if (arguments.num_pieces > 1) {
      arguments.piece_totals = queue.scratch(arguments.num_lines * arguments.num_pieces * kMostBytesOfTotal);
      // No piece follows the last, so its total is not needed.
      launch_blocks(queue, function_, arguments.tiles_across * (arguments.num_pieces - 1), &arguments);
    }
    arguments.result = buffers.back().data;
    launch_blocks(queue, function_, arguments.tiles_across * arguments.num_pieces, &arguments);
  }

 private:
  bool has_links_;
  std::optional<Arguments> plan_;  // None if there are no elements.
  std::shared_ptr<const Function> function_;
};

}  // namespace

std::unique_ptr<const GpuKernel> make_kernel(const Gpu& gpu, const Scan& scan) {
  return std::make_unique<ScanKernel>(gpu, scan);
}

}  // namespace astern::kernels::cuda
