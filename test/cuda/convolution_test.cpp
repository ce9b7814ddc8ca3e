#include "kernels/cuda/convolution.h"

#include "test/cuda/calls.h"
#include "test/cuda/fixture.h"
#include "test/kernels/convolution_shape.h"

namespace astern::kernels::test {
namespace {

/// Buffers end at a page's edge, so one is aligned if its size is a multiple of 16 bytes.
bool matches_reference(const Convolution& work) {
  const auto [first, second] = conv::operands_of(work.result);
  return Call{work,
              {small_numbers(work.dtype, work.layouts[first]), small_numbers(work.dtype, work.layouts[second]),
               rubbish(work.dtype, work.layouts[work.result].numel())}}
      .matches_reference();
}

bool goes_to_cudnn(const Convolution& work) {
  return cuda::make_dnn_kernel(cuda::gpu_of(first_gpu()), work) != nullptr;
}

TEST_CASE("A GPU convolves in every form, with cuDNN if the sizes allow") {
  // clang-format off
  const Shape for_cudnn[] = {
      {"aligned", 4, 1, 4, 4, {6, 8}, {3, 3}, {6, 8}, {{1, 1}, {1, 1}, {1, 1}}},
      {"not aligned", 1, 1, 3, 3, {5, 7}, {3, 3}, {3, 5}, {{1, 1}, {0, 0}, {1, 1}}},
      {"1-d, in groups", 2, 3, 2, 4, {30}, {5}, {9}, {{3}, {2}, {2}}},
      {"depthwise, with a row left over", 2, 5, 1, 1, {6, 7}, {3, 3}, {3, 4}, {{2, 2}, {1, 1}, {1, 1}}},
      {"3-d", 2, 2, 2, 3, {3, 4, 5}, {2, 3, 1}, {2, 2, 7}, {{1, 2, 1}, {0, 1, 1}, {1, 1, 1}}},
  };
  const Shape others[] = {
      {"3-d, padded only after", 1, 1, 3, 2, {3, 4, 2}, {2, 2, 2}, {3, 2, 2}, {{1, 2, 1}, {0, 0, 0}, {1, 1, 1}}},
      {"room for more windows", 2, 1, 3, 3, {9}, {2}, {4}, {{1}, {0}, {3}}},
      {"a window larger than the input", 2, 1, 3, 3, {2}, {3}, {1}, {{2}, {0}, {1}}},
      {"windows of nothing but padding", 1, 2, 3, 3, {2, 1}, {1, 2}, {5, 2}, {{2, 5}, {3, 4}, {1, 1}}},
      {"a block for each weight", 2, 1, 1, 2, {47, 47}, {2, 2}, {47, 47}, {{1, 1}, {0, 0}, {1, 1}}},
  };
  // clang-format on
  const auto check = [](const Shape& shape, bool suits_cudnn) {
    CAPTURE(shape.name);
    CHECK(goes_to_cudnn(contiguous(shape, kFloat32, conv::kOutput)) == (suits_cudnn && gpu::has_cudnn()));
    for (const conv::Role result : conv::kRoles) {
      CAPTURE(result);
      CHECK(matches_reference(contiguous(shape, kFloat32, result)));
    }
  };
  for (const Shape& shape : for_cudnn) check(shape, true);
  for (const Shape& shape : others) check(shape, false);
}

TEST_CASE("A GPU convolves every numeric dtype, and operands with gaps and repeats") {
  const Dtype dtype = GENERATE(kUInt8, kInt32, kInt64, kFloat32, kFloat64, kBFloat16);
  const conv::Role result = GENERATE(conv::kInput, conv::kWeight, conv::kOutput);
  CAPTURE(dtype, result);
  Convolution work = contiguous({"", 2, 2, 3, 2, {4, 5}, {2, 3}, {3, 3}, {{1, 2}, {0, 1}, {1, 1}}}, dtype, result);
  CHECK(matches_reference(work));
  const auto [first, second] = conv::operands_of(result);
  work.layouts[first].strides = {1, 2, 7, 31, 200};
  work.layouts[second].strides = {0, 3, 0, 1, 0};
  CHECK(matches_reference(work));
}

TEST_CASE("A GPU convolves an input of more elements than cuDNN can count") {
  const int64_t large = int64_t{1} << 32;
  const Shape shape{"", 2, 1, 2, 3, {2 * large + 3}, {3}, {3}, {{large}, {1}, {1}}};
  Convolution work = contiguous(shape, kFloat32, GENERATE(conv::kWeight, conv::kOutput));
  work.layouts[conv::kInput].strides = {2, 0, 1, 0};
  CHECK(!goes_to_cudnn(work));
  CHECK(matches_reference(work));
}

TEST_CASE("A GPU's convolution keeps every digit of float32, in every form") {
  const conv::Role result = GENERATE(conv::kInput, conv::kWeight, conv::kOutput);
  const Convolution work =
      contiguous({"", 1, 1, 4, 4, {4, 4}, {3, 3}, {4, 4}, {{1, 1}, {1, 1}, {1, 1}}}, kFloat32, result);
  const auto [first, second] = conv::operands_of(result);
  // Each sum is a whole number below 2^24, and so exact unless a transform is on the way.
  const Data wide(kFloat32, work.layouts[first].numel(), [](int64_t i) { return 100'003 + i; });
  const Data narrow(kFloat32, work.layouts[second].numel(), [](int64_t i) { return i % 3; });
  CHECK(Call{work, {wide, narrow, rubbish(kFloat32, work.layouts[result].numel())}}.matches_reference());
}

TEST_CASE("A broken installation of cuDNN is an error, and a shape that it lacks is not") {
  auto* const fail_later = astern::test::emulators<decltype(emulator_fail)>("emulator_fail");
  if (fail_later == nullptr || !gpu::has_cudnn()) return;
  int64_t batch = 100;  // What is found for a problem is remembered.
  for (const char* call : {"cudnnGetAlgorithm", "cudnnRateAlgorithms"}) {
    for (int status = 3000; status <= 3012; ++status) {
      CAPTURE(call, status);
      const Convolution work =
          contiguous({"", ++batch, 1, 1, 1, {4}, {3}, {2}, {{1}, {0}, {1}}}, kFloat32, conv::kOutput);
      fail_later(call, 0, status);
      if (status >= 3005 && status <= 3009) {
        fail_later(call, 1, status);  // The second try, with an empty cache.
        CHECK_ERROR(goes_to_cudnn(work), "Install all of a cuDNN 9");
      } else {
        CHECK_FALSE(goes_to_cudnn(work));
      }
    }
  }
}

TEST_CASE("A GPU convolves with any steps") {
  Dice dice(4);
  for (int round = 0; round < 90; ++round) {
    Shape shape{"", dice.between(1, 3), dice.between(1, 2), dice.between(1, 3), dice.between(1, 3), {}, {}, {}, {}};
    for (int64_t d = dice.between(1, 3); d > 0; --d) {
      const int64_t stride = dice.between(1, 3), padding = dice.between(0, 3), dilation = dice.between(1, 2);
      shape.input.push_back(dice.between(1, 7));
      shape.kernel.push_back(dice.between(1, 3));
      const int64_t room = shape.input.back() + 2 * padding - (shape.kernel.back() - 1) * dilation - 1;
      shape.output.push_back(std::max<int64_t>(room / stride + dice.one_of({1, 1, 1, 1, 1, 1, 0, 2}), 1));
      shape.geometry.stride.push_back(stride);
      shape.geometry.padding.push_back(padding);
      shape.geometry.dilation.push_back(dilation);
    }
    Convolution work = contiguous(shape, dice.one_of({kInt64, kFloat32, kFloat32}), conv::kRoles[round % 3]);
    if (work.dtype == kInt64 || round % 8 == 0) {
      for (const conv::Role role : conv::operands_of(work.result)) {
        work.layouts[role].strides = dice.strides_for(work.layouts[role].sizes);
      }
    }
    CAPTURE(round);
    CHECK(matches_reference(work));
  }
}

}  // namespace
}  // namespace astern::kernels::test
