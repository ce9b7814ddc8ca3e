#include <fmt/core.h>

#include "test/kernels/functions.h"
#include "test/kernels/samples.h"

namespace astern::kernels::test {
namespace {

struct Worst {
  void note(double new_error, long double at) {
    if (new_error > error) *this = {new_error, at};
  }

  double error = 0;
  long double input = 0;
};

// As `ulps_between`, but quick where both are ordinary numbers, or are the same.
double float32_error(float actual, double exact) {
  const auto rounded = static_cast<float>(exact);
  if (std::bit_cast<uint32_t>(actual) == std::bit_cast<uint32_t>(rounded) || (std::isnan(actual) && std::isnan(exact)))
    return 0;
  if (!std::isnormal(actual) || !std::isnormal(rounded)) return ulps_between(actual, exact, kFloat32);
  constexpr uint64_t kExponent = uint64_t{0x7ff} << 52;
  return std::abs(actual - exact) / std::bit_cast<double>(std::bit_cast<uint64_t>(exact) & kExponent) * 0x1p23;
}

// Judges each width in full, unless it gives the bits of the one before.
void measure(const Function& function, const Data& input, Worst& worst) {
  std::optional<Data> before;
  for (const int lanes : {4, 8, 16}) {
    const Data output = map_all(backend_with(lanes), function.op, {input});
    if (before && output.has_bits_of(*before)) continue;
    before = output;
    for (int64_t i = 0; i < input.size(); ++i) {
      if (input.dtype() == kFloat32) {
        const float x = input.at<float>(i);
        worst.note(float32_error(output.at<float>(i), function.for_float32(x)), x);
      } else {
        const double x = input.at<double>(i);
        worst.note(ulps_between(output.at<double>(i), function.for_float64(x), kFloat64), x);
      }
    }
  }
}

void check_bounds(int64_t float32_step, int samples_of_each_kind) {
  constexpr int64_t kPatterns = int64_t{1} << 32, kPiece = 1 << 18;
  const Data floats = samples<float>(samples_of_each_kind), doubles = samples<double>(samples_of_each_kind);
  for (const Function& function : kFunctions) {
    Worst in_float32, in_float64;
    measure(function, floats, in_float32);
    measure(function, doubles, in_float64);
    const Data piece(kFloat32, kPiece);
    for (int64_t first = 0; first < kPatterns; first += kPiece * float32_step) {
      for (int64_t i = 0; i < kPiece; ++i)
        piece.at<float>(i) = std::bit_cast<float>(static_cast<uint32_t>(first + i * float32_step));
      measure(function, piece, in_float32);
    }
    fmt::print("{:8} bound {:.1f}; float32 {:.3f} at {:a}; float64 {:.3f} at {:a}\n", info(function.op).name,
               function.bound, in_float32.error, static_cast<double>(in_float32.input), in_float64.error,
               static_cast<double>(in_float64.input));
    std::fflush(stdout);
    CHECK(in_float32.error <= function.bound);
    CHECK(in_float64.error <= function.bound);
  }
}

TEST_CASE("each generated function is within its stated error at 4, 8 and 16 lanes, on samples") {
  check_bounds(1021, 20'000);
}

TEST_CASE("each function of two operands is within its stated error at 4, 8 and 16 lanes") {
  Backend& backend = backend_with(GENERATE(4, 8, 16));
  const Data any = GENERATE(samples<float>(20'000), samples<double>(20'000));
  for (const auto& [op, exact, bound] : kBinaryFunctions) {
    for (const std::vector<Data>& operands : {operands_for(op, any.dtype()), std::vector{any, shuffled(any)}}) {
      const Data output = map_all(backend, op, operands);
      Worst worst;
      for (int64_t i = 0; i < output.size(); ++i)
        worst.note(ulps_between(output[i], exact(operands[0][i], operands[1][i]), any.dtype()), i);
      const auto at = static_cast<int64_t>(worst.input);
      INFO(fmt::format("{} of {:a} and {:a} is {:a}", info(op).name, operands[0][at], operands[1][at], output[at]));
      CHECK(worst.error <= bound);
    }
  }
}

TEST_CASE("each generated function is within its stated error at 4, 8 and 16 lanes, on every float32", "[.long]") {
  check_bounds(1, 1'000'000);
}

}  // namespace
}  // namespace astern::kernels::test
