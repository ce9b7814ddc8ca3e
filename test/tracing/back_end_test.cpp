// A back end of the user's, written with the public headers alone.
#include <stdexcept>

#include "examples/interpreter.h"
#include "test/tracing/fixture.h"

namespace astern::test {
namespace {

using Segments = std::vector<ir::Segment>;
using Functions = std::vector<SegmentFunction>;
using Sizes = std::vector<int64_t>;

class BackEnd final : public Compiler {
 public:
  explicit BackEnd(std::function<Functions(const Segments&)> choose) : choose_(std::move(choose)) {}
  std::shared_ptr<const Program> compile(const Graph& graph) override {
    return make_program(graph, choose_(graph.segments()));
  }

 private:
  std::function<Functions(const Segments&)> choose_;
};

// The graph of the one thing that `work` compiles with these options.
Segments segments_of(const std::function<void(const CompileOptions&)>& work) {
  Segments found;
  const auto look = [&](const Segments& segments) { return Functions((found = segments).size()); };
  work({.compiler = std::make_shared<BackEnd>(look), .strict = true, .frozen = true});
  return found;
}

const ir::Operation& only(const ir::Segment& segment, std::string_view kind) {
  REQUIRE(std::ranges::count(segment.operations, kind, &ir::Operation::kind) == 1);
  return *std::ranges::find(segment.operations, kind, &ir::Operation::kind);
}

// Interprets each segment, and lets `spoil` change what goes in and comes out.
std::shared_ptr<Compiler> spoiled(const std::function<void(const Tensors& inputs, Tensors& results)>& spoil) {
  return std::make_shared<BackEnd>([spoil](const Segments& segments) {
    Functions functions;
    for (const ir::Segment& segment : segments) {
      functions.emplace_back([segment, spoil](const Tensors& inputs) {
        Tensors results = interpreter::run(segment, inputs);
        spoil(inputs, results);
        return results;
      });
    }
    return functions;
  });
}

TEST_CASE("a fault in a back end's own ops is not taken for one of a traced hook") {
  const LogCapture log;
  set_log_channels("graph");
  const auto faulty = [](const Segments&) {
    return Functions{[](const Tensors&) { return Tensors{div(tensor({1}), tensor({0}), "trunc")}; }};
  };
  const CompiledAutograd compiled({.compiler = std::make_shared<BackEnd>(faulty)});
  const Tensor x = leaf({1, 2});
  x.register_hook(traced([](In grad, In order) { return grad.index_select(0, order); }, tensor({1, 0})));
  CHECK_ERROR(x.exp().sum().backward(), "the back end's function for segment 0 has failed");
  set_log_channels("");
  CHECK_CONTAINS(log.text(), "segment 0, for the back end's own function");
}

TEST_CASE("a graph shows its operations, with their operands, layouts and attributes") {
  const Tensor a = counting({3, 2}), b = counting({3, 4});
  const Segments segments = segments_of([&](const CompileOptions& options) {
    compile([](In a, In b) { return a.t().mm(b).t().exp().sum(1); }, options)(a, b);
  });
  REQUIRE(segments.size() == 1);
  const ir::Segment& segment = segments[0];
  CHECK(segment.operations.size() == 3);
  CHECK_FALSE(segment.call);

  const ir::Operation& product = only(segment, "matmul");
  CHECK(product.get<int64_t>("depth") == 3);
  CHECK(product.operands[0].value == segment.inputs[0]);
  CHECK(product.operands[0].sizes == Sizes{2, 3});
  CHECK(product.operands[0].strides == Sizes{1, 2});
  CHECK(product.operands[1].sizes == Sizes{3, 4});
  CHECK_ERROR(product.attribute("op"), "an operation of kind \"matmul\" has no attribute \"op\"");

  const ir::Operation& map = only(segment, "map");
  CHECK(map.get<std::string>("op") == "exp");
  CHECK(map.get<Dtype>("compute") == kFloat64);
  CHECK(map.results[0].sizes == Sizes{4, 2});
  CHECK(map.results[0].strides == Sizes{1, 4});

  const ir::Operation& sum = only(segment, "reduce");
  CHECK(sum.get<Sizes>("dims") == Sizes{1});
  CHECK(sum.results[0].sizes == Sizes{4, 1});
  CHECK(segment.results == std::vector{sum.results[0].value});
  CHECK(segment.values[segment.results[0]].size == 4);
  CHECK(segment.values[segment.results[0]].dtype == kFloat64);
}

TEST_CASE("a graph shows an operation's several results, a convolution's fields, and what is written in place") {
  const Tensor images = counting({1, 4, 5}), weight = counting({6, 2, 3}), total = reals({0, 0, 0});
  const Segments segments = segments_of([&](const CompileOptions& options) {
    const auto step = [&] {
      const auto [values, indices] = conv1d(images, weight, {}, 2, 1, 1, 2).topk(2);
      total.slice(0, 0, 3, 2).add_(values.sum());
      return indices;
    };
    compile(step, options)();
  });
  const ir::Segment& segment = segments.at(0);
  const ir::Operation& convolution = only(segment, "convolution");
  CHECK(convolution.get<std::string>("result") == "output");
  CHECK(convolution.get<int64_t>("groups") == 2);
  CHECK(convolution.get<Sizes>("stride") == Sizes{2});
  CHECK(convolution.operands[1].sizes == Sizes{6, 2, 3});
  CHECK(convolution.results[0].sizes == Sizes{1, 6, 3});

  const ir::Operation& sort = only(segment, "sort");
  CHECK(sort.get<bool>("descending"));
  REQUIRE(sort.results.size() == 2);
  CHECK(segment.values[sort.results[0].value].dtype == kInt64);
  CHECK(segment.values[sort.results[1].value].dtype == kFloat64);

  const ir::Operation& update = only(segment, "update");
  REQUIRE(segment.written_inputs.size() == 1);
  CHECK(update.base == segment.inputs[segment.written_inputs[0]]);
  CHECK(update.results[0].strides == Sizes{2});
  CHECK(segment.results.back() == update.results[0].value);
}

struct Opaque : Function<Opaque> {
  static Tensor forward(AutogradContext*, In x) { return x * 2; }
  static variable_list backward(AutogradContext*, const variable_list& grads) { return {grads[0] * 2}; }
};

TEST_CASE("a graph shows its lifted hooks, with their kinds and names") {
  const Tensor x = leaf({1, 2}), y = Opaque::apply(x), loss = y.sin().sum();
  loss.grad_fn()->register_prehook([](const variable_list&) {}, "before");
  loss.grad_fn()->register_hook([](const variable_list&, const variable_list&) {}, "after");
  y.register_hook([](In) {}, "clip");
  y.register_hook(traced([](In grad) { return grad * 2; }), "inlined");
  x.register_post_accumulate_grad_hook([](In) {});
  register_bucket_hook(x, 1, [](const GradBucket&) {}, "send");
  std::vector<std::pair<ir::Call::Kind, std::string>> calls;
  for (const ir::Segment& segment : segments_of([&](const CompileOptions& options) {
         const CompiledAutograd compiled(options);
         loss.backward();
       })) {
    if (segment.call) calls.emplace_back(segment.call->kind, segment.call->name);
  }
  using enum ir::Call::Kind;
  CHECK(calls == decltype(calls){{kPreHook, "before"},
                                 {kPostHook, "after"},
                                 {kTensorHook, "clip"},
                                 {kNode, y.grad_fn()->name()},
                                 {kPostAccumulateGradHook, ""},
                                 {kBucketHook, "send"}});
}

TEST_CASE_METHOD(Compiled, "a back end's segments and native ones share a program, its hooks, the cache and the log") {
  const auto back_end = std::make_shared<interpreter::BackEnd>();
  const CompiledAutograd compiled({.compiler = back_end, .strict = true, .verify = true});
  const Tensor x = leaf({1, 2});
  for (const double scale : {2, 3}) {
    const Tensor y = x.index_select(0, tensor({1, 1}));
    y.register_hook([&](In grad) { return grad * scale; }, "scale");
    CHECK_VALUES(autograd::grad({y.square().sum()}, {x})[0], {0, 8 * scale});
  }
  CHECK(back_end->segments_taken == 1);
  CHECK(back_end->segments_left == 1);
  CHECK_STATS(1, 1);
  CHECK_CONTAINS(log, "lifted tensor hook \"scale\"");
  CHECK_CONTAINS(last_program()->to_string(), "segment 0:\n  run by the back end's own function\n");
  CHECK_CONTAINS(last_program()->to_string(), "kernel 0");
  CHECK_CONTAINS(last_program()->to_dot(), "value_0_0");
}

TEST_CASE("a result that does not fit is an error that names it, and none of its values is used") {
  const Tensor w = reals({1, 2});
  const auto error_if = [&](const std::function<void(const Tensors&, Tensors&)>& spoil) {
    const auto step = compile([&] { return w.add_(1), w * 2; }, {.compiler = spoiled(spoil), .frozen = true});
    const std::string error = error_of(step);
    CHECK_VALUES(w, {2, 3});  // The function has run op by op instead.
    w.sub_(1);
    return error;
  };
  CHECK_CONTAINS(error_if([](auto&, Tensors& results) { results.pop_back(); }),
                 "segment 0 returned 1 results, but the segment has 2");
  CHECK_CONTAINS(error_if([](auto&, Tensors& results) { results[0] = results[0].to(kFloat32); }),
                 "returned float32 [2] as result 0, which must be float64 [2]");
  CHECK_CONTAINS(error_if([](auto&, Tensors& results) { results[1] = results[1].view({1, 2}); }),
                 "returned float64 [1, 2] as result 1, which must be float64 [2]");
  CHECK_CONTAINS(error_if([](auto&, Tensors& results) { results[0].reset(); }), "an undefined tensor as result 0");
  CHECK_CONTAINS(error_if([](const Tensors& inputs, auto&) { inputs[0].mul_(1); }), "changed its input 0 in place");
  CHECK_CONTAINS(error_if([](auto&, auto&) { throw Error("of its own"); }), "of its own");

  const auto too_few = std::make_shared<BackEnd>([](const Segments&) { return Functions(); });
  CHECK_ERROR(compile([&] { return w * 2; }, {.compiler = too_few, .frozen = true})(),
              "got 0 functions for 1 segments");
}

TEST_CASE("a back end may return a strided tensor, or one that it keeps and changes later") {
  const Tensor scratch = zeros({2, 2}, kFloat64);
  const auto in_scratch = [&](const Tensors&, Tensors& results) {
    results[0] = scratch.select(1, 1).copy_(results[0]);
  };
  const auto doubled = compile([](In x) { return x * 2; }, {.compiler = spoiled(in_scratch), .frozen = true});
  const Tensor first = doubled(reals({1, 2})), second = doubled(reals({3, 4}));
  CHECK_VALUES(first, {2, 4});
  CHECK_VALUES(second, {6, 8});
}

}  // namespace
}  // namespace astern::test
