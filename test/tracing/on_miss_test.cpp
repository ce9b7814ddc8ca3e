// What happens around a miss: who compiles, who waits, and when the code goes again.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <thread>

#include "core/background.h"
#include "kernels/cpu/linked_code.h"
#include "test/tracing/compile_fixture.h"

namespace astern::test {
namespace {

// It holds each compilation until it is opened.
class Gate final : public Compiler {
 public:
  std::shared_ptr<const Program> compile(const Graph& graph) override {
    ++calls;
    calls.notify_all();
    is_open.wait(false);
    if (refuses) throw Error("not today");
    return native_compiler()->compile(graph);
  }

  void open() {
    is_open = true;
    is_open.notify_all();
  }
  void open_and_finish() {
    open();
    const auto is_done = std::make_shared<std::latch>(1);
    REQUIRE(run_in_background([is_done] { is_done->count_down(); }));
    is_done->wait();
  }

  std::atomic<int> calls = 0;
  std::atomic<bool> is_open = false, refuses = false;
};

struct Gated : Compiled {
  ~Gated() { gate->open_and_finish(); }

  std::shared_ptr<Gate> gate = std::make_shared<Gate>();
  CompileOptions background{.compiler = gate, .on_miss = OnMiss::kBackground, .strict = true, .frozen = true};
};

Tensor gradient_of_cubes(int64_t size) {
  const Tensor x = full({size}, 2.0, kFloat64).requires_grad_();
  (x * x * x).sum().backward();
  return x.grad();
}

void on_threads(int count, const std::function<void()>& work) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back([&] { start.arrive_and_wait(), work(); });
}

TEST_CASE_METHOD(Gated, "in the background, passes are eager until the code is ready") {
  const CompiledAutograd compiled(background);
  for (int pass = 0; pass < 3; ++pass) CHECK_VALUES(gradient_of_cubes(1), {12.0});
  CHECK_STATS(0, 1);
  CHECK(cache::stats().fallbacks == 3);
  CHECK_CONTAINS(cache::last_miss(), "compiling in the background");
  gate->open_and_finish();
  CHECK_VALUES(gradient_of_cubes(1), {12.0});
  CHECK_STATS(1, 1);
  CHECK(gate->calls == 1);
  CHECK(warnings == "");
}

TEST_CASE_METHOD(Compiled, "a compilation that takes over a second says so before it ends") {
  struct Slow final : Compiler {
    explicit Slow(const std::string& warnings) : warnings_(warnings) {}
    std::shared_ptr<const Program> compile(const Graph& graph) override {
      std::this_thread::sleep_for(std::chrono::milliseconds(1010));
      std::shared_ptr<const Program> program = native_compiler()->compile(graph);
      CHECK(count_of(warnings_, "still compiling the cubes") == 1);
      return program;
    }
    const std::string& warnings_;
  };
  const CompiledAutograd compiled({.name = "the cubes", .compiler = std::make_shared<Slow>(warnings)});
  CHECK_VALUES(gradient_of_cubes(1), {12.0});
  CHECK_STATS(0, 1);
}

TEST_CASE_METHOD(Gated, "a step that is compiled in the background updates once a call throughout") {
  const Tensor w = leaf({0.0});
  optim::SGD optimizer({w}, optim::SGDOptions(1).momentum(0.5));
  const auto step = compile([&] { optimizer.zero_grad(), w.sum().backward(), optimizer.step(); }, background);
  const EagerBackward eager_engine;
  step(), step();
  gate->open_and_finish();
  step(), step();
  CHECK_VALUES(w.detach(), {-(1 + 1.5 + 1.75 + 1.875)});
  CHECK_STATS(2, 1);
}

TEST_CASE_METHOD(Gated, "a function's backward does not wait for its code either") {
  const ScopedValue no_guard(engine::thread_state().runner, nullptr);
  const Tensor x = leaf({3.0});
  const auto square = compile([](In a) { return a * a; }, background);
  square(x);
  gate->open_and_finish();
  gate->is_open = false;
  square(x).backward();
  gate->open_and_finish();
  square(x).backward();
  CHECK_VALUES(x.grad(), {12.0});
  CHECK(gate->calls == 2);
}

TEST_CASE_METHOD(Gated, "a checkpoint's two runs agree however soon the code is ready") {
  const OnMiss on_miss = GENERATE(OnMiss::kBackground, OnMiss::kThrow);
  const EagerBackward eager_engine;
  const auto square = compile([](In a) { return (a + 1).pow(2); }, {.on_miss = on_miss, .frozen = true});
  const Tensor x = leaf({0.5}), y = checkpoint(square, x) + checkpoint(square, x);
  gate->open_and_finish();
  y.backward();
  CHECK_VALUES(x.grad(), {6.0});
}

TEST_CASE_METHOD(Gated, "a pass whose hook has left another layout does not wait for its variant") {
  const CompiledAutograd compiled(background);
  const auto gradient = [] {
    const Tensor x = zeros({2, 2}, kFloat64).requires_grad_(), y = x.exp();
    y.register_hook([](In grad) { return (grad * counting({2, 2})).t(); });
    y.sum().backward();
    return x.grad();
  };
  const Tensor expected = gradient();
  gate->open_and_finish();
  gate->is_open = false;
  CHECK_SAME(gradient(), expected);
  gate->open_and_finish();
  CHECK_SAME(gradient(), expected);
  CHECK(gate->calls == 2);
  CHECK(cache::stats().fallbacks == 2);
}

TEST_CASE_METHOD(Gated, "a failure in the background reaches the next pass, and can be got over") {
  const CompiledAutograd compiled(background);
  gate->refuses = true;
  gradient_of_cubes(1);
  gate->open_and_finish();
  CHECK_ERROR(gradient_of_cubes(1), "not today");
  gate->refuses = false;
  CHECK_VALUES(gradient_of_cubes(1), {12.0});
}

TEST_CASE_METHOD(Gated, "a forked child compiles what its parent was still compiling") {
  const CompiledAutograd compiled(background);
  gradient_of_cubes(1);
  gate->calls.wait(0);
  const pid_t child = fork();
  if (child == 0) {
    gate->is_open = true;
    const CompiledAutograd blocking({.compiler = gate});
    _exit(gradient_of_cubes(1).item<double>() == 12 && cache::stats().hits == 1 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

TEST_CASE_METHOD(Compiled, "kThrow refuses a miss after a warm-up under another guard, and changes nothing") {
  gradient_of_cubes(2);
  const CompiledAutograd frozen({.on_miss = OnMiss::kThrow});
  const Tensor x = leaf({1, 2, 3}), loss = (x * x * x).sum();
  CHECK_ERROR(loss.backward(), "kThrow: node 0 (SumBackward0): input was float64 [2], now float64 [3]");
  CHECK_FALSE(x.grad().defined());
  CHECK_VALUES(gradient_of_cubes(2), {12, 12});
  const EagerAutograd eager;
  loss.backward();
  CHECK_VALUES(x.grad(), {3, 12, 27});
}

TEST_CASE_METHOD(Compiled, "kThrow's own warm-up lasts until the first hit") {
  const CompiledAutograd frozen({.on_miss = OnMiss::kThrow});
  const auto twice = compile([](In x) { return x * 2; }, {.on_miss = OnMiss::kThrow, .frozen = true});
  for (const int64_t size : {2, 3, 2, 3}) twice(gradient_of_cubes(size));
  CHECK_ERROR(gradient_of_cubes(4), "now float64 [4]");
  CHECK_ERROR(twice(ones({4})), "tensor argument 0: it was float64 [3], now float32 [4]");
}

TEST_CASE_METHOD(Compiled, "a frozen function that has to run stays within its warm-up's programs") {
  const Tensor w = leaf({1, 2});
  optim::Adam optimizer({w}, 0.1);
  const auto step = [&] {
    optimizer.zero_grad();
    w.index_select(0, randint(2, {2})).sum().backward();
    optimizer.step();
    return w * 2;
  };
  const auto frozen = compile(step, {.on_miss = OnMiss::kThrow, .frozen = true});
  for (int call = 0; call < 20; ++call) CHECK_NOTHROW(frozen());
}

TEST_CASE_METHOD(Gated, "threads that miss on one signature compile it once") {
  constexpr int kThreads = 8;
  gate->open();
  set_log_channels("");
  std::atomic<int> right = 0;
  SECTION("a backward pass") {
    on_threads(kThreads, [&] {
      const CompiledAutograd compiled({.compiler = gate});
      right += gradient_of_cubes(1).item<double>() == 12;
    });
  }
  SECTION("a function") {
    const auto function = compile([](In x) { return x.exp().log1p() * 0 + 12; }, {.compiler = gate, .frozen = true});
    on_threads(kThreads, [&] { right += function(ones({1})).item<double>() == 12; });
  }
  CHECK(right == kThreads);
  CHECK(gate->calls == 1);
  CHECK_STATS(kThreads - 1, 1);
}

TEST_CASE("a function may wait for a thread that misses on the same call") {
  std::latch both_inside(2);
  const auto function = strictly([&](In x) { return both_inside.arrive_and_wait(), x * 2; });
  std::atomic<int> total = 0;
  on_threads(2, [&] { total += function(ones({1})).item<int>(); });
  CHECK(total == 4);
}

TEST_CASE("a function keeps as many shortcuts as the cache keeps programs") {
  const LogCapture log;
  cache::clear();
  const auto twice = strictly([](In x) { return x * 2; });
  for (int64_t call = 0; call < 600; ++call) twice(ones({1 + call % 300}));
  CHECK_STATS(300, 300);
}

TEST_CASE("programs may be evicted while other threads run them") {
  const LogCapture log;
  cache::set_capacity(1);
  std::atomic<int> next = 0, wrong = 0;
  on_threads(4, [&] {
    const CompiledAutograd compiled({.strict = true});
    const auto function = strictly([](In x, int64_t times) {
      Tensor y = x;
      for (int64_t i = 0; i < times; ++i) y = y + x;
      return y;
    });
    for (int pass = 0; pass < 100; ++pass) {
      const int64_t times = 1 + next++ % 5;
      wrong += function(gradient_of_cubes(times), times).sum().item<int64_t>() != 12 * times * (times + 1);
    }
  });
  cache::set_capacity(1024);
  CHECK(wrong == 0);
  CHECK(cache::stats().evictions > 100);
}

TEST_CASE_METHOD(Compiled, "machine code goes with the last program that needs it") {
  const Tensor x = ones({4});
  const auto run_chain = [&](int length) {
    strictly([&](In a) {
      Tensor y = a;
      for (int i = 0; i < length; ++i) y = y.sin().abs();
      return y;
    })(x);
  };
  cache::set_capacity(2);
  run_chain(1), run_chain(2);
  const int64_t before = kernels::cpu::LinkedCode::count();
  for (int length = 3; length < 9; ++length) run_chain(length);
  cache::set_capacity(1024);
  CHECK(kernels::cpu::LinkedCode::count() == before);
  cache::clear();
  CHECK(kernels::cpu::LinkedCode::count() == before - 1);  // `last_program()` has the other.
}

}  // namespace
}  // namespace astern::test
