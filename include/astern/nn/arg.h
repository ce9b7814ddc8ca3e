#pragma once

#include <utility>

/// Declares a field of an options struct: `name()` reads it, and `name(value)` sets it and returns the struct, so that
/// calls chain. A default value may follow. The members after it are private.
#define ASTERN_ARG(Type, name)                 \
 public:                                       \
  auto name(Type value) -> decltype(*this) {   \
    name##_ = std::move(value);                \
    return *this;                              \
  }                                            \
  const Type& name() const { return name##_; } \
  Type& name() { return name##_; }             \
                                               \
 private:                                      \
  Type name##_
