// A program's memory, its faults and its descriptions.
#include <cmath>
#include <limits>

#include "astern/core/log.h"
#include "astern/core/memory.h"
#include "test/compiler/harness.h"
#include "test/support/catch.h"

namespace astern::test {
namespace {

using ir::Call;

Arrays compile_and_run(const Arrays& inputs, const Body& body) {
  const Trace trace(inputs, body);
  return trace.run(*native_compiler()->compile(trace.graph()), inputs);
}

Trace doubling(double factor = 2) {
  return {{sample({2, 3})}, [=](const Arrays& in) { return Arrays{sum(transpose(in[0]) * factor, 2)}; }};
}

}  // namespace

TEST_CASE("An update of a parameter is one kernel, stored in place after the parameter's readers") {
  const auto program = check_everywhere({sample({3, 3}), sample({3, 3}, kFloat32, 2)}, [](const Arrays& in) {
    const Array updated = in[0] - in[1] * 0.5;
    const Array reader = prim::matmul(in[0], in[1]);
    assign(in[0], updated);
    return Arrays{reader};
  });
  CHECK(program->num_kernels() == 2);
  CHECK(program->to_string().find("arena") == std::string::npos);
}

TEST_CASE("A shifted copy within one input reads the old elements") {
  const Array x = array_of({1, 2, 3, 4}, {4});
  compile_and_run({x}, [](const Arrays& in) {
    assign(slice(in[0], 0, 1, 3), clone(slice(in[0], 0, 0, 3)));
    return Arrays{};
  });
  CHECK(elements(x) == Numbers{1, 1, 2, 3});
}

TEST_CASE("Two inputs can be swapped, and their old contents returned") {
  const Arrays inputs{array_of({1, 2}, {2}), array_of({3, 4}, {2})};
  const Arrays outputs = compile_and_run(inputs, [](const Arrays& in) {
    const Array old = clone(in[0]);
    assign(in[0], in[1]);
    assign(in[1], old);
    return Arrays{old, clone(old)};
  });
  CHECK(elements(inputs[0]) == Numbers{3, 4});
  CHECK(elements(inputs[1]) == Numbers{1, 2});
  CHECK(elements(outputs[0]) == Numbers{1, 2});
  CHECK(elements(outputs[1]) == Numbers{1, 2});
  CHECK(outputs[0].data() != outputs[1].data());
}

TEST_CASE("Signed zeros and NaN survive the passes") {
  const Array x = array_of({-0.0, std::numeric_limits<double>::infinity()}, {2});
  const Arrays outputs =
      compile_and_run({x}, [](const Arrays& in) { return Arrays{in[0] + 0.0, in[0] + -0.0, in[0] * 0.0}; });
  CHECK_FALSE(std::signbit(elements(outputs[0])[0]));
  CHECK(std::signbit(elements(outputs[1])[0]));
  CHECK(std::isnan(elements(outputs[2])[1]));
}

TEST_CASE("A bad index throws before any input changes, even if it is not used") {
  const Arrays inputs{array_of({1, 2}, {2}), array_of({0, 7}, {2}, kInt64)};
  const bool uses_good_index = GENERATE(false, true);
  CHECK_ERROR(compile_and_run(inputs,
                              [&](const Arrays& in) {
                                assign(in[0], in[0] + 1);
                                const Array checked = apply(Op::kCheckIndex, in[1], Array::number(3));
                                return uses_good_index ? Arrays{slice(checked, 0, 0, 1) + 1} : Arrays{};
                              }),
              "7");
  CHECK(elements(inputs[0]) == Numbers{1, 2});
}

TEST_CASE("A run allocates one arena, which intermediates share, and its outputs") {
  const Arrays inputs{sample({16, 16})};
  constexpr int64_t kMatrixBytes = 1024;
  const Trace trace(inputs, [](const Arrays& in) {
    Array power = in[0];
    for (int i = 0; i < 10; ++i) power = prim::matmul(power, in[0]);
    return Arrays{power};
  });
  const auto program = reference_compiler()->compile(trace.graph());
  memory::reset_peak();
  const memory::Stats before = memory::stats();
  trace.run(*program, inputs);
  CHECK(memory::stats().allocations - before.allocations == 2);
  CHECK(memory::stats().peak_bytes - before.live_bytes == 3 * kMatrixBytes);
}

TEST_CASE("An input is released after its last use, before later outputs are made") {
  Arrays inputs{sample({64, 16})};
  const Trace trace(inputs, [](const Arrays& in) {
    const Array row = sum(in[0], 1);
    return Arrays{prim::matmul(expand(row, {64, 16}), expand(row, {16, 16}))};
  });
  const auto program = reference_compiler()->compile(trace.graph());
  std::vector<compiler::InputMemory> bound{{inputs[0].data(), inputs[0].storage()}};
  inputs.clear();
  std::vector<std::shared_ptr<Storage>> outputs;
  memory::reset_peak();
  const int64_t before = memory::stats().live_bytes;
  program->impl()->executable(0)->run(bound, outputs);
  CHECK(bound[0].holder == nullptr);
  CHECK(memory::stats().peak_bytes - before == 64);
}

TEST_CASE("A graph of 100,000 nodes compiles") {
  const Arrays inputs{array_of({1, 0, 0, 1}, {2, 2}), array_of({0, 0, 0, 0}, {2, 2})};
  const Trace trace(inputs, [](const Arrays& in) {
    Array x = in[0];
    for (int step = 0; step < 20000; ++step) {
      x = prim::matmul(x, in[0]) + in[0];
      const Array row = slice(in[1], 0, step % 2, 1);
      assign(row, row + sum(x, 1) * 0.0 + 1);
    }
    return Arrays{x};
  });
  CHECK(trace.graph().num_nodes() >= 100000);
  CHECK(elements(trace.run(*reference_compiler()->compile(trace.graph()), inputs)[0]) == Numbers{20001, 0, 0, 20001});
  CHECK(elements(inputs[1]) == Numbers(4, 10000));
}

TEST_CASE("Graphs and programs describe their kernels and calls") {
  auto impl = std::make_shared<compiler::GraphImpl>();
  impl->segments = {{pack(*doubling().dataflow), Call{Call::Kind::kTensorHook, "", R"(hook "a\b")"}},
                    {nullptr, Call{Call::Kind::kNode, "Square", "Square"}}};
  const Graph graph(impl);
  const auto program = native_compiler()->compile(graph);
  CHECK(program->impl()->source == impl);
  CHECK(program->impl()->executable(1) == nullptr);
  CHECK(graph.num_nodes() == 2);
  CHECK(graph.num_hooks() == 1);
  CHECK(program->num_hook_calls() == 1);
  CHECK_CONTAINS(graph.to_string(), "%3 = mul(%0@0[1, 3], 2) : float32[3, 2] with strides [1, 3]\n");
  CHECK(program->to_string() == R"(segment 0:
  %0 = input(0) : float32[6]
  kernel 0: loops [2, 3], reducing [0]
    %2 = mul(%0, 2) : float32[6]
    %3 = sum(%2@0[1, 3], dims [1]) : float32[3, 2] -> output 0
  return %3
call hook "a\b"
call Square
)");
  CHECK_CONTAINS(graph.to_dot(), R"(callee_0 [label="hook \"a\\b\"", shape=ellipse];)");
  CHECK_CONTAINS(program->to_dot(), "reducing [0]\";\n    value_0_2;\n    value_0_3;\n  }");
}

TEST_CASE("The graph channel shows a dataflow before and after the passes") {
  std::string log;
  set_log_sink([&](LogLevel, std::string_view, std::string_view line) { log += line; });
  set_log_channels("graph");
  reference_compiler()->compile(doubling().graph());
  set_log_channels("");
  set_log_sink(nullptr);
  CHECK_CONTAINS(log, "before the passes:\n  %0 = input(0)");
  CHECK_CONTAINS(log, "kernel 0");
}

TEST_CASE("Two recordings differ where a constant changed") {
  CHECK_FALSE(difference(*doubling().dataflow, *doubling().dataflow).has_value());
  CHECK(difference(*doubling().dataflow, *doubling(2.5).dataflow).value() ==
        "`%2 = constant(2) : float64[1]` is now `%2 = constant(2.5) : float64[1]`");
}

}  // namespace astern::test
