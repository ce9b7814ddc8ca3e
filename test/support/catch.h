// Catch2, whether the system has version 2 or 3.
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <string>

#include "astern/core/error.h"

namespace astern::test {

/// The message of the `Error` that `action` throws, or "no error".
template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace astern::test

#define CHECK_CONTAINS(text, part)                     \
  do {                                                 \
    const std::string whole_text = (text);             \
    CAPTURE(whole_text);                               \
    CHECK(whole_text.find(part) != std::string::npos); \
  } while (false)

/// The expression must throw an `Error` whose message holds `part`.
#define CHECK_ERROR(expression, part) CHECK_CONTAINS(::astern::test::error_of([&] { (void)(expression); }), part)
