// Random programs must give the same results however they are run. They use only ops that round exactly, and add up
// only integers, so no tolerance is needed.
#include <algorithm>
#include <cstdlib>
#include <random>

#include "test/compiler/harness.h"
#include "test/support/catch.h"

namespace astern::test {
namespace {

// Each choice depends only on the seed and on layouts, so real and fake arrays get the same program.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : random_(seed) {}

  Arrays make_inputs() {
    const Dims shape = any_shape();
    Arrays inputs;
    for (int64_t count = 2 + below(3); count > 0; --count) {
      const Dims sizes = below(3) == 0 ? any_shape() : shape;
      const Dtype dtype = any_dtype();
      inputs.push_back(sample(sizes, dtype, random_()));
    }
    return inputs;
  }

  Arrays run(const Arrays& inputs) {
    pool_ = inputs;
    for (int64_t steps = 3 + below(30); steps > 0; --steps) step();
    Arrays outputs;
    for (int64_t count = 1 + below(4); count > 0; --count) {
      const Array array = pick();
      const auto shares_storage = [&](const Array& other) { return other.storage() == array.storage(); };
      const bool is_taken = std::ranges::any_of(inputs, shares_storage) || std::ranges::any_of(outputs, shares_storage);
      outputs.push_back(is_taken ? clone(array) : array);
    }
    return outputs;
  }

