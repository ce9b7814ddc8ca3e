// Small helpers that LibTorch programs use.
#pragma once

#include <concepts>
#include <optional>
#include <sstream>
#include <string>

#include "astern/core/error.h"

#pragma GCC visibility push(default)
namespace astern {

/// Standard names that such programs expect in the library's namespace.
using std::make_optional;
using std::nullopt_t;

/// What the arguments print as, one after another.
template <class... Args>
std::string str(const Args&... args) {
  std::ostringstream out;
  ((out << args), ...);
  return out.str();
}

/// Counts up from `begin` to just before `end`. It is its own iterator.
template <std::integral T>
class IntegerRange {
 public:
  /// Empty if `end` is below `begin`.
  constexpr IntegerRange(T begin, T end) : next_(begin), end_(end < begin ? begin : end) {}

  /// What a range-based `for` needs, and no more.
  constexpr IntegerRange begin() const { return *this; }
  constexpr IntegerRange end() const { return {end_, end_}; }
  constexpr T operator*() const { return next_; }
  constexpr IntegerRange& operator++() {
    ++next_;
    return *this;
  }
  constexpr bool operator==(const IntegerRange&) const = default;

 private:
  T next_;
  T end_;
};

/// For loops: `for (const auto i : irange(n))`. The values have the type of `end`.
template <std::integral Begin, std::integral T>
constexpr IntegerRange<T> irange(Begin begin, T end) {
  return {static_cast<T>(begin), end};
}
template <std::integral T>
constexpr IntegerRange<T> irange(T end) {
  return {T{}, end};
}

}  // namespace astern
#pragma GCC visibility pop

/// Unless `condition` holds, throws an `Error` whose message is `str` of the other arguments, or else the condition.
#define ASTERN_CHECK(condition, ...)                                                                \
  do {                                                                                              \
    if (!(condition)) {                                                                             \
      const ::std::string astern_message = ::astern::str(__VA_ARGS__);                              \
      throw ::astern::Error(astern_message.empty() ? "check failed: " #condition : astern_message); \
    }                                                                                               \
  } while (false)

/// Unless `a op b` holds, throws an `Error` that shows both values. Each is evaluated once.
#define ASTERN_CHECK_ORDER(a, op, b)                                                                               \
  [](const auto& astern_a, const auto& astern_b) {                                                                 \
    ASTERN_CHECK(astern_a op astern_b, "check failed: " #a " " #op " " #b " (", astern_a, " and ", astern_b, ")"); \
  }(a, b)
