// Runs one piece of Array code in every way that the compiler offers.
#pragma once

#include <functional>
#include <vector>

#include "compiler/graph.h"
#include "compiler/packed_dataflow.h"
#include "dispatch/prim.h"
#include "dispatch/recorder.h"

namespace astern::test {

using Arrays = std::vector<Array>;
/// Its inputs are contiguous. Of each result, the whole storage is an output.
using Body = std::function<Arrays(const Arrays& inputs)>;
using Numbers = std::vector<double>;

Array array_of(const Numbers& elements, IntArrayRef sizes, Dtype dtype = kFloat32);
/// Small whole numbers of both signs, so that sums are exact in any order.
Array sample(IntArrayRef sizes, Dtype dtype = kFloat32, unsigned seed = 1);
/// In row-major order.
Numbers elements(const Array& array);

Array slice(const Array& array, int64_t dim, int64_t first, int64_t count, int64_t step = 1);
Array transpose(const Array& array, int64_t a = 0, int64_t b = 1);
Array expand(const Array& array, IntArrayRef sizes);
/// Copies only if the array is not contiguous.
Array reshape(const Array& array, IntArrayRef sizes);

/// These compute in the first operand's dtype.
Array apply(Op op, const Array& a);
Array apply(Op op, const Array& a, const Array& b);
inline Array operator+(const Array& a, const Array& b) { return apply(Op::kAdd, a, b); }
inline Array operator-(const Array& a, const Array& b) { return apply(Op::kSub, a, b); }
inline Array operator*(const Array& a, const Array& b) { return apply(Op::kMul, a, b); }
inline Array operator/(const Array& a, const Array& b) { return apply(Op::kDiv, a, b); }
inline Array operator+(const Array& a, double b) { return a + Array::number(b); }
inline Array operator*(const Array& a, double b) { return a * Array::number(b); }
Array sum(const Array& array, DimSet dims);
Array clone(const Array& array);
void assign(const Array& target, const Array& source);

struct Trace {
  Trace(const Arrays& inputs, const Body& body);

  /// Each output comes as a flat array.
  Arrays run(const compiler::Executable& executable, const Arrays& inputs) const;
  Arrays run(const Program& program, const Arrays& inputs) const { return run(*program.impl()->executable(0), inputs); }
  Graph graph() const;

  std::shared_ptr<const compiler::Dataflow> dataflow;
  std::vector<Dtype> output_dtypes;
};

/// Requires the same outputs and final inputs from eager code, the unoptimised trace, and both compilers; or else an
/// `Error` from all, with the compiled code's inputs untouched. `inputs` do not change. Returns the native program.
std::shared_ptr<const Program> check_everywhere(const Arrays& inputs, const Body& body, double tolerance = 0);

}  // namespace astern::test
