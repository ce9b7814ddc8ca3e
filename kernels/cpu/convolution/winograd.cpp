#include "kernels/cpu/convolution/winograd.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "core/check.h"
#include "kernels/cpu/convolution/correlation.h"
#include "kernels/cpu/convolution/weight_gradient.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/lasting_code.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cpu {
namespace {

using namespace conv;
using ir::Value;
using ir::Values;

constexpr int64_t kSize = sizeof(float);
constexpr int64_t kSide = 4, kPlanes = kSide * kSide;
constexpr Point kTile{1, 1, 2, 2};

// The transforms

/// Each of these takes a square `x` of pixels to `T x T'`, where T is the matrix of that name.
enum Transform : uint8_t { kBTransposed, kG, kATransposed, kA, kGTransposed, kNumTransforms };

using Coefficients = std::vector<std::vector<double>>;

Coefficients matrix_of(Transform transform) {
  switch (transform) {
    case kBTransposed: return {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}};
    case kG: return {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
    case kATransposed: return {{1, 1, 1, 0}, {0, 1, -1, -1}};
    case kA: return {{1, 0}, {1, 1}, {1, -1}, {0, -1}};
    default: return {{1, 0.5, 0.5, 0}, {0, 0.5, -0.5, 0}, {0, 0.5, 0.5, 1}};
  }
}

/// Where the pixels of a square lie, in elements.
struct Squares {
  char* data;
  int64_t row_stride, column_stride;
};

struct TransformCall {
  Squares from, to;
  const OffsetPair* corners;  // Of each square, on the two sides.
  int64_t count, channels;
};

Value combination(const std::vector<double>& coefficients, FunctionRef<Value(size_t)> term) {
  Value sum;
  for (size_t i = 0; i < coefficients.size(); ++i) {
    const double factor = coefficients[i];
    if (factor == 0) continue;
    if (sum.is_literal()) {
      sum = factor == 1 ? term(i) : term(i) * factor;
    } else {
      sum = factor == 1 ? sum + term(i) : factor == -1 ? sum - term(i) : fma(term(i), factor, sum);
    }
  }
  return sum;
}

/// The code of the two transforms that give results returns false if one of those is not finite.
void emit_transform(const ir::Function& function, Transform transform, Target target) {
  const Coefficients matrix = matrix_of(transform);
  const size_t inputs = matrix[0].size();
  const int lanes = target.lanes();
  const bool checks = transform == kATransposed || transform == kGTransposed;
  const auto bytes_to = [&](size_t side, size_t row, size_t column) {
    return function.field(side + offsetof(Squares, row_stride)) * (static_cast<int64_t>(row) * kSize) +
           function.field(side + offsetof(Squares, column_stride)) * (static_cast<int64_t>(column) * kSize);
  };
  // `poison` stays 0 for as long as every result is finite.
  const auto emit_square = [&](const Value& from, const Value& to, const Value& mask, Value poison) {
    std::vector<Values> half(inputs);
    for (size_t y = 0; y < inputs; ++y) {
      Values row;
      for (size_t x = 0; x < inputs; ++x)
        row.push_back(load(kFloat32, from + bytes_to(offsetof(TransformCall, from), y, x), lanes, mask));
      for (const auto& coefficients : matrix)
        half[y].push_back(combination(coefficients, [&](size_t x) { return row[x]; }));
    }
    for (size_t y = 0; y < matrix.size(); ++y) {
      for (size_t x = 0; x < matrix.size(); ++x) {
        const Value result = combination(matrix[y], [&](size_t i) { return half[i][x]; });
        store(to + bytes_to(offsetof(TransformCall, to), y, x), result, mask);
        if (checks) poison = fma(result, 0.0, poison);
      }
    }
    return Values{poison};
  };

  constexpr int kEntry = sizeof(OffsetPair);
  const Value corners = function.field(offsetof(TransformCall, corners));
  const Value end = corners + function.field(offsetof(TransformCall, count)) * kEntry;
  const Value channels = function.field(offsetof(TransformCall, channels)), whole = channels & -lanes;
  const Value zero = broadcast(function.constant(kFloat32, 0), lanes);
  const Values poison = loop(corners, end, kEntry, {zero}, [&](const Value& corner, Values state) {
    const Value from = function.field(offsetof(TransformCall, from.data)) + load(kInt64, corner) * kSize;
    const Value to = function.field(offsetof(TransformCall, to.data)) +
                     load(kInt64, corner + int64_t{offsetof(OffsetPair, second)}) * kSize;
    state = loop(0, whole, lanes, state, [&](const Value& channel, const Values& so_far) {
      return emit_square(from + channel * kSize, to + channel * kSize, {}, so_far[0]);
    });
    return when(whole < channels, state, [&] {
      return emit_square(from + whole * kSize, to + whole * kSize, function.first_lanes(channels - whole, lanes),
                         state[0]);
    });
  });
  if (checks) fail_if(any(is_nan(poison[0])), [] {});
}

using TransformCode = std::vector<std::unique_ptr<const LinkedCode>>;

const TransformCode& transform_code(Target target) {
  static LastingCode<TransformCode> codes;
  return *codes.find(kFloat32, target, [&] {
    std::vector<Recipe> recipes;
    for (const char* name : {"B'", "G", "A'", "A", "G'"}) {
      const auto transform = static_cast<Transform>(recipes.size());
      recipes.push_back(Recipe::named(fmt::format("Winograd's transform {}", name), [=](const ir::Function& function) {
        emit_transform(function, transform, target);
      }));
    }
    return std::make_unique<const TransformCode>(generate(recipes, target, IfMissing::kCompile));
  });
}

// The convolutions

/// What all threads share.
struct Tools {
  explicit Tools(const BlockedConvolution& given)
      : convolution(given), gemm(Gemm::get(kFloat32, given.target)), code(transform_code(given.target)) {}

