#include "kernels/cpu/convolution/direct.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "kernels/cpu/convolution/correlation.h"
#include "kernels/cpu/convolution/weight_gradient.h"
#include "kernels/cpu/emit_gemm.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cpu {
namespace {

using namespace conv;

constexpr int64_t kSliceBytes = 256;

/// `c[row.second + j] = sum over the terms of a[row.first + term.first] * b[term.second + j]`, for each row and each of
/// the `columns`. In a depthwise convolution `j` is added to the index of `a` too.
class TableProduct {
 public:
  explicit TableProduct(const BlockedConvolution& convolution)
      : is_by_column_(convolution.is_depthwise),
        size_(elementSize(wide(convolution.work.dtype))),
        code_(*PanelCode::find(convolution.pairer != nullptr ? convolution.work.dtype : wide(convolution.work.dtype),
                               wide(convolution.work.dtype),
                               is_by_column_ ? Addressing::kTablesByColumn : Addressing::kTables, convolution.target,
                               IfMissing::kCompile)) {}

  /// The size of a word, and of a sum, in bytes.
  int64_t size() const { return size_; }

  /// It advances `ahead` by `share` meanwhile.
  void operator()(char* a, const char* b, char* c, ArrayRef<OffsetPair> rows, ArrayRef<OffsetPair> terms,
                  int64_t columns, bool accumulates, Prefetcher& ahead, double share) const {
    constexpr size_t kRowsInStep = 24;
    for (size_t top = 0; top < rows.size(); top += kRowsInStep) {
      const ArrayRef<OffsetPair> some = rows.slice(top, std::min(kRowsInStep, rows.size() - top));
      ahead.advance(share * static_cast<double>(some.size()) / static_cast<double>(rows.size()));
      multiply(a, b, c, some, terms, columns, accumulates);
    }
  }

 private:
  void multiply(char* a, const char* b, char* c, ArrayRef<OffsetPair> rows, ArrayRef<OffsetPair> terms, int64_t columns,
                bool accumulates) const {
    for (int64_t left = 0; left < columns; left += code_.width()) {
      const int64_t skipped = left * size_;
      PanelProduct product{};
      product.a = {a + (is_by_column_ ? skipped : 0), std::ssize(rows), std::ssize(terms), 0, 0};
      product.b = b + skipped;
      product.c = {c + skipped, std::ssize(rows), std::min(code_.width(), columns - left), 0, 1};
      product.earlier = accumulates ? product.c.data : nullptr;
      product.rows = rows.data();
      product.terms = terms.data();
      code_(product);
    }
  }

  bool is_by_column_;
  int64_t size_;
  const PanelCode& code_;
};

/// `first`, `first + step`, and so on.
struct Progression {
  int64_t first, step;
};

/// Along one dimension, the pixels of a block of the result that all use the same taps. The gradient of an input has as
/// many phases as the stride.
struct Phase {
  int64_t num_pixels, num_taps;
  Progression pixels;  // In the block.
  Progression taps;
  Progression sources;  // The source of each pixel's first tap.
  int64_t tap_shift;    // How much further on the source of each later tap is.
};
using Phases = SmallVector<Phase, 2>;

Phases phases_of(Role result, const Axis& axis, int64_t begin, int64_t size) {
  const auto [taps, stride, padding, dilation] = axis;
  if (result == kOutput) return {{size, taps, {0, 1}, {0, 1}, {begin * stride - padding, stride}, dilation}};
  const int64_t tap_step = stride / std::gcd(stride, dilation);
  Phases phases;
  for (int64_t pixel = 0; pixel < std::min(stride, size); ++pixel) {
    const auto distance = [&](int64_t tap) { return begin + pixel + padding - tap * dilation; };
    int64_t tap = 0;
    while (tap < taps && distance(tap) % stride != 0) ++tap;
    phases.push_back({divide_up(size - pixel, stride),
                      divide_up(taps - tap, tap_step),
                      {pixel, stride},
                      {tap < taps ? tap : 0, tap_step},
                      {distance(tap) / stride, 1},
                      -tap_step * dilation / stride});
  }
  return phases;
}

class DirectCorrelator final : public Correlator {
 public:
  DirectCorrelator(const BlockedConvolution& convolution, const TableProduct& product,
                   std::atomic<bool>& has_bad_weight)
      : convolution_(convolution), product_(product), has_bad_weight_(has_bad_weight) {}

