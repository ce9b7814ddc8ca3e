#include "test/kernels/nests.h"

namespace astern::kernels::test {
namespace {

enum class Storage { kRows, kColumns, kPaddedRows, kPaddedColumns, kEveryOther, kOneRow, kOneValue };
using enum Storage;

/// For a batch of [2, 3], which shares its matrices along the dimension `shared`.
Dims strides_for(Storage storage, int64_t rows, int64_t columns, int shared) {
  const std::array<std::array<int64_t, 2>, 7> strides{
      {{columns, 1}, {1, rows}, {columns + 3, 1}, {1, rows + 3}, {2 * columns, 2}, {0, 1}, {0, 0}}};
  const auto [row, column] = strides[static_cast<size_t>(storage)];
  const int64_t matrix = rows * row + columns * column + 1;
  return {shared == 0 ? 0 : matrix, shared == 1 ? 0 : matrix, row, column};
}

Matmul batched(Dtype dtype, int64_t m, int64_t n, int64_t k, Storage a, Storage b) {
  return {dtype, {2, 3}, m, n, k, strides_for(a, m, k, 0), strides_for(b, k, n, 1)};
}

template <class Fill>
Data product(Backend& backend, const Matmul& matmul, const Fill& fill) {
  const auto operand = [&](int64_t rows, int64_t columns, const Dims& strides) {
    Dims sizes = matmul.batch;
    sizes.append({rows, columns});
    return Data(matmul.dtype, Layout{sizes, strides}.span(), fill);
  };
  const Data a = operand(matmul.m, matmul.k, matmul.a_strides), b = operand(matmul.k, matmul.n, matmul.b_strides);
  const double rubbish = isFloatingType(matmul.dtype) ? NAN : 99;
  Data c(matmul.dtype, checked_numel(matmul.batch, "") * matmul.m * matmul.n, [&](int64_t) { return rubbish; });
  backend.run(matmul, {a.buffer(), b.buffer(), c.buffer()});
  return c;
}

/// On small whole numbers, whose sums are exact in any order.
bool matches_reference(Backend& backend, const Matmul& matmul) {
  const auto fill = [](int64_t i) { return i * 7 % 11 - i % 5; };
  return product(backend, matmul, fill).values() == product(reference_backend(), matmul, fill).values();
}

TEST_CASE("A small product has the values worked out by hand") {
  const Matmul matmul{GENERATE(kInt32, kFloat32, kFloat64), {}, 2, 2, 3, {3, 1}, {2, 1}};
  const Data c = product(backend_with(GENERATE(0, 16)), matmul, [](int64_t i) { return i + 1; });
  CHECK(c.values() == std::vector<double>{22, 28, 49, 64});
}

TEST_CASE("Products are right for every way to store each operand") {
  const Dtype dtype = GENERATE(kFloat32, kFloat64, kBFloat16, kHalf);
  const auto [m, n, k] = GENERATE(table<int, int, int>(
      {{1, 1, 1}, {1, 1, 9}, {1, 19, 5}, {19, 1, 5}, {1, 7, 37}, {7, 1, 37}, {5, 7, 1}, {13, 35, 9}}));
  for (int a = 0; a <= static_cast<int>(kOneValue); ++a) {
    for (int b = 0; b <= static_cast<int>(kOneValue); ++b) {
      CAPTURE(dtype, m, n, k, a, b);
      CHECK(matches_reference(cpu_backend(), batched(dtype, m, n, k, Storage{a}, Storage{b})));
    }
  }
}

TEST_CASE("Products are right across the edges of tiles and panels, in every dtype and width") {
  const Dtype dtype = GENERATE(kUInt8, kInt16, kInt32, kInt64, kFloat32, kFloat64, kBFloat16, kHalf);
  const int lanes = GENERATE(4, 8, 16);
  CAPTURE(dtype, lanes);
  CHECK(matches_reference(backend_with(lanes), {dtype, {}, 199, 7, 131, {131, 1}, {1, 131}}));
  CHECK(matches_reference(backend_with(lanes), {dtype, {}, 101, 163, 270, {1, 101}, {163, 1}}));
  CHECK(matches_reference(backend_with(lanes), {dtype, {}, 1, 131, 270, {270, 1}, {1, 270}}));
  for (int64_t n = 1; n <= 66; n += 5)
    CHECK(matches_reference(backend_with(lanes), {dtype, {}, n / 4 + 2, n, 19, {19, 1}, {1, 19}}));
  CHECK(matches_reference(backend_with(lanes), {dtype, {}, 1003, 5, 3, {3, 1}, {5, 1}}));
}

TEST_CASE("A long dot product is summed in parts") {
  constexpr int64_t kDepth = 1 << 18;
  const Matmul matmul{kFloat32, {}, 1, 2, kDepth, {kDepth, 1}, {1, kDepth}};
  // A float32 holds the sum of 256 such terms exactly, and not of many more.
  const Data c = product(backend_with(GENERATE(4, 8, 16)), matmul, [](int64_t) { return 255; });
  CHECK(c.values() == std::vector<double>(2, 255.0 * 255.0 * kDepth));
}

TEST_CASE("A long dot product is scaled, and added to what the result held") {
  constexpr int64_t kDepth = 9001;
  const Matmul matmul{kFloat32, {}, 1, 2, kDepth, {kDepth, 1}, {1, kDepth}, {2, 1}, kFloat64};
  const Data a(kFloat32, kDepth, [](int64_t) { return 1; });
  const Data b(kFloat32, 2 * kDepth, [](int64_t i) { return i < kDepth ? 1 : 2; });
  const Data c = Data::of<float>({5, 7}), scale = Data::of<double>({3});
  backend_with(GENERATE(0, 4, 8, 16)).run(matmul, {a.buffer(), b.buffer(), c.buffer(), scale.buffer(), c.buffer()});
  CHECK(c.values() == std::vector<double>{27'008, 54'013});
}

TEST_CASE("A deep product with a small result is shared out by depth, with the same bits on any number of threads") {
  const Matmul matmul{GENERATE(kFloat32, kFloat64, kBFloat16), {}, 19, 21, 3001, {1, 19}, {21, 1}};
  CHECK(matches_reference(cpu_backend(), matmul));
  const auto run = [&] { return product(cpu_backend(), matmul, [](int64_t i) { return std::sin(i); }); };
  CHECK(with_threads(7, run).has_bits_of(with_threads(1, run)));
}

TEST_CASE("Large products are right across the edges of their blocks") {
  Backend& backend = backend_with(GENERATE(8, 16));
  CHECK(matches_reference(backend, {kFloat32, {}, 49, 1031, 257, {257, 1}, {1, 257}}));
  CHECK(matches_reference(backend, {kFloat32, {}, 512, 70, 259, {1, 512}, {170, 1}}));
}

TEST_CASE("Narrow products keep their parts in float32, and add the addend before they round") {
  const Dtype dtype = GENERATE(kBFloat16, kHalf);
  const auto [m, n, k] = GENERATE(table<int, int, int>({{50, 270, 1031}, {47, 70, 1030}, {3, 5, 4100}, {1, 9, 777}}));
  const bool is_transposed = GENERATE(false, true);
  const Matmul matmul{
      dtype, {}, m, n, k, is_transposed ? Dims{1, m} : Dims{k, 1}, is_transposed ? Dims{n, 1} : Dims{1, k}, {0, 1}};
  const auto fill = [](int64_t i) { return i * 7 % 11 - i % 5; };
  const Data a(dtype, int64_t{m} * k, fill), b(dtype, int64_t{k} * n, fill), bias(dtype, n, fill);
  const auto sums = [&](Backend& backend) {
    const Data c(dtype, matmul.m * matmul.n);
    backend.run(matmul, {a.buffer(), b.buffer(), bias.buffer(), c.buffer()});
    return c.values();
  };
  CHECK((sums(cpu_backend()) == sums(reference_backend())));
}

TEST_CASE("A product over nothing is zero, and an empty one touches nothing") {
  const Dtype dtype = GENERATE(kInt64, kFloat32, kFloat64);
  const auto ones = [](int64_t) { return 1; };
  CHECK(product(cpu_backend(), batched(dtype, 2, 1, 0, kRows, kRows), ones).values() == std::vector<double>(12));
  CHECK(product(cpu_backend(), batched(dtype, 0, 4, 3, kRows, kRows), ones).size() == 0);
}

TEST_CASE("Products have the same bits on any number of threads") {
  const auto [m, n] = GENERATE(table<int, int>({{301, 203}, {17, 203}, {1, 803}, {803, 1}}));
  const Matmul matmul{GENERATE(kFloat32, kFloat64, kBFloat16),          {}, m, n, 700, {700, 1},
                      GENERATE(false, true) ? Dims{1, 700} : Dims{n, 1}};
  const auto run = [&] { return product(cpu_backend(), matmul, [](int64_t i) { return std::sin(i); }); };
  const Data serial = with_threads(1, run);
  for (const int threads : {2, 5}) CHECK(with_threads(threads, run).has_bits_of(serial));
}

}  // namespace
}  // namespace astern::kernels::test