  const BlockedConvolution& convolution;
  const Gemm& gemm;
  const TransformCode& code;
  std::atomic<bool> is_finite = true;
};

/// Transformed squares are 16 planes, each a matrix with a row for each square. They are kept as a batch of 16 images
/// of one row.
Images take_planes(Scratch& room, int64_t squares, int64_t channels) {
  Images planes =
      room.take({kPlanes, 1, 1, squares | 1}, channels, kSize);  // An odd number staggers them in the cache.
  planes.sizes[kColumn] = squares;
  return planes;
}

Matrix plane(const Images& planes, int64_t index) {
  return {planes.at({index, 0, 0, 0}), planes.sizes[kColumn], planes.channels, planes.strides[kColumn], 1};
}

Point tiles_in(const Point& sizes) {
  return {sizes[0], sizes[1], divide_up(sizes[kRow], 2), divide_up(sizes[kColumn], 2)};
}

/// Moves squares of pixels to planes and back. The squares' corners are two pixels apart.
class Transformer {
 public:
  explicit Transformer(Tools& tools) : tools_(tools) {}

  Images to_planes(Transform transform, const Images& pixels, const Point& squares, Scratch& room) {
    const Images planes = take_planes(room, volume(squares), pixels.channels);
    run(transform, squares_of(pixels), squares_in(planes),
        corners_[transform].of(squares, steps_of(pixels), steps_in(planes, squares)), pixels.channels);
    return planes;
  }

  void to_pixels(Transform transform, const Images& planes, const Point& squares, const Images& pixels) {
    run(transform, squares_in(planes), squares_of(pixels),
        corners_[transform].of(squares, steps_in(planes, squares), steps_of(pixels)), pixels.channels);
  }

 private:
  static Squares squares_of(const Images& pixels) {
    return {pixels.data, pixels.strides[kRow], pixels.strides[kColumn]};
  }
  static Squares squares_in(const Images& planes) {
    return {planes.data, kSide * planes.strides[0], planes.strides[0]};
  }
  static Point steps_of(const Images& pixels) {
    return {pixels.strides[0], pixels.strides[1], 2 * pixels.strides[kRow], 2 * pixels.strides[kColumn]};
  }
  static Point steps_in(const Images& planes, const Point& squares) {
    const int64_t step = planes.strides[kColumn];
    return {squares[1] * squares[2] * squares[3] * step, squares[2] * squares[3] * step, squares[3] * step, step};
  }

  void run(Transform transform, Squares from, Squares to, ArrayRef<OffsetPair> corners, int64_t channels) {
    TransformCall call{from, to, corners.data(), std::ssize(corners), channels};
    if (!(*tools_.code[transform])(&call)) tools_.is_finite = false;
  }

  Tools& tools_;
  std::array<OffsetTable, kNumTransforms> corners_;
};

/// The block, grown to whole tiles.
Box tiled(const Box& block) {
  const Point tiles = tiles_in(block.sizes);
  return {block.begin, {tiles[0], tiles[1], 2 * tiles[kRow], 2 * tiles[kColumn]}};
}

class WinogradCorrelator final : public Correlator {
 public:
  explicit WinogradCorrelator(Tools& tools) : tools_(tools), transformer_(tools) {}

  void load(const Images& source, const Box& block) override {
    const Box windows = tools_.convolution.sources_of(tiled(block));
    const Images staged = pixels_room_.stage(source, windows, tools_.convolution.loader);
    source_ = transformer_.to_planes(kBTransposed, staged, tiles_in(block.sizes), source_room_);
  }

  void begin(const Images& result) override {
    result_ = result;
    sums_ = take_planes(sums_room_, source_.sizes[kColumn], result.channels);
  }

  Images prepare(const Images& weights, Scratch& room) override {
    Images taps = pixels_room_.stage(weights, {{}, weights.sizes}, tools_.convolution.loader);
    if (is_reversed()) {
      taps.data = taps.at({0, 0, 2, 2});
      taps.strides[kRow] *= -1;
      taps.strides[kColumn] *= -1;
    }
    return transformer_.to_planes(kG, taps, {weights.sizes[0], 1, 1, 1}, room);
  }

