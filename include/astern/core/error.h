#pragma once

#include <stdexcept>

#pragma GCC visibility push(default)
namespace astern {

/// A mistake in how the library was called. The message names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  /// The same as `what()`, which never holds a backtrace.
  const char* what_without_backtrace() const noexcept { return what(); }
};

/// A fault in the library itself.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace astern
#pragma GCC visibility pop
