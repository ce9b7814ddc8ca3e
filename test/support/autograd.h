// What tests of backward passes share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "astern/astern.h"
#include "test/support/backends.h"
#include "test/support/catch.h"
#include "test/support/op_table.h"

namespace astern::test {

using autograd::AutogradContext;
using autograd::Function;
using Events = std::vector<std::string>;

/// A float64 leaf that requires gradients.
inline Tensor leaf(const TensorData& values) { return reals(values).requires_grad_(); }

/// Passes its input on, and gives it an undefined gradient.
struct DropGradient : Function<DropGradient> {
  static Tensor forward(AutogradContext*, In x) { return x.clone(); }
  static variable_list backward(AutogradContext*, const variable_list&) { return {Tensor()}; }
};

/// Collects what is logged while it exists.
class LogCapture {
 public:
  LogCapture() {
    set_log_sink([this](LogLevel, std::string_view, std::string_view line) { text_.append(line).append("\n"); });
  }
  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;
  ~LogCapture() { set_log_sink(nullptr); }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// Empty if the tensor is float64 and has these elements, up to rounding.
inline std::string difference_from(const Tensor& actual, const TensorData& expected) {
  return difference(actual, reals(expected), 1e-12);
}

}  // namespace astern::test

#define CHECK_VALUES(...) CHECK(::astern::test::difference_from(__VA_ARGS__) == "")

/// A test whose body is given to `on_every_backend`. It runs several times, so it must keep no state outside itself.
#define BACKWARD_TEST(name) BACKWARD_TEST_AT(name, __LINE__)
#define BACKWARD_TEST_AT(name, line) BACKWARD_TEST_BODY(name, line)
#define BACKWARD_TEST_BODY(name, line)                               \
  void body_##line();                                                \
  TEST_CASE(name) { ::astern::test::on_every_backend(body_##line); } \
  void body_##line()
