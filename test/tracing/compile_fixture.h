#pragma once

#include "core/scoped_value.h"
#include "engine/pass.h"
#include "engine/thread_state.h"
#include "test/tracing/fixture.h"

namespace astern::test {

/// A frozen function that may not fall back.
template <class Fn>
auto strictly(Fn fn) {
  return compile(std::move(fn), {.strict = true, .frozen = true});
}

/// Backward passes are eager, as with no guard, but compiled functions stay compiled.
class EagerBackward {
  struct Runner final : engine::PassRunner {
    void run(engine::Pass& pass) override { engine::eager_runner()->run(pass); }
  };

  ScopedValue<std::shared_ptr<engine::PassRunner>> runner_{engine::thread_state().runner, std::make_shared<Runner>()};
};

}  // namespace astern::test

/// As `BACKWARD_TEST`, whose eager round would run compiled functions plainly.
#define FUNCTION_TEST(name) FUNCTION_TEST_AT(name, __LINE__)
#define FUNCTION_TEST_AT(name, line) FUNCTION_TEST_BODY(name, line)
#define FUNCTION_TEST_BODY(name, line)                           \
  void body_##line();                                            \
  TEST_CASE(name) {                                              \
    {                                                            \
      const ::astern::test::EagerBackward eager_engine;          \
      body_##line();                                             \
    }                                                            \
    const ::astern::CompiledAutograd compiled({.strict = true}); \
    body_##line();                                               \
  }                                                              \
  void body_##line()
