#include <dlfcn.h>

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

/// On small whole numbers, whose sums are exact in any order.
bool matches_reference(const Convolution& work) {
  const auto fill = [](int64_t i) { return i * 7 % 11 - i % 5; };
  return result_of(cpu_backend(), work, fill).values() == result_of(reference_backend(), work, fill).values();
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

TEST_CASE("A convolution leaves the caller's OpenMP setting alone") {
  const auto get = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_max_threads"));
  const auto set = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"));
  if (!get) return;  // This oneDNN was built without OpenMP.
  set(5);
  CHECK(matches_reference(contiguous({"", 1, 1, 8, 8, {9}, {3}, {7}, {{1}, {0}, {1}}}, kFloat32, conv::kOutput)));
  CHECK(get() == 5);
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
      {"room for more windows", 2, 1, 8, 8, {9}, {2}, {4}, {{1}, {0}, {3}}},
      {"windows of nothing but padding", 1, 2, 8, 8, {2, 1}, {1, 2}, {4, 2}, {{2, 5}, {3, 4}, {1, 1}}},
  };
  // clang-format on
  for (const Shape& shape : shapes) {
    for (const conv::Role result : conv::kRoles) {
      CAPTURE(shape.name, result);
      CHECK(matches_reference(contiguous(shape, kFloat32, result)));
    }
  }
}

TEST_CASE("Convolutions take every numeric dtype, and operands with gaps and repeats") {
  const Dtype dtype = GENERATE(kUInt8, kInt32, kInt64, kFloat32, kFloat64);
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
  for (const int threads : {2, 5}) CHECK(with_threads(threads, run).has_bits_of(serial));
}

}  // namespace
}  // namespace astern::kernels::test
