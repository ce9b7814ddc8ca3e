#include "test/support/op_table.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/check.h"
#include "core/layout.h"
#include "test/support/backends.h"
#include "test/support/device.h"

namespace astern::test {
namespace {

constexpr double kFloat64Tolerance = 1e-12;
constexpr double kFloat32Tolerance = 1e-5;
constexpr double kBFloat16Tolerance = 0x1p-6;  // Two units in the last place.
constexpr double kDerivativeTolerance = 1e-10;
constexpr autograd::GradcheckOptions kTight{.atol = 1e-6, .rtol = 1e-6};

Tensor shaped(std::vector<double> elements, IntArrayRef sizes) {
  return from_blob(elements.data(), sizes, kFloat64).clone();
}

std::vector<double> broadcast_elements(const Tensor& tensor, IntArrayRef sizes) {
  const Tensor dense = empty(sizes, kFloat64).copy_(tensor.detach());
  const double* first = dense.data_ptr<double>();
  return {first, first + dense.numel()};
}

OpFunction for_each_element(const std::function<double(const std::vector<double>&)>& reference) {
  return [reference](const Tensors& inputs) {
    Dims sizes;
    for (const Tensor& input : inputs) sizes = broadcast_sizes(sizes, input.sizes(), "each");
    std::vector<std::vector<double>> arguments(checked_numel(sizes, "each"));
    for (const Tensor& input : inputs) {
      const std::vector<double> elements = broadcast_elements(input, sizes);
      for (size_t i = 0; i < elements.size(); ++i) arguments[i].push_back(elements[i]);
    }
    std::vector<double> results(arguments.size());
    std::ranges::transform(arguments, results.begin(), reference);
    return shaped(results, sizes);
  };
}

// Column-major, with a gap after each element.
Tensor strided_copy(const Tensor& tensor) {
  std::vector<int64_t> strides;
  int64_t stride = 2;
  for (const int64_t size : tensor.sizes())
    strides.push_back(std::exchange(stride, stride * std::max<int64_t>(size, 1)));
  return empty_strided(tensor.sizes(), strides, tensor.options()).copy_(tensor);
}

// One form of a row's op, in one layout.
class Trial {
 public:
  Trial(const OpRow& row, bool in_place, bool strided, Device device)
      : row_(row), in_place_(in_place), strided_(strided), device_(device) {}

  void check_values(Dtype dtype, double tolerance, bool recorded) const {
    CAPTURE(to_text(dtype), recorded);
    const Tensors inputs = make_inputs(dtype, recorded);
    const Tensors results = run(inputs);
    const Tensors expected = row_.expected(row_.inputs);
    REQUIRE(results.size() == expected.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const Dtype wanted = results[i].is_floating_point() ? dtype : results[i].dtype();
      CHECK(results[i].device().type() == device_.type());
      CHECK_SAME(results[i], expected[i].to(wanted), tolerance);
    }
    for (size_t i = 0; i < inputs.size(); ++i) CHECK_SAME(inputs[i], row_.inputs[i].to(inputs[i].dtype()));
    if (!recorded) return;
    REQUIRE(results[0].requires_grad());
    if (!in_place_ && !row_.node.empty())
      CHECK((results[0].is_leaf() ? "" : results[0].grad_fn()->name()) == row_.node);
  }

  // Against the op in float64, on the same rounded inputs. Solvers and transforms refuse.
  void check_bfloat16() const try {
    const Tensors inputs = make_inputs(kBFloat16, false);
    Tensors exact_inputs = inputs;
    for (Tensor& input : exact_inputs) input = input.dtype() == kBFloat16 ? copy(input.to(kFloat64)) : input;
    const Tensors results = run(inputs), expected = run(exact_inputs);
    REQUIRE(results.size() == expected.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const Dtype wanted = results[i].is_floating_point() ? kBFloat16 : results[i].dtype();
      CHECK_SAME(results[i], expected[i].to(wanted), kBFloat16Tolerance);
    }
  } catch (const Error& error) {
    CHECK_THAT(error.what(), Catch::Contains("needs float32 or float64, but got bfloat16"));
  }

  void check_gradients() const {
    const auto function = [this](const Tensors& inputs) { return run(inputs); };
    CHECK_NOTHROW(autograd::gradcheck(function, make_inputs(kFloat64, true), kTight));
    if ((row_.skip & kSkipSecondGradients) != 0) return;
    CHECK_NOTHROW(autograd::gradgradcheck(function, make_inputs(kFloat64, true), kTight));
  }

  // Of the results times some weights. With `twice`, the same of those derivatives and of the weights too.
  Tensors derivatives(bool twice) const {
    Tensors inputs = make_inputs(kFloat64, true);
    Tensors results = run(inputs);
    std::erase_if(inputs, [](In input) { return !input.requires_grad(); });
    for (int order = twice ? 2 : 1; order > 0; --order) {
      std::erase_if(results, [](In result) { return !result.defined() || !result.requires_grad(); });
      if (results.empty()) break;
      Tensors weights;
      for (In result : results)
        weights.push_back(spread(result.sizes(), -1, 2, order).to(device_).requires_grad_(order > 1));
      results = autograd::grad(results, inputs, weights, std::nullopt, order > 1, /*allow_unused=*/true);
      inputs.insert(inputs.end(), weights.begin(), weights.end());
    }
    return results;
  }

 private:
  Tensor copy(const Tensor& tensor) const {
    return strided_ ? strided_copy(tensor.to(device_)) : tensor.to(device_).clone(MemoryFormat::Contiguous);
  }

