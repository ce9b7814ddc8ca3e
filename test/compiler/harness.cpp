#include "test/compiler/harness.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <random>

#include "core/visit_dtype.h"
#include "test/support/catch.h"

namespace astern::test {
namespace {

using compiler::Executable;

Array flat(const std::shared_ptr<Storage>& storage, Dtype dtype) {
  return {storage, dtype, Layout::contiguous({storage->bytes() / static_cast<int64_t>(elementSize(dtype))})};
}

// The allocator's recycled blocks often hold the right answer from the run before, which would hide a missing store.
void spoil_free_memory() {
  std::vector<memory::Block> blocks;
  for (int64_t bytes = 64; bytes <= 4096; bytes += std::max<int64_t>(64, bytes / 8)) {
    for (int i = 0; i < 8; ++i) std::memset(blocks.emplace_back(bytes).data(), 0x7f, bytes);
  }
}

struct Outcome {
  std::vector<Numbers> inputs;
  std::optional<std::vector<Numbers>> outputs;  // None after an error.
};

std::vector<Numbers> contents(const Arrays& arrays) {
  std::vector<Numbers> all;
  for (const Array& array : arrays) all.push_back(elements(flat(array.storage(), array.dtype())));
  return all;
}

Outcome outcome_of(const Arrays& inputs, const Body& body) {
  Arrays copies;
  for (const Array& input : inputs) copies.push_back(prim::from_host(input.data(), input.dtype(), input.sizes(), kCPU));
  spoil_free_memory();
  Outcome outcome;
  error_of([&] { outcome.outputs = contents(body(copies)); });
  outcome.inputs = contents(copies);
  return outcome;
}

void require_close(const std::vector<Numbers>& actual, const std::vector<Numbers>& expected, double tolerance) {
  const auto is_close = [&](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) < tolerance * (1 + std::abs(b));
  };
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    CAPTURE(i, actual[i], expected[i]);
    REQUIRE(std::ranges::equal(actual[i], expected[i], is_close));
  }
}

}  // namespace

Array array_of(const Numbers& elements, IntArrayRef sizes, Dtype dtype) {
  const Array doubles = prim::from_host(elements.data(), kFloat64, sizes, kCPU);
  return prim::map(Op::kCopy, dtype, {&doubles});
}

Array sample(IntArrayRef sizes, Dtype dtype, unsigned seed) {
  std::mt19937 random(seed);
  Numbers numbers(Layout::contiguous(sizes).numel());
  for (double& number : numbers) number = static_cast<double>(random() % 19) - 9;
  return array_of(numbers, sizes, dtype);
}

Numbers elements(const Array& array) {
  Numbers numbers;
  for (int64_t i = 0; i < array.numel(); ++i) {
    int64_t offset = 0;
    for (int64_t d = array.dim() - 1, rest = i; d >= 0; rest /= array.sizes()[d--]) {
      offset += rest % array.sizes()[d] * array.strides()[d];
    }
    visit_dtype(array.dtype(), [&]<class T>(T) { numbers.push_back(static_cast<T*>(array.data())[offset]); });
  }
  return numbers;
}

Array slice(const Array& array, int64_t dim, int64_t first, int64_t count, int64_t step) {
  Layout layout = array.layout();
  layout.offset += first * layout.strides[dim];
  layout.sizes[dim] = count;
  layout.strides[dim] *= step;
  return array.view(layout);
}

Array transpose(const Array& array, int64_t a, int64_t b) {
  Layout layout = array.layout();
  std::swap(layout.sizes[a], layout.sizes[b]);
  std::swap(layout.strides[a], layout.strides[b]);
  return array.view(layout);
}

Array expand(const Array& array, IntArrayRef sizes) {
  return array.view({sizes, broadcast_strides(array.layout(), sizes), array.layout().offset});
}

Array reshape(const Array& array, IntArrayRef sizes) {
  Array source = array;
  if (!array.layout().is_contiguous()) {
    source = prim::empty(array.dtype(), Layout::contiguous(array.sizes()), kCPU);
    assign(source, array);
  }
  return source.view({sizes, Layout::contiguous(sizes).strides, source.layout().offset});
}

Array apply(Op op, const Array& a) { return prim::map(op, a.dtype(), {&a}); }
Array apply(Op op, const Array& a, const Array& b) { return prim::map(op, a.dtype(), {&a, &b}); }
Array sum(const Array& array, DimSet dims) { return prim::reduce(Reducer::kSum, array.dtype(), array, dims); }
Array clone(const Array& array) { return apply(Op::kCopy, array); }
void assign(const Array& target, const Array& source) { prim::map_into(target, Op::kCopy, target.dtype(), {&source}); }

Trace::Trace(const Arrays& inputs, const Body& body) {
  dispatch::Recorder recorder;
  Arrays fakes;
  for (const Array& input : inputs) {
    fakes.emplace_back(recorder.input(input.dtype(), input.numel(), kCPU), input.dtype(), input.layout());
  }
  const Arrays results = body(fakes);
  std::vector<Storage*> outputs;
  for (const Array& result : results) {
    outputs.push_back(result.storage().get());
    output_dtypes.push_back(result.dtype());
  }
  dataflow = recorder.finish(outputs);
}

Arrays Trace::run(const Executable& executable, const Arrays& inputs) const {
  std::vector<compiler::InputMemory> bound;
  for (const Array& input : inputs) bound.push_back({input.data(), input.storage()});
  std::vector<std::shared_ptr<Storage>> outputs;
  executable.run(bound, outputs);
  Arrays results;
  for (size_t i = 0; i < outputs.size(); ++i) results.push_back(flat(outputs[i], output_dtypes[i]));
  return results;
}

Graph Trace::graph() const {
  return Graph(std::make_shared<compiler::GraphImpl>(compiler::GraphImpl{{{pack(*dataflow), std::nullopt}}}));
}

std::shared_ptr<const Program> check_everywhere(const Arrays& inputs, const Body& body, double tolerance) {
  const Trace trace(inputs, body);
  INFO(trace.graph().to_string());
  const auto reference = reference_compiler()->compile(trace.graph());
  INFO(reference->to_string());
  auto native = native_compiler()->compile(trace.graph());
  const auto unoptimised = compile_unoptimised(*trace.dataflow);

  const Outcome eager = outcome_of(inputs, body);
  for (const Executable* executable :
       {unoptimised.get(), reference->impl()->executable(0), native->impl()->executable(0)}) {
    const bool is_optimised = executable != unoptimised.get();
    CAPTURE(is_optimised);
    const Outcome outcome = outcome_of(inputs, [&](const Arrays& copies) { return trace.run(*executable, copies); });
    REQUIRE(outcome.outputs.has_value() == eager.outputs.has_value());
    if (eager.outputs) require_close(*outcome.outputs, *eager.outputs, tolerance);
    require_close(outcome.inputs, eager.outputs ? eager.inputs : contents(inputs), tolerance);
  }
  return native;
}

}  // namespace astern::test