  void add(const Images& weights, Channels chunk, Prefetcher& ahead) override {
    for (int64_t i = 0; i < kPlanes; ++i) {
      ahead.advance(1.0 / kPlanes);
      const Matrix sums = plane(sums_, i);
      tools_.gemm(plane(source_.part(chunk), i), plane(weights, i), sums, {chunk.first > 0 ? sums : Matrix{}});
    }
  }

  void finish() override {
    const Point tiles = tiles_in(result_.sizes), sizes = tiled({{}, result_.sizes}).sizes;
    if (result_.channel_stride == 1 && result_.element_size == kSize && sizes == result_.sizes)
      return transformer_.to_pixels(kATransposed, sums_, tiles, result_);
    const Images pixels = pixels_room_.take(sizes, result_.channels, kSize);
    transformer_.to_pixels(kATransposed, sums_, tiles, pixels);
    copy(pixels.part(Box{{}, result_.sizes}), result_, tools_.convolution.storer);
  }

 private:
  bool is_reversed() const { return tools_.convolution.work.result == kInput; }

  Tools& tools_;
  Transformer transformer_;
  Scratch pixels_room_, source_room_, sums_room_;
  Images source_ = {}, sums_ = {}, result_ = {};
};

class WinogradAccumulator final : public WeightAccumulator {
 public:
  explicit WinogradAccumulator(Tools& tools) : tools_(tools), transformer_(tools) {}

  void add(const Images& input, const Images& output, const Box& block, bool is_first, Prefetcher& ahead) override {
    const auto transformed = [&](Transform transform, const Images& images, const Box& box, Scratch& room) {
      const Images staged = pixels_room_.stage(images, box, tools_.convolution.loader);
      return transformer_.to_planes(transform, staged, tiles_in(block.sizes), room);
    };
    const Images a = transformed(kBTransposed, input, tools_.convolution.windows_of(tiled(block)), input_room_);
    const Images b = transformed(kA, output, tiled(block), output_room_);
    sums_ = take_planes(sums_room_, input.channels, output.channels);
    for (int64_t i = 0; i < kPlanes; ++i) {
      ahead.advance(1.0 / kPlanes);
      const Matrix sums = plane(sums_, i);
      tools_.gemm(plane(a, i).transposed(), plane(b, i), sums, {is_first ? Matrix{} : sums});
    }
  }

  Images finish() override {
    const int64_t inputs = sums_.sizes[kColumn];
    const Images weights = pixels_room_.take({inputs, 1, 3, 3}, sums_.channels, kSize);
    transformer_.to_pixels(kGTransposed, sums_, {inputs, 1, 1, 1}, weights);
    return weights;
  }

 private:
  Tools& tools_;
  Transformer transformer_;
  Scratch pixels_room_, input_room_, output_room_, sums_room_;
  Images sums_ = {};
};

}  // namespace

void obtain_winograd_code(Target target) { transform_code(target); }

bool suits_winograd(const BlockedConvolution& convolution) {
  constexpr int64_t kLeastChannels = 16, kLeastTiles = 16;
  const Convolution& work = convolution.work;
  const auto is_plain = [](const Axis& axis) { return axis.stride == 1 && axis.dilation == 1; };
  const Point input = convolution.images(kInput, 0).sizes, output = convolution.images(kOutput, 0).sizes;
  return wide(work.dtype) == kFloat32 && convolution.pairer == nullptr && convolution.taps() == Point{1, 1, 3, 3} &&
         std::ranges::all_of(convolution.axes, is_plain) &&
         std::min(work.input_channels(), work.output_channels()) >= kLeastChannels &&
         std::min({input[kRow], input[kColumn], output[kRow], output[kColumn]}) >= 2 &&
         volume(tiles_in(output)) >= kLeastTiles;
}

bool convolve_by_winograd(const BlockedConvolution& convolution) {
  constexpr int64_t kSlice = 64, kChunk = 64, kTiles = 48, kTilesThatRepayWeights = 128;
  Tools tools(convolution);
  if (convolution.work.result == kWeight) {
    sum_weight_gradient(convolution, {kTile, 64 * volume(kTile), kSlice, kChunk},
                        [&] { return std::make_unique<WinogradAccumulator>(tools); });
  } else {
    const bool keeps_weights = can_keep_weights(convolution, kPlanes);
    const int64_t pixels = (keeps_weights ? kTiles : kTilesThatRepayWeights) * volume(kTile);
    correlate(convolution, {kTile, pixels, kSlice, keeps_weights ? Gemm::kMostDepth : kChunk, keeps_weights},
              [&] { return std::make_unique<WinogradCorrelator>(tools); });
  }
  return tools.is_finite;
}

}  // namespace astern::kernels::cpu