  Tensors make_inputs(Dtype dtype, bool recorded) const {
    Tensors inputs;
    for (const Tensor& input : row_.inputs) {
      inputs.push_back(input.dtype() == kFloat64 ? copy(input.to(dtype)).requires_grad_(recorded) : copy(input));
    }
    return inputs;
  }

  Tensors run(Tensors inputs) const {
    if (!in_place_) return row_.op(inputs);
    inputs[0] = copy(inputs[0]);
    const int64_t version = inputs[0]._version();
    Tensors results = row_.in_place(inputs);
    if (!results.at(0).is_same(inputs[0])) FAIL("the in-place form returned another tensor");
    if (inputs[0]._version() <= version) FAIL("the in-place form left the version as it was");
    return results;
  }

  const OpRow& row_;
  bool in_place_;
  bool strided_;
  Device device_;
};

// Finite differences would take thousands of launches, and have checked the CPU's derivatives already.
void compare_derivatives(const Trial& trial, const Trial& on_cpu, bool twice) {
  CAPTURE(twice);
  const Tensors expected = on_cpu.derivatives(twice);
  on_every_backend([&] {
    const Tensors found = trial.derivatives(twice);
    REQUIRE(found.size() == expected.size());
    for (size_t i = 0; i < found.size(); ++i) CHECK_SAME(found[i], expected[i], kDerivativeTolerance);
  });
}

void check_form(const OpRow& row, bool in_place, bool strided) {
  CAPTURE(in_place, strided);
  const Trial trial(row, in_place, strided, chosen_device());
  trial.check_values(kFloat64, kFloat64Tolerance, false);
  if ((row.skip & kSkipFloat32) == 0) trial.check_values(kFloat32, kFloat32Tolerance, false);
  if ((row.skip & kSkipFloat32) == 0 && !strided) trial.check_bfloat16();
  if ((row.skip & kSkipGradients) != 0) return;
  trial.check_values(kFloat64, kFloat64Tolerance, true);
  if (chosen_device().is_cpu()) return on_every_backend([&] { trial.check_gradients(); });
  const Trial on_cpu(row, in_place, strided, kCPU);
  compare_derivatives(trial, on_cpu, /*twice=*/false);
  if ((row.skip & kSkipSecondGradients) == 0) compare_derivatives(trial, on_cpu, /*twice=*/true);
}

bool agree(double actual, double expected, double tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (actual == expected) return tolerance > 0 || std::signbit(actual) == std::signbit(expected);
  return std::isfinite(expected) && std::abs(actual - expected) <= tolerance * (1 + std::abs(expected));
}

}  // namespace

void check_ops(const std::vector<OpRow>& rows) {
  // Consecutive seeds take different rows, until all have had their turn. No table is left out.
  const size_t step = std::min<size_t>(rows_per_sample(), rows.size());
  for (size_t i = Catch::rngSeed() % step; i < rows.size(); i += step) {
    const OpRow& row = rows[i];
    INFO(row.name);
    for (const bool strided : {false, true}) {
      if (strided && (row.skip & kSkipStrided) != 0) continue;
      CHECK_NOTHROW(check_form(row, false, strided));
      if (row.in_place) CHECK_NOTHROW(check_form(row, true, strided));
    }
  }
}

Tensor spread(IntArrayRef sizes, double low, double high, int variant) {
  std::vector<double> elements(checked_numel(sizes, "spread"));
  // Steps of the golden ratio around a circle stay as far from each other as any can.
  double turn = 0.1 + variant * std::numbers::sqrt2;
  for (double& element : elements) {
    turn = std::fmod(turn + std::numbers::phi, 1);
    element = low + (high - low) * turn;
  }
  return shaped(elements, sizes);
}

Tensor counting(IntArrayRef sizes) {
  std::vector<double> elements(checked_numel(sizes, "counting"));
  std::iota(elements.begin(), elements.end(), 1);
  return shaped(elements, sizes);
}

Tensor reals(const TensorData& values) { return tensor(values, kFloat64); }

OpFunction gives(const TensorData& values) { return gives_all(std::vector(1, values)); }

OpFunction gives_all(const std::vector<TensorData>& results) {
  return [results](const Tensors& /*inputs*/) {
    Tensors tensors(results.size());
    std::ranges::transform(results, tensors.begin(), reals);
    return tensors;
  };
}

OpFunction each(double (*reference)(double)) {
  return for_each_element([reference](const auto& x) { return reference(x.at(0)); });
}

OpFunction each(double (*reference)(double, double)) {
  return for_each_element([reference](const auto& x) { return reference(x.at(0), x.at(1)); });
}

OpFunction each(double (*reference)(double, double, double)) {
  return for_each_element([reference](const auto& x) { return reference(x.at(0), x.at(1), x.at(2)); });
}

std::vector<double> elements_of(const Tensor& tensor) { return broadcast_elements(tensor, tensor.sizes()); }

std::string difference(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (!actual.defined() || !expected.defined()) return actual.is_same(expected) ? "" : "only one is defined";
  if (actual.dtype() != expected.dtype() || actual.sizes() != expected.sizes()) {
    return fmt::format("{} {}, not {} {}", actual.dtype(), actual.sizes(), expected.dtype(), expected.sizes());
  }
  const std::vector<double> found = elements_of(actual);
  const std::vector<double> wanted = elements_of(expected);
  for (size_t i = 0; i < found.size(); ++i) {
    if (!agree(found[i], wanted[i], tolerance)) return fmt::format("element {} is {}, not {}", i, found[i], wanted[i]);
  }
  // Doubles cannot tell large integers apart.
  return actual.dtype() != kInt64 || actual.cpu().equal(expected.cpu()) ? "" : "the lowest digits differ";
}

}  // namespace astern::test