 private:
  int64_t below(int64_t count) { return static_cast<int64_t>(random_() % count); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  Dtype any_dtype() { return one_of({kInt64, kInt64, kInt64, kInt64, kInt64, kFloat32, kFloat64, kInt32, kBool}); }

  Dims any_shape() {
    Dims sizes(one_of({0, 1, 2, 2, 2, 3, 3}));
    for (int64_t& size : sizes) size = below(60) == 0 ? 0 : one_of({1, 2, 2, 3, 4, 4, 6});
    return sizes;
  }

  // Mostly a recent one, so that chains form.
  Array pick() {
    const int64_t count = std::ssize(pool_);
    return pool_[count - 1 - below(below(3) == 0 ? count : std::min<int64_t>(count, 3))];
  }

  Dims factors_of(int64_t count) {
    Dims sizes;
    for (int tries = 0; tries < 3; ++tries) {
      const int64_t factor = one_of({1, 2, 3, 4, 6});
      if (count % factor != 0) continue;
      sizes.push_back(factor);
      count /= factor;
    }
    sizes.push_back(count);
    return sizes;
  }

  Array any_view(const Array& array) {
    if (array.dim() == 0) return array;
    const int64_t dim = below(array.dim());
    const int64_t size = array.sizes()[dim];
    const int64_t kind = below(4);
    if (kind == 0) return transpose(array, dim, below(array.dim()));
    if (kind == 1 || size == 0) return reshape(array, factors_of(array.numel()));
    const int64_t first = below(size);
    const int64_t step = one_of({1, 1, 2});
    return slice(array, dim, first, 1 + below((size - first + step - 1) / step), step);
  }

  // Something that broadcasts to `sizes`: an array as it is, reshaped, or through an arbitrary window.
  Array operand_for(IntArrayRef sizes) {
    const Layout dense = Layout::contiguous(sizes);
    for (int tries = 0; tries < 4; ++tries) {
      Array array = pick();
      if (broadcasts_to(array.sizes(), sizes)) return array;
      if (array.numel() == dense.numel()) return reshape(array, sizes);
      Layout window = dense;
      for (int64_t& stride : window.strides) stride = one_of<int64_t>({stride, stride, 2 * stride, 0, 1});
      const int64_t spare = array.storage()->bytes() / array.element_size() - window.span();
      if (spare < 0) continue;
      window.offset = below(2) * below(spare + 1);
      return array.view(window);
    }
    return Array::number(below(7) - 3);
  }

  Array operand_for(IntArrayRef sizes, Dtype dtype) {
    const Array array = operand_for(sizes);
    return array.dtype() == dtype ? array : prim::map(Op::kCopy, dtype, {&array});
  }

  Op binary_op(Dtype dtype) {
    if (below(40) == 0 && accepts(Op::kRem, dtype)) return Op::kRem;  // On integers it may fault.
    const Op op = one_of({Op::kAdd, Op::kAdd, Op::kAdd, Op::kSub, Op::kSub, Op::kMul, Op::kMaximum, Op::kLt});
    return accepts(op, dtype) ? op : Op::kXor;
  }

  Array pointwise(const Array& a) {
    const Array b = operand_for(a.sizes());
    const Dtype dtype = below(6) == 0 ? any_dtype() : a.dtype();
    if (below(8) != 0) return prim::map(binary_op(dtype), dtype, {&a, &b});
    const Array condition = operand_for(a.sizes(), kBool);
    return prim::map(Op::kWhere, dtype, {&condition, &a, &b});
  }

  void write_to(const Array& target) {
    if (target.layout().may_overlap_itself()) return;
    const Array source = operand_for(target.sizes());
    if (below(2) == 0) return assign(target, source);
    prim::map_into(target, binary_op(target.dtype()), target.dtype(), {&target, &source});
  }

  // As a concatenation does, or the gradient of a split.
  void write_in_parts(const Array& target) {
    if (target.dim() == 0) return write_to(target);
    const int64_t dim = below(target.dim());
    const int64_t width = one_of({1, 2, 3});
    const int64_t step = one_of<int64_t>({width, width, 1});
    for (int64_t first = 0; first + width <= std::min<int64_t>(target.sizes()[dim], 6); first += step) {
      write_to(slice(target, dim, first, width));
    }
  }

  Array filled(IntArrayRef sizes, Dtype dtype) {
    Array array = prim::empty(dtype, Layout::contiguous(sizes), kCPU);
    assign(array, Array::number(below(3)));
    return array;
  }

  Array reduction(const Array& array) {
    const DimSet dims = below(2) == 0 && array.dim() > 0 ? DimSet{1} << (array.dim() - 1) : below(1 << array.dim());
    if (array.numel() == 0 || below(3) != 0) return prim::reduce(Reducer::kSum, kInt64, array, dims);
    return prim::reduce(one_of({Reducer::kMax, Reducer::kMin}), array.dtype(), array, dims);
  }

  Array product(const Array& array) {
    if (array.dim() < 2) return array;
    Dims sizes = array.sizes();
    sizes[array.dim() - 2] = sizes.back();
    sizes.back() = one_of<int64_t>({1, 3, sizes.back()});
    const Array a = array.dtype() == kInt64 ? array : prim::map(Op::kCopy, kInt64, {&array});
    return prim::matmul(a, expand(operand_for(sizes, kInt64), sizes));
  }

  void index(const Array& array) {
    if (array.dim() == 0) return;
    const int64_t dim = below(array.dim());
    Layout origin = array.layout();
    origin.strides[dim] = 0;
    origin.sizes[dim] = one_of<int64_t>({1, 3, origin.sizes[dim]});
    const Array size = Array::number(array.sizes()[dim]);
    Array indices = operand_for(origin.sizes, kInt64);
    if (below(20) != 0) indices = apply(Op::kRem, indices, size);
    const Array offsets = apply(Op::kWrapIndex, indices, size) * Array::number(array.strides()[dim]);
    if (below(2) == 0 || array.layout().may_overlap_itself()) {
      pool_.push_back(prim::gather(array, origin, offsets));
    } else {
      const Array values = operand_for(origin.sizes, array.dtype());
      prim::scatter_into(array, origin, offsets, values, one_of({prim::Scatter::kAssign, prim::Scatter::kAdd}));
    }
  }

  void step() {
    const Array array = pick();
    switch (below(22)) {
      case 0:
      case 1:
      case 2: return pool_.push_back(any_view(array));
      case 3: return pool_.push_back(clone(array));
      case 4: return write_to(array);
      case 5:
      case 6: return write_to(any_view(array));
      case 7: return write_in_parts(array);
      case 8: return pool_.push_back(filled(array.sizes(), array.dtype()));
      case 9:
      case 10: return pool_.push_back(reduction(array));
      case 11: return pool_.push_back(array + reduction(array));
      case 12: return pool_.push_back(product(array));
      case 13: return index(array);
      case 14: return pool_.push_back(expand(operand_for(array.sizes(), kInt64), array.sizes()) + 1);
      case 15:
        return pool_.push_back(below(2) == 0 ? prim::positions(array.sizes(), array.strides(), kCPU)
                                             : sample(array.sizes(), array.dtype()));
      default: return pool_.push_back(pointwise(array));
    }
  }

  std::mt19937 random_;
  Arrays pool_;
};

}  // namespace

// Set ASTERN_TEST_SEEDS for a longer run.
TEST_CASE("Random programs give the same results eagerly, unoptimised, and on both back ends") {
  const char* setting = std::getenv("ASTERN_TEST_SEEDS");
  const unsigned seeds = setting != nullptr ? std::stoul(setting) : 300;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    RandomProgram program(seed);
    const Arrays inputs = program.make_inputs();
    check_everywhere(inputs, [&](const Arrays& arrays) { return RandomProgram(program).run(arrays); });
  }
}

}  // namespace astern::test