  void load(const Images& source, const Box& block) override {
    size_t combinations = 1;
    for (size_t d = 0; d < phases_.size(); ++d) {
      phases_[d] = phases_of(convolution_.work.result, convolution_.axes[d], block.begin[d], block.sizes[d]);
      combinations *= phases_[d].size();
    }
    needed_ = convolution_.sources_of(block);
    tables_.resize(combinations);
    source_ = convolution_.pairer != nullptr ? source_room_.stage_pairs(source, needed_, convolution_.loader)
                                             : source_room_.stage(source, needed_, convolution_.loader);
  }

  void begin(const Images& result) override {
    result_ = result;
    const bool sums_in_place = result.channel_stride == 1 && !convolution_.storer.converts();
    sums_ = sums_in_place ? result : sums_room_.take(result.sizes, result.channels, product_.size());
  }

  Images prepare(const Images& weights, Scratch& room) override {
    const Copier& loader = convolution_.loader;
    const Images packed =
        convolution_.pairer == nullptr
            ? room.pack(weights, loader)
            : room.pair_samples(unpaired_room_.stage(weights, {{}, weights.sizes}, loader), *convolution_.pairer);
    if (convolution_.work.result == kInput && !is_finite(packed)) has_bad_weight_ = true;
    return packed;
  }

  void add(const Images& weights, Channels chunk, Prefetcher& ahead) override {
    if (convolution_.pairer != nullptr) chunk = {chunk.first / 2, divide_up(chunk.count, 2)};
    for (size_t i = 0; i < tables_.size(); ++i) add_phase(i, weights, chunk, ahead);
  }

  void finish() override {
    if (sums_.data != result_.data) copy(sums_, result_, convolution_.storer);
  }

 private:
  struct Tables {
    OffsetTable rows, terms;
  };

  /// Multiplies them by one row of zeros.
  bool is_finite(const Images& weights) {
    alignas(double) std::array<char, kSliceBytes> zeros{};
    alignas(double) std::array<char, kSliceBytes> sums{};
    Prefetcher nothing;
    product_(zeros.data(), weights.data, sums.data(), OffsetPair{0, 0},
             all_weights_.of(weights.sizes, {}, weights.strides), weights.channels, false, nothing, 1);
    return sums == zeros;
  }

  /// `index` counts through the combinations of a phase for each dimension.
  void add_phase(size_t index, const Images& weights, Channels chunk, Prefetcher& ahead) {
    Point pixels, by_source, by_pixel, first_source, first_pixel;
    Point terms, by_shift, by_tap, first_tap;
    for (size_t d = 0, rest = index; d < phases_.size(); rest /= phases_[d++].size()) {
      const Phase& phase = phases_[d][rest % phases_[d].size()];
      pixels[d] = phase.num_pixels;
      by_source[d] = phase.sources.step * source_.strides[d];
      by_pixel[d] = phase.pixels.step * sums_.strides[d];
      first_source[d] = phase.num_taps > 0 ? phase.sources.first - needed_.begin[d] : 0;
      first_pixel[d] = phase.pixels.first;
      terms[d] = phase.num_taps;
      by_shift[d] = phase.tap_shift * source_.strides[d];
      by_tap[d] = phase.taps.step * weights.strides[d];
      first_tap[d] = phase.taps.first;
    }
    // Among the terms, the source's channels take the place of the batch.
    terms[0] = chunk.count;
    by_shift[0] = 1;
    product_(source_.part(chunk).at(first_source), weights.at(first_tap), sums_.at(first_pixel),
             tables_[index].rows.of(pixels, by_source, by_pixel), tables_[index].terms.of(terms, by_shift, by_tap),
             sums_.channels, chunk.first > 0, ahead, 1 / static_cast<double>(tables_.size()));
  }

  const BlockedConvolution& convolution_;
  const TableProduct& product_;
  std::atomic<bool>& has_bad_weight_;
  OffsetTable all_weights_;
  std::array<Phases, 4> phases_;
  std::vector<Tables> tables_;
  Box needed_ = {};
  Scratch source_room_, sums_room_, unpaired_room_;
  Images source_ = {}, sums_ = {}, result_ = {};
};

class DirectAccumulator final : public WeightAccumulator {
 public:
  DirectAccumulator(const BlockedConvolution& convolution, const TableProduct& product)
      : convolution_(convolution), product_(product) {}

