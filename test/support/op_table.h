// Ops are tested as rows of a table, so that a new op costs one row:
//
//   check_ops({
//       {"exp", [](In x) { return x.exp(); }, {spread({2, 3})}, each(std::exp), "ExpBackward0"},
//       {"t", [](In x) { return x.t(); }, {counting({2, 2})}, gives({{1, 3}, {2, 4}}), "TBackward0"},
//   });
//
// Turn the formatter off around a table, or it gives each field a line.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "astern/astern.h"
#include "test/support/catch.h"

namespace astern::test {

using In = const Tensor&;
using Tensors = std::vector<Tensor>;

/// Any lambda that takes some `In`s, or one `const Tensors&`, and returns a tensor or a vector of them.
class OpFunction {
 public:
  OpFunction() = default;
  template <class Lambda>
    requires requires { &Lambda::operator(); } && (!std::is_same_v<Lambda, OpFunction>)
  OpFunction(const Lambda& lambda) {
    // Through a pointer, lambdas of one signature share their instantiations, which keeps tables quick to compile.
    if constexpr (requires { +lambda; }) {
      adapt(std::function(+lambda));
    } else {
      adapt(std::function(lambda));
    }
  }

  explicit operator bool() const { return static_cast<bool>(call_); }
  Tensors operator()(const Tensors& inputs) const { return call_(inputs); }

 private:
  template <class Result, class... Args>
  void adapt(const std::function<Result(Args...)>& function) {
    call_ = [function](const Tensors& inputs) {
      if constexpr ((std::is_same_v<Args, const Tensors&> || ...)) {
        return Tensors{function(inputs)};
      } else {
        return [&]<size_t... I>(std::index_sequence<I...>) {
          return Tensors{function(inputs.at(I)...)};
        }(std::index_sequence_for<Args...>());
      }
    };
  }

  std::function<Tensors(const Tensors&)> call_;
};

/// What a row leaves out. They combine with `|`.
enum Skip : uint8_t {
  kSkipNothing = 0,
  kSkipGradients = 1,        ///< The results need not have a history.
  kSkipSecondGradients = 2,  ///< LibTorch cannot differentiate the op twice.
  kSkipStrided = 4,          ///< The op depends on its inputs' layout.
  kSkipFloat32 = 8,          ///< The op holds float64 constants, or is too ill-conditioned.
};

struct OpRow {
  std::string name;
  OpFunction op;
  /// The float64 ones are differentiated. Those of any other dtype are passed as they are.
  Tensors inputs;
  /// `gives`, `each`, or a lambda that computes the same from the inputs in another way.
  OpFunction expected;
  /// The name of the first result's node. If empty, it is not checked.
  std::string node = {};
  /// The in-place form, if there is one. It must change and return its first input, which is a copy and no leaf.
  OpFunction in_place = {};
  unsigned skip = kSkipNothing;
};

/// For each row, on contiguous inputs and on permuted ones with gaps: checks the results' shapes and values, in
/// float64, float32 and (if contiguous) bfloat16, and that the inputs are unchanged. Then, on every back end, checks
/// first and second derivatives against finite differences. That takes time quadratic in the number of elements, so
/// keep inputs small.
///
/// If `chosen_device()` is a GPU the op runs there, and its derivatives are checked against the CPU's. Tag the test
/// [table], so that it is run that way too.
void check_ops(const std::vector<OpRow>& rows);

// Inputs. All are float64.

/// Values between `low` and `high`, well apart and in no order. Another `variant` gives other values.
Tensor spread(IntArrayRef sizes, double low = -2, double high = 2, int variant = 0);
/// 1, 2, 3, ... in row-major order.
Tensor counting(IntArrayRef sizes);
Tensor reals(const TensorData& values);

// Expected results.

/// These values, or one such list for each result.
OpFunction gives(const TensorData& values);
OpFunction gives_all(const std::vector<TensorData>& results);

/// `reference` applied to each element of the broadcast inputs.
OpFunction each(double (*reference)(double));
OpFunction each(double (*reference)(double, double));
OpFunction each(double (*reference)(double, double, double));

// Comparing tensors outside a table.

/// The elements in row-major order.
std::vector<double> elements_of(const Tensor& tensor);

/// Empty if the two have the same dtype, shape and elements, on whatever devices, and otherwise how they differ. NaN
/// equals NaN. With no `tolerance` the signs of zeros count; with one, elements may differ by `tolerance * (1 +
/// |expected|)`.
std::string difference(const Tensor& actual, const Tensor& expected, double tolerance = 0);

}  // namespace astern::test

/// Takes `difference`'s arguments.
#define CHECK_SAME(...) CHECK(::astern::test::difference(__VA_ARGS__) == "")
