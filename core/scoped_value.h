#pragma once

#include <type_traits>
#include <utility>

namespace astern {

/// Gives a variable another value until it is destroyed.
template <class T>
class ScopedValue {
 public:
  [[nodiscard]] ScopedValue(T& variable, std::type_identity_t<T> value)
      : variable_(variable), before_(std::exchange(variable, std::move(value))) {}
  ScopedValue(const ScopedValue&) = delete;
  ScopedValue& operator=(const ScopedValue&) = delete;
  ~ScopedValue() { variable_ = std::move(before_); }

  const T& before() const { return before_; }

 private:
  T& variable_;
  T before_;
};

}  // namespace astern