  void add(const Images& input, const Images& output, const Box& block, bool is_first, Prefetcher& ahead) override {
    const Images a = words_of(input, convolution_.windows_of(block), input_room_),
                 b = words_of(output, block, output_room_);
    Point sizes = convolution_.taps(), by_tap, by_pixel;
    sizes[0] = convolution_.is_depthwise ? 1 : input.channels;
    sums_ = sums_room_.take(sizes, output.channels, product_.size());
    for (size_t d = 0; d < sizes.size(); ++d) {
      by_tap[d] = d == 0 ? 1 : convolution_.axes[d].dilation * a.strides[d];
      by_pixel[d] = convolution_.axes[d].stride * a.strides[d];
    }
    // The rows of a tile then read neighbouring channels.
    const auto channels_last = [](const Point& p) { return Point{p[1], p[2], p[3], p[0]}; };
    product_(a.data, b.data, sums_.data,
             rows_.of(channels_last(sizes), channels_last(by_tap), channels_last(sums_.strides)),
             terms_.of(b.sizes, by_pixel, b.strides), output.channels, !is_first, ahead, 1);
  }

  Images finish() override { return sums_; }

 private:
  Images words_of(const Images& images, const Box& box, Scratch& room) {
    if (convolution_.pairer == nullptr) return room.stage(images, box, convolution_.loader);
    return room.pair_samples(unpaired_room_.stage(images, box, convolution_.loader), *convolution_.pairer);
  }

  const BlockedConvolution& convolution_;
  const TableProduct& product_;
  OffsetTable rows_, terms_;
  Scratch input_room_, output_room_, sums_room_, unpaired_room_;
  Images sums_ = {};
};

/// How many channels make a chunk of about that many terms.
int64_t chunk_of(int64_t terms, int64_t taps, int64_t channels) {
  constexpr int64_t kUnit = 16;
  const int64_t most = std::max<int64_t>(1, terms / taps), unit = most >= kUnit ? kUnit : 1;
  return divide_up(channels, divide_up(channels, most / unit * unit) * unit) * unit;
}

/// At most `wanted`, and fewer if a block of that many would be mostly the margins of many small images.
int64_t pixels_in_block(const BlockedConvolution& convolution, const Point& unit, int64_t wanted) {
  constexpr int64_t kMostGrowth = 8;
  const bool is_reversed = convolution.work.result == kInput;
  const Point sizes = convolution.images(is_reversed ? kInput : kOutput, 0).sizes;
  for (int64_t pixels = wanted;; pixels /= 2) {
    const Box block = Blocks(sizes, unit, pixels)[0];
    const Box staged = is_reversed ? convolution.sources_of(block) : convolution.windows_of(block);
    if (block.sizes[0] <= unit[0] || volume(staged.sizes) <= kMostGrowth * wanted) return pixels;
  }
}

}  // namespace

bool convolve_directly(const BlockedConvolution& convolution) {
  constexpr int64_t kPixels = 256, kMostTerms = 320, kMostSums = 1024;
  const Convolution& work = convolution.work;
  const TableProduct product(convolution);
  const bool is_depthwise = convolution.is_depthwise;
  const int64_t taps = volume(convolution.taps());
  const int64_t slice = kSliceBytes / product.size() / (is_depthwise ? 2 : 1);
  const int64_t in_word = convolution.pairer != nullptr ? 2 : 1;
  constexpr Point kAnywhere{1, 1, 1, 1};
  if (work.result == kWeight) {
    const int64_t chunk = chunk_of(kMostSums, taps, work.input_channels());
    const Point unit{in_word, 1, 1, 1};
    const int64_t pixels = pixels_in_block(convolution, unit, is_depthwise ? 2 * kPixels : kPixels);
    sum_weight_gradient(convolution, {unit, pixels, slice, chunk},
                        [&] { return std::make_unique<DirectAccumulator>(convolution, product); });
    return true;
  }
  const auto& axes = convolution.axes;
  const Point unit = work.result == kInput ? Point{1, axes[1].stride, axes[2].stride, axes[3].stride} : kAnywhere;
  const bool keeps_weights = can_keep_weights(convolution, taps);
  const int64_t pixels =
      pixels_in_block(convolution, unit, kPixels * volume(unit) * (is_depthwise || !keeps_weights ? 2 : 1));
  const int64_t depth = work.result == kInput ? work.output_channels() : work.input_channels();
  const int64_t chunk = in_word * chunk_of(kMostTerms, divide_up(taps, volume(unit)), divide_up(depth, in_word));
  std::atomic<bool> has_bad_weight = false;
  correlate(convolution, {unit, pixels, slice, chunk, keeps_weights},
            [&] { return std::make_unique<DirectCorrelator>(convolution, product, has_bad_weight); });
  return !has_bad_weight;
}

}  // namespace astern::kernels::cpu
