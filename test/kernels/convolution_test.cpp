#include <random>

#include "astern/core/memory.h"
#include "test/kernels/convolution_shape.h"
#include "test/kernels/nests.h"

namespace astern::kernels::test {
namespace {

template <class Fill>
Data result_of(Backend& backend, const Convolution& work, const Fill& fill) {
  const auto [first, second] = conv::operands_of(work.result);
  const Data a(work.dtype, work.layouts[first].span(), fill), b(work.dtype, work.layouts[second].span(), fill);
  const double rubbish = isFloatingType(work.dtype) ? NAN : 99;
  Data result(work.dtype, work.layouts[work.result].numel(), [&](int64_t) { return rubbish; });
  backend.run(work, {a.buffer(), b.buffer(), result.buffer()});
  return result;
}

/// On small whole numbers, whose sums are exact in any order, and through Winograd's transforms too.
bool matches_reference(const Convolution& work, Backend& backend = cpu_backend()) {
  const auto fill = [](int64_t i) { return i * 7 % 11 - i % 5; };
  return result_of(backend, work, fill).values() == result_of(reference_backend(), work, fill).values();
}

Layout channels_last(const Layout& layout, conv::Role role) {
  Dims order = layout.strides;
  const int64_t inner = layout.sizes[2], groups = role == conv::kWeight ? 1 : layout.sizes[1];
  for (int64_t d = 3; d < layout.dim(); ++d) order[d] *= inner * groups;
  order[2] = 1;
  if (role != conv::kWeight) order[1] = inner;
  return {layout.sizes, order};
}

/// Each bit of `roles` puts the channels of one array last.
Convolution with_channels_last(Convolution work, int64_t roles) {
  for (const conv::Role role : conv::kRoles) {
    if ((roles >> role & 1) != 0) work.layouts[role] = channels_last(work.layouts[role], role);
  }
  return work;
}

TEST_CASE("Each form of a small convolution has the values worked out by hand") {
  const Shape shape{"", 1, 1, 1, 1, {3}, {2}, {2}, {{2}, {1}, {1}}};
  Backend& backend = backend_with(GENERATE(0, 8));
  const auto values = [&](conv::Role result) {
    return result_of(backend, contiguous(shape, kFloat32, result), [](int64_t i) { return i + 1; }).values();
  };
  CHECK(values(conv::kOutput) == std::vector<double>{2, 8});
  CHECK(values(conv::kInput) == std::vector<double>{2, 2, 4});
  CHECK(values(conv::kWeight) == std::vector<double>{4, 7});
}

TEST_CASE("Convolutions are right in every form, however they are cut and computed") {
  // clang-format off
  const Shape shapes[] = {
      {"cut by images", 3, 1, 9, 8, {17, 17}, {3, 3}, {17, 17}, {{1, 1}, {1, 1}, {1, 1}}},
      {"cut by channels", 1, 1, 40, 35, {5, 9}, {3, 3}, {5, 9}, {{1, 1}, {1, 1}, {1, 1}}},
      {"cut by groups", 1, 3, 8, 8, {600}, {5}, {596}, {{1}, {0}, {1}}},
      {"depthwise", 2, 19, 1, 1, {6, 7}, {3, 3}, {3, 4}, {{2, 2}, {1, 1}, {1, 1}}},
      {"windows in several blocks", 1, 2, 7, 1, {13, 29}, {5, 5}, {13, 15}, {{1, 2}, {2, 4}, {1, 2}}},
      {"3-d, padded only after", 1, 1, 8, 8, {3, 4, 2}, {2, 2, 2}, {3, 2, 2}, {{1, 2, 1}, {0, 0, 0}, {1, 1, 1}}},
      {"planes as matrices", 3, 1, 5, 7, {15, 14}, {1, 1}, {15, 14}, {{1, 1}, {0, 0}, {1, 1}}},
      {"one tap, with a stride", 2, 1, 17, 9, {7, 9}, {1, 1}, {4, 5}, {{2, 2}, {0, 0}, {1, 1}}},
      {"tiles that hang over", 2, 1, 17, 19, {5, 7}, {3, 3}, {5, 7}, {{1, 1}, {1, 1}, {1, 1}}},
      {"tiles with no padding", 1, 2, 16, 16, {10, 11}, {3, 3}, {8, 9}, {{1, 1}, {0, 0}, {1, 1}}},
      {"tiles in chunks and slices", 4, 1, 130, 131, {3, 3}, {3, 3}, {3, 3}, {{1, 1}, {1, 1}, {1, 1}}},
      {"tiles in runs of blocks", 1, 1, 16, 16, {21, 101}, {3, 3}, {21, 101}, {{1, 1}, {1, 1}, {1, 1}}},
      {"windows far apart", 1, 1, 8, 8, {300}, {2}, {3}, {{100}, {0}, {1}}},
      {"room for more windows", 2, 1, 8, 8, {9}, {2}, {4}, {{1}, {0}, {3}}},
      {"windows of nothing but padding", 1, 2, 8, 8, {2, 1}, {1, 2}, {4, 2}, {{2, 5}, {3, 4}, {1, 1}}},
  };
  // clang-format on
  const Dtype dtype = GENERATE(kFloat32, kBFloat16, kHalf);
  for (const Shape& shape : shapes) {
    for (const conv::Role result : conv::kRoles) {
      CAPTURE(dtype, shape.name, result);
      CHECK(matches_reference(contiguous(shape, dtype, result)));
      CHECK(matches_reference(with_channels_last(contiguous(shape, dtype, result), 0b111)));
    }
  }
}

TEST_CASE("Random convolutions are right in any mixture of layouts, and with vectors of any width") {
  std::mt19937 random(7);
  const auto between = [&](int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random() % (most - least + 1));
  };
  for (int round = 0; round < 250; ++round) {
    const bool is_depthwise = round % 5 == 0, has_tiles = round % 5 == 1;
    Shape shape{"", between(1, 2), is_depthwise ? between(8, 40) : between(1, 2), 1, 1, {}, {}, {}, {}};
    if (!is_depthwise) std::tie(shape.inputs, shape.outputs) = std::pair{between(6, 20), between(6, 20)};
    if (has_tiles) shape.inputs += 10, shape.outputs += 10;
    const int64_t rank = has_tiles ? 2 : between(1, 3);
    for (int64_t d = 0; d < rank; ++d) {
      shape.input.push_back(between(1, 18 / rank));
      shape.output.push_back(between(1, 18 / rank));
      shape.kernel.push_back(has_tiles ? 3 : between(1, 6 - rank));
      shape.geometry.stride.push_back(has_tiles ? 1 : between(1, 3));
      shape.geometry.padding.push_back(between(0, 3));
      shape.geometry.dilation.push_back(has_tiles ? 1 : between(1, 3));
    }
    const Dtype dtype = round >= 150 ? kBFloat16 : round % 7 == 0 ? kFloat64 : kFloat32;
    CAPTURE(round);
    CHECK(matches_reference(with_channels_last(contiguous(shape, dtype, conv::kRoles[round % 3]), between(0, 7)),
                            backend_with(4 << between(0, 2))));
  }
}

TEST_CASE("Small images with wide or dilated windows need little scratch memory") {
  const auto [taps, dilation] = GENERATE(table<int64_t, int64_t>({{3, 18}, {9, 1}}));
  const int64_t padding = taps / 2 * dilation;
  const Shape shape{
      "", 300, 1, 256, 8, {1, 1}, {taps, taps}, {1, 1}, {{1, 1}, {padding, padding}, {dilation, dilation}}};
  const Convolution work = contiguous(shape, kFloat32, GENERATE(conv::kInput, conv::kWeight, conv::kOutput));
  memory::reset_peak();
  const int64_t before = memory::stats().live_bytes;
  with_threads(1, [&] { return result_of(cpu_backend(), work, [](int64_t) { return 1; }); });
  CHECK(memory::stats().peak_bytes - before < 8 << 20);
}

TEST_CASE("An infinity in a convolution stays an infinity, and within its windows") {
  const Shape shape{"", 1, 1, 16, 16, {10, 10}, {3, 3}, {8, 8}, {{1, 1}, {0, 0}, {1, 1}}};
  const Convolution work =
      contiguous(shape, GENERATE(kFloat32, kBFloat16), GENERATE(conv::kInput, conv::kWeight, conv::kOutput));
  const auto fill = [](int64_t i) { return i == 33 ? INFINITY : 1.0; };
  const std::vector<double> values = result_of(cpu_backend(), work, fill).values();
  CHECK(values == result_of(reference_backend(), work, fill).values());
  CHECK(std::ranges::count(values, INFINITY) > 0);
}

TEST_CASE("Convolutions take every numeric dtype, and operands with gaps and repeats") {
  const Dtype dtype = GENERATE(kUInt8, kInt8, kInt32, kInt64, kFloat32, kFloat64, kBFloat16);
  const conv::Role result = GENERATE(conv::kInput, conv::kWeight, conv::kOutput);
  CAPTURE(dtype, result);
  Convolution work = contiguous({"", 2, 2, 3, 2, {4, 5}, {2, 3}, {3, 3}, {{1, 2}, {0, 1}, {1, 1}}}, dtype, result);
  CHECK(matches_reference(work));
  const auto [first, second] = conv::operands_of(result);
  work.layouts[first].strides = {1, 2, 7, 31, 200};
  work.layouts[second].strides = {0, 3, 0, 1, 0};
  CHECK(matches_reference(work));
}

TEST_CASE("Convolutions have the same bits on any number of threads") {
  const Shape shape{"", 7, 1, GENERATE(3, 24), 40, {20, 20}, {3, 3}, {20, 20}, {{1, 1}, {1, 1}, {1, 1}}};
  const Convolution work = contiguous(shape, kFloat32, GENERATE(conv::kInput, conv::kWeight, conv::kOutput));
  const auto run = [&] { return result_of(cpu_backend(), work, [](int64_t i) { return std::sin(i); }); };
  const Data serial = with_threads(1, run);
  for (const int threads : {2, 5, 64}) CHECK(with_threads(threads, run).has_bits_of(serial));
}

}  // namespace
}  // namespace astern::kernels::test
