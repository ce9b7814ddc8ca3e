#include "kernels/reference/products.h"

#include <array>
#include <type_traits>
#include <vector>

#include "core/function_ref.h"
#include "core/visit_dtype.h"
#include "kernels/reference/points.h"

namespace astern::kernels::reference {
namespace {

// The type in which products are summed. It is unsigned for integers, so that their sums wrap.
template <class T>
using Sum = std::conditional_t<kIsFloating<T>, double, uint64_t>;

class MatmulKernel final : public Kernel {
 public:
  explicit MatmulKernel(const Matmul& matmul) : matmul_(matmul) {
    ASTERN_ASSERT(matmul.dtype != kBool);
    ASTERN_ASSERT(matmul.a_strides.size() == matmul.batch.size() + 2);
    ASTERN_ASSERT(matmul.b_strides.size() == matmul.batch.size() + 2);
  }

  void run(ArrayRef<Buffer> buffers) const override {
    ASTERN_ASSERT(buffers.size() == matmul_.num_buffers());
    visit_dtype(matmul_.dtype, [&]<class T>(T) { multiply<T>(buffers); });
  }

 private:
  template <class T, class Wide = opmath_type<T>>
  T finish(Wide product, ArrayRef<Buffer> buffers, const Dims& index, int64_t i, int64_t j) const {
    if constexpr (kIsFloating<T>) {
      if (!matmul_.has_addend()) return product;
      if (const std::optional<Dtype> dtype = matmul_.scale_dtype) {
        product *= visit_wide_dtype(
            *dtype, [&]<class Scale>(Scale) { return static_cast<Wide>(element<Scale>(buffers[3], 0)); });
      }
      const Dims& strides = matmul_.addend_strides;
      product += element<T>(buffers[2], offset_of(index, strides) + i * strides[index.size()] + j);
    }
    return product;
  }

  template <class T>
  void multiply(ArrayRef<Buffer> buffers) const {
    const Buffer &a = buffers[0], &b = buffers[1], &c = buffers.back();
    const size_t rank = matmul_.batch.size();
    const int64_t* a_steps = &matmul_.a_strides[rank];
    const int64_t* b_steps = &matmul_.b_strides[rank];
    Dims index(rank);
    int64_t next = 0;
    for_each_point(matmul_.batch, ~DimSet{0}, index, [&] {
      const int64_t a_first = offset_of(index, matmul_.a_strides), b_first = offset_of(index, matmul_.b_strides);
      for (int64_t i = 0; i < matmul_.m; ++i) {
        for (int64_t j = 0; j < matmul_.n; ++j) {
          Sum<T> sum = 0;
          for (int64_t k = 0; k < matmul_.k; ++k) {
            sum += static_cast<Sum<T>>(element<T>(a, a_first + i * a_steps[0] + k * a_steps[1])) *
                   static_cast<Sum<T>>(element<T>(b, b_first + k * b_steps[0] + j * b_steps[1]));
          }
          element<T>(c, next++) = finish<T>(static_cast<opmath_type<T>>(sum), buffers, index, i, j);
        }
      }
    });
  }

  Matmul matmul_;
};

class ConvolutionKernel final : public Kernel {
 public:
  explicit ConvolutionKernel(const Convolution& work) : work_(work) {
    ASTERN_ASSERT(work.dtype != kBool && work.layouts[work.result].is_dense());
  }

  void run(ArrayRef<Buffer> buffers) const override {
    ASTERN_ASSERT(buffers.size() == 3);
    visit_dtype(work_.dtype, [&]<class T>(T) { convolve<T>(buffers[0], buffers[1], buffers[2]); });
  }

 private:
  using Offsets = std::array<int64_t, 3>;  // By role.

  /// Visits each term of the sum that defines a convolution, except those that read padding.
  void for_each_term(FunctionRef<void(const Offsets&)> visit) const {
    const auto& [input, weight, output] = work_.layouts;
    const auto& [stride, padding, dilation] = work_.geometry;
    Dims at_input(input.dim()), at_weight(input.dim()), at_output(input.dim());
    for_each_point(output.sizes, ~DimSet{0}, at_output, [&] {
      at_input[0] = at_output[0];
      at_input[1] = at_weight[0] = at_output[1];
      at_weight[1] = at_output[2];
      for_each_point(weight.sizes, ~DimSet{0b11}, at_weight, [&] {
        at_input[2] = at_weight[2];
        for (size_t d = 0; d < work_.rank(); ++d) {
          at_input[3 + d] = at_output[3 + d] * stride[d] - padding[d] + at_weight[3 + d] * dilation[d];
          if (at_input[3 + d] < 0 || at_input[3 + d] >= input.sizes[3 + d]) return;
        }
        visit({offset_of(at_input, input.strides), offset_of(at_weight, weight.strides),
               offset_of(at_output, output.strides)});
      });
    });
  }

  template <class T>
  void convolve(const Buffer& a, const Buffer& b, const Buffer& result) const {
    const auto roles = conv::operands_of(work_.result);
    std::vector<Sum<T>> sums(work_.layouts[work_.result].numel());
    for_each_term([&](const Offsets& at) {
      sums.at(at[work_.result]) +=
          static_cast<Sum<T>>(element<T>(a, at[roles[0]])) * static_cast<Sum<T>>(element<T>(b, at[roles[1]]));
    });
    for (int64_t i = 0; i < std::ssize(sums); ++i) element<T>(result, i) = static_cast<opmath_type<T>>(sums[i]);
  }

  Convolution work_;
};

}  // namespace

std::unique_ptr<const Kernel> make_kernel(const Matmul& matmul) { return std::make_unique<MatmulKernel>(matmul); }
std::unique_ptr<const Kernel> make_kernel(const Convolution& work) { return std::make_unique<ConvolutionKernel>(work); }

}  // namespace astern::kernels::reference
