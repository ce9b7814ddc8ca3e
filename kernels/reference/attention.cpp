#include "kernels/reference/attention.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/visit_dtype.h"
#include "kernels/reference/ops.h"
#include "kernels/reference/points.h"

namespace astern::kernels::reference {
namespace {

using namespace attention;

/// One point of the leading dimensions. Scores are rounded to `Wide`, since a large mask must swallow them as it does
/// in every other back end. All else is computed in float64.
template <class T>
class Head {
  using Wide = opmath_type<T>;

 public:
  Head(const Attention& work, ArrayRef<Buffer> buffers, IntArrayRef index, int64_t number)
      : work_(work), buffers_(buffers), index_(index), number_(number) {}

  void attend() const {
    std::vector<double> outputs(work_.targets() * work_.value_width()), statistics;
    for (int64_t i = 0; i < work_.targets(); ++i) {
      double largest = -INFINITY, total = 0;
      for (int64_t j = 0; j < work_.sources(); ++j) largest = std::max(largest, score(i, j));
      const double shift = largest == -INFINITY ? 0 : largest;
      for (int64_t j = 0; j < work_.sources(); ++j) total += std::exp(score(i, j) - shift);
      const double factor = total != 0 ? 1 / total : work_.options.allows_empty_rows ? 0 : NAN;
      statistics.insert(statistics.end(), {shift, factor});
      for (int64_t j = 0; j < work_.sources(); ++j)
        add_row(outputs, i, std::exp(score(i, j) - shift) * factor * kept(i, j), kValue, j);
    }
    write(0, outputs);
    write<Wide>(1, statistics);
  }

  void differentiate() const {
    std::vector<double> of_query(work_.targets() * work_.key_width()), of_key(work_.sources() * work_.key_width()),
        of_value(work_.sources() * work_.value_width());
    for (int64_t i = 0; i < work_.targets(); ++i) {
      for (int64_t j = 0; j < work_.sources(); ++j) {
        const double weight = std::exp(score(i, j) - at<Wide>(kStatistics, i, 0)) * at<Wide>(kStatistics, i, 1);
        const double slope = dot(kOutputGrad, i, kValue, j) * kept(i, j) - at<Wide>(kGradDotOutput, i, 0);
        const double of_score = is_hidden(i, j) ? 0 : weight * slope * scale();
        add_row(of_query, i, of_score, kKey, j);
        add_row(of_key, j, of_score, kQuery, i);
        add_row(of_value, j, weight * kept(i, j), kOutputGrad, i);
      }
    }
    write(0, of_query);
    write(1, of_key);
    write(2, of_value);
  }

 private:
  template <class Element = T>
  Element at(Role role, int64_t row, int64_t column) const {
    const Dims& strides = work_.operands[role].strides;
    return element<Element>(buffers_[role],
                            offset_of(index_, strides) + row * strides.end()[-2] + column * strides.back());
  }
  template <class Element>
  Element number(Role role) const {
    return element<Element>(buffers_[role], 0);
  }
  Wide scale() const { return static_cast<Wide>(number<double>(kScale)); }
  bool is_hidden(int64_t i, int64_t j) const { return work_.options.hides && at<bool>(kHidden, i, j); }

  double dot(Role a, int64_t i, Role b, int64_t j) const {
    double sum = 0;
    for (int64_t k = 0; k < work_.operands[a].sizes.back(); ++k) sum += static_cast<double>(at(a, i, k)) * at(b, j, k);
    return sum;
  }

  double score(int64_t i, int64_t j) const {
    if (is_hidden(i, j) || (work_.options.is_causal && j > i)) return -INFINITY;
    const Wide product = static_cast<Wide>(dot(kQuery, i, kKey, j)) * scale();
    const Mask mask = work_.options.mask;
    if (mask == Mask::kNone) return product;
    if (mask == Mask::kAdded) return product + at(kMask, i, j);
    return at<bool>(kMask, i, j) == (mask == Mask::kAllows) ? product : product - INFINITY;
  }

  double kept(int64_t i, int64_t j) const {
    if (!work_.options.drops) return 1;
    const uint64_t counter = number<uint64_t>(kOffset) + (number_ * work_.targets() + i) * work_.sources() + j;
    const auto bits =
        apply(Op::kRandomBits, kInt64, Value(counter), Value(number<int64_t>(kSeed))).template as<int64_t>();
    return (bits & ((int64_t{1} << kRandomBits) - 1)) < number<int64_t>(kKeepLimit) ? number<double>(kKeptScale) : 0;
  }

  void add_row(std::vector<double>& sums, int64_t to, double factor, Role role, int64_t from) const {
    const int64_t width = work_.operands[role].sizes.back();
    for (int64_t k = 0; k < width; ++k) sums[to * width + k] += factor * at(role, from, k);
  }

  // A result that nothing needs has no buffer.
  template <class Element = T>
  void write(size_t result, const std::vector<double>& values) const {
    const size_t position = work_.operands.size() + result;
    for (int64_t i = 0; position < buffers_.size() && i < std::ssize(values); ++i)
      element<Element>(buffers_[position], number_ * std::ssize(values) + i) = static_cast<Wide>(values[i]);
  }

  const Attention& work_;
  ArrayRef<Buffer> buffers_;
  IntArrayRef index_;
  int64_t number_;
};

class AttentionKernel final : public Kernel {
 public:
  explicit AttentionKernel(Attention work) : work_(std::move(work)) {}

  void run(ArrayRef<Buffer> buffers) const override {
    visit_dtype(work_.dtype, [&]<class T>(T /*zero*/) {
      if constexpr (kIsFloating<T>) run_heads<T>(buffers);
    });
  }

 private:
  template <class T>
  void run_heads(ArrayRef<Buffer> buffers) const {
    Dims index(work_.leading().size());
    int64_t number = 0;
    for_each_point(work_.leading(), ~DimSet{0}, index, [&] {
      const Head<T> head(work_, buffers, index, number++);
      work_.is_gradient() ? head.differentiate() : head.attend();
    });
  }

  Attention work_;
};

}  // namespace

std::unique_ptr<const Kernel> make_kernel(const Attention& work) { return std::make_unique<AttentionKernel>(work); }

}  // namespace astern::kernels::reference
