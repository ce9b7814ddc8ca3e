// How many kernels each pattern takes. Every one is also checked against eager code.
#include <algorithm>

#include "compiler/schedule.h"
#include "test/compiler/harness.h"
#include "test/support/catch.h"

namespace astern::test {
namespace {

constexpr double kRounding = 1e-12;  // For float64 sums in another order, and the back ends' own exp, log and tanh.
constexpr DimSet kColumns = 1;       // Of a matrix.
constexpr DimSet kRows = 2;

Arrays samples(const std::vector<Dims>& shapes) {
  Arrays arrays;
  for (const Dims& sizes : shapes) arrays.push_back(sample(sizes, kFloat64, arrays.size()));
  return arrays;
}

int64_t kernels(const std::vector<Dims>& shapes, const Body& body) {
  return check_everywhere(samples(shapes), body, kRounding)->num_kernels();
}

Array exp(const Array& x) { return apply(Op::kExp, x); }
Array tanh(const Array& x) { return apply(Op::kTanh, x); }
Array one_minus(const Array& x) { return apply(Op::kNeg, x) + 1; }
Array row_mean(const Array& x) { return sum(x, kRows) * (1.0 / static_cast<double>(x.sizes()[1])); }
Array shifted(const Array& x) { return x - prim::reduce(Reducer::kMax, x.dtype(), x, kRows); }

Array side_by_side(const Arrays& parts) {
  const int64_t width = parts[0].sizes()[1];
  Array whole =
      prim::empty(parts[0].dtype(), Layout::contiguous({parts[0].sizes()[0], width * std::ssize(parts)}), kCPU);
  for (int64_t i = 0; i < std::ssize(parts); ++i) assign(slice(whole, 1, i * width, width), parts[i]);
  return whole;
}

}  // namespace

TEST_CASE("The backward of a ten-op pointwise chain is one kernel") {
  const Dims gradient = GENERATE(Dims{4, 6}, Dims{});
  CHECK(kernels({gradient, {4, 6}, {4, 6}, {}}, [](const Arrays& in) {
          const Array scale = apply(Op::kNeg, in[3]) / Array::number(8);
          Array grad = expand(in[0] / Array::number(24), {4, 6});
          for (int op = 0; op < 10; ++op) grad = op % 2 == 0 ? grad * one_minus(in[1] * in[1]) : grad * scale + in[2];
          return Arrays{grad};
        }) == 1);
}

TEST_CASE("A scatter computes what only it reads, unless that reads its target") {
  enum Case : uint8_t { kAlone, kShared, kFromTarget };
  const Case which = GENERATE(kAlone, kShared, kFromTarget);
  const Arrays inputs{sample({3, 5}), sample({3, 5}), array_of({10, 0, 10, 5}, {4, 1}, kInt64)};
  const auto program = check_everywhere(inputs, [&](const Arrays& in) {
    const Layout rows{{4, 5}, {0, 1}};
    const Array values = prim::gather(in[which == kFromTarget ? 0 : 1], rows, in[2]) * 2;
    prim::scatter_into(in[0], rows, in[2], values, prim::Scatter::kAdd);
    return which == kShared ? Arrays{values} : Arrays();
  });
  CHECK(program->num_kernels() == (which == kAlone ? 1 : 2));
}

TEST_CASE(
    "A later section computes a large value again only if it is cheap, and comes from what is read there anyway") {
  enum Case : uint8_t { kCheap, kCostly, kSourceUnused, kTwoSources };
  const Case which = GENERATE(kCheap, kCostly, kSourceUnused, kTwoSources);
  const Arrays inputs = samples({{200, 100}, {100}, {200, 100}, {100, 100}});
  const Body body = [&](const Arrays& in) {
    const Array value = which == kCostly ? tanh(in[0]) : in[0] * in[which == kTwoSources ? 2 : 1] + 1;
    const Array product = prim::matmul(value * 2, in[3]);
    if (dispatch::Recorder* recorder = dispatch::Recorder::active()) recorder->begin_section();
    const Array scaled = product * value;
    return Arrays{which == kSourceUnused ? scaled : scaled * in[0]};
  };
  check_everywhere(inputs, body, kRounding);
  const compiler::Schedule schedule = compiler::optimise(*Trace(inputs, body).dataflow);
  const auto stored_first =
      std::ranges::count(schedule.plan.launches[0].accesses, true, &compiler::BufferAccess::is_write);
  CHECK(stored_first == (which == kCheap ? 1 : 2));
}

TEST_CASE("A float64 scalar that is cast for a float32 chain costs no kernel") {
  const auto program = check_everywhere({sample({5}), sample({}, kFloat64)}, [](const Arrays& in) {
    const Array scale = prim::map(Op::kCopy, kFloat32, {&in[1]});
    return Arrays{in[0] * scale + in[1] + scale};
  });
  CHECK(program->num_kernels() == 1);
}

TEST_CASE("A long chain with several outputs is one kernel, and a longer one is cut into small pieces") {
  const auto chain = [](int length) {
    return kernels({{7}}, [=](const Arrays& in) {
      Arrays outputs;
      Array x = in[0];
      for (int op = 1; op <= length; ++op) {
        x = op % 8 == 0 ? x - in[0] : x + op;
        if (op == 50 || op == 120 || op == length) outputs.push_back(x);
      }
      return outputs;
    });
  };
  CHECK(chain(200) == 1);
  CHECK(chain(1200) == 12);
}

TEST_CASE("A read of one row looks past updates of the others, but never past its own") {
  const int64_t dim = GENERATE(0, 1), read = GENERATE(0, 3, 5);
  const bool is_returned = GENERATE(false, true);
  const int64_t count = kernels({{6, 6}}, [=](const Arrays& in) {
    const Array buffer = exp(in[0]);
    for (int64_t row = 5; row >= 2; --row) assign(slice(buffer, dim, row, 1), slice(in[0], dim, 0, 1) + row);
    Arrays results{tanh(slice(buffer, dim, read, 1))};
    if (is_returned) results.push_back(buffer);
    return results;
  });
  if (!is_returned) CHECK(count == 1);
}

TEST_CASE("Pointwise ops fuse through views") {
  CHECK(kernels({{4, 6}, {6, 4}}, [](const Arrays& in) { return Arrays{in[1] * transpose(exp(in[0]))}; }) == 1);
  CHECK(kernels({{4, 6}, {6}, {2, 12}}, [](const Arrays& in) {
          const Array y = in[0] + in[1];
          return Arrays{y, reshape(y, {2, 12}) * in[2]};
        }) == 1);
  CHECK(kernels({{4, 6}}, [](const Arrays& in) { return Arrays{exp(reshape(transpose(exp(in[0]) * 1e-4), {24}))}; }) ==
        1);
  CHECK(kernels({{4, 6}, {4, 6}}, [](const Arrays& in) {
          const Array gates = tanh(in[0] + in[1]);
          return Arrays{slice(gates, 1, 0, 3) * slice(gates, 1, 3, 3)};
        }) == 1);
}

TEST_CASE("Ops that only share an operand share a kernel") {
  CHECK(kernels({{9}, {9}, {9}}, [](const Arrays& in) { return Arrays{in[0] * in[1], in[0] * in[2]}; }) == 1);
}

TEST_CASE("A reduction takes in what comes before and after it") {
  CHECK(kernels({{4, 6}, {4, 1}}, [](const Arrays& in) { return Arrays{sum(in[0] * in[0], kRows) + in[1]}; }) == 1);
  CHECK(kernels({{4, 6}, {4, 6}}, [](const Arrays& in) {
          const Array grad = in[0] * in[1];
          return Arrays{grad, sum(grad, kColumns)};
        }) == 1);
}

TEST_CASE("Softmax and log-softmax are one kernel each way") {
  const std::vector<Dims> shapes{{70, 65}, {70, 65}};
  CHECK(kernels(shapes, [](const Arrays& in) {
          const Array e = exp(shifted(in[0]));
          return Arrays{e / sum(e, kRows)};
        }) == 1);
  CHECK(kernels(shapes, [](const Arrays& in) {
          return Arrays{shifted(in[0]) - apply(Op::kLog, sum(exp(shifted(in[0])), kRows))};
        }) == 1);
  CHECK(kernels(shapes, [](const Arrays& in) { return Arrays{in[0] * (in[1] - sum(in[0] * in[1], kRows))}; }) == 1);
  CHECK(kernels(shapes, [](const Arrays& in) { return Arrays{in[1] - exp(in[0]) * sum(in[1], kRows)}; }) == 1);
}

TEST_CASE("Layer norm is one kernel each way, and its weight's gradient one more") {
  CHECK(kernels({{5, 8}, {8}, {8}}, [](const Arrays& in) {
          const Array mean = row_mean(in[0]);
          const Array centred = in[0] - mean;
          const Array deviation = apply(Op::kSqrt, row_mean(centred * centred) + 1e-5);
          return Arrays{centred / deviation * in[1] + in[2], mean, deviation};
        }) == 1);

  const bool with_weight = GENERATE(false, true);
  CHECK(kernels({{5, 8}, {5, 8}, {8}, {5, 1}, {5, 1}}, [&](const Arrays& in) {
          const Array normal = (in[1] - in[3]) * in[4];
          Arrays grads;
          if (with_weight) grads.push_back(sum(in[0] * normal, kColumns));
          const Array grad = in[0] * in[2];
          grads.push_back((grad - row_mean(grad) - normal * row_mean(grad * normal)) * in[4]);
          return grads;
        }) == (with_weight ? 2 : 1));
}

TEST_CASE("An LSTM cell's pointwise backward is one kernel") {
  CHECK(kernels({{3, 5}, {3, 5}, {3, 20}, {3, 5}, {3, 5}}, [](const Arrays& in) {
          const auto gate = [&](int64_t which) { return slice(in[2], 1, 5 * which, 5); };
          const auto through_sigmoid = [](const Array& grad, const Array& y) { return grad * one_minus(y) * y; };
          const Array& squashed = in[3];
          const Array cell = in[1] + in[0] * gate(3) * one_minus(squashed * squashed);
          const Array gates =
              side_by_side({through_sigmoid(cell * gate(2), gate(0)), through_sigmoid(cell * in[4], gate(1)),
                            cell * gate(0) * one_minus(gate(2) * gate(2)), through_sigmoid(in[0] * squashed, gate(3))});
          return Arrays{gates, cell * gate(1)};
        }) == 1);
}

TEST_CASE("A part that is read back from a concatenation comes from its source") {
  CHECK(kernels({{3, 2}, {3, 2}}, [](const Arrays& in) {
          return Arrays{slice(side_by_side({exp(in[0]), tanh(in[1])}), 1, 0, 2) + 1};
        }) == 1);
}

TEST_CASE("A gather fuses with its indices and its users, but not with its source") {
  const auto look_up = [](const Array& table) {
    const Array rows = apply(Op::kCheckIndex, prim::positions({3, 2}, {1, 0}, kCPU), Array::number(4));
    return Arrays{prim::gather(table, {{3, 2}, {0, 1}}, rows * 2) + 1};
  };
  CHECK(kernels({{4, 2}}, [&](const Arrays& in) { return look_up(in[0]); }) == 1);
  CHECK(kernels({{4, 2}}, [&](const Arrays& in) { return look_up(exp(in[0])); }) == 2);
}

TEST_CASE("Dead and repeated work is removed") {
  CHECK(kernels({{3, 3}}, [](const Arrays& in) {
          prim::matmul(in[0], transpose(in[0]));
          return Arrays{prim::matmul(in[0], clone(in[0])) + prim::matmul(in[0], in[0])};
        }) == 2);
}

TEST_CASE("Fusion stops where it would be wrong") {
  SECTION("A value is read at two places") {
    CHECK(kernels({{4, 4}}, [](const Arrays& in) {
            const Array y = exp(in[0]);
            return Arrays{y + transpose(y)};
          }) == 2);
  }
  SECTION("A product lies between") {
    CHECK(kernels({{4, 4}}, [](const Arrays& in) {
            const Array y = in[0] + 1;
            return Arrays{y - prim::matmul(y, y)};
          }) == 3);
  }
  SECTION("Reductions run along different dimensions") {
    CHECK(kernels({{4, 4}}, [](const Arrays& in) {
            const Array y = in[0] + 1;
            return Arrays{sum(y, kRows), sum(y, kColumns)};
          }) == 2);
  }
  SECTION("Two writes overlap") {
    CHECK(kernels({{6}, {4}}, [](const Arrays& in) {
            assign(slice(in[0], 0, 0, 4), in[1]);
            assign(slice(in[0], 0, 2, 4), in[1]);
            return Arrays{};
          }) == 2);
  }
}

TEST_CASE("Fusion stops where it would be slow") {
  SECTION("A costly op would be repeated along a broadcast") {
    CHECK(kernels({{4, 6}, {6}}, [](const Arrays& in) { return Arrays{in[0] + exp(in[1])}; }) == 2);
    CHECK(kernels({{4, 6}, {6}}, [](const Arrays& in) { return Arrays{in[0] + in[1] * 2}; }) == 1);
  }
  SECTION("A large matrix would be walked column by column") {
    CHECK(kernels({{70, 65}}, [](const Arrays& in) { return Arrays{in[0] - sum(in[0], kColumns)}; }) == 2);
  }
  SECTION("A sum would keep many products alive") {
    CHECK(kernels({{12, 2}}, [](const Arrays& in) {
            Array total = prim::matmul(in[0], transpose(in[0]));
            for (int64_t row = 0; row < 11; ++row) {
              const Array step = expand(slice(in[0], 0, row, 1), {12, 2});
              total = total - prim::matmul(in[0], transpose(step));
            }
            return Arrays{total};
          }) == 12 + 2);
  }
}

}  // namespace astern::test
