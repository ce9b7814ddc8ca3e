// Tensors as text, laid out as LibTorch does it: one notation for all elements, and matrices cut to fit a line.
#include <algorithm>
#include <cmath>
#include <ostream>
#include <string>

#include "astern/engine/modes.h"
#include "core/check.h"
#include "dispatch/prim.h"
#include "engine/access.h"
#include "engine/complex.h"

namespace astern {
namespace {

constexpr int64_t kLineWidth = 80;

using Values = ArrayRef<double>;

struct Notation {
  enum class Style : uint8_t { kWhole, kFixed, kScientific };

  std::string text(double value) const {
    if (style == Style::kWhole) return fmt::format("{:>{}.0f}", value, width);
    if (style == Style::kFixed) return fmt::format("{:>{}.4f}", value / scale, width);
    return fmt::format("{:>{}.4e}", value, width);
  }

  Style style;
  int width;
  double scale = 1;  // A factor common to all elements, printed once above them.
};

// The number of digits before the decimal point. For a value below 1, it is minus the number of zeros after the point.
int magnitude(double value) { return value == 0 ? 1 : static_cast<int>(std::floor(std::log10(value))) + 1; }

Notation notation_for(Values values) {
  using enum Notation::Style;
  double smallest = HUGE_VAL;
  double largest = 0;
  bool all_whole = true;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    smallest = std::min(smallest, std::abs(value));
    largest = std::max(largest, std::abs(value));
    all_whole = all_whole && value == std::trunc(value);
  }
  const int most = magnitude(largest);
  if (all_whole) return most > 9 ? Notation{kScientific, 11} : Notation{kWhole, most + 1};
  const int least = magnitude(smallest);
  if (most - least > 4) return {kScientific, most > 99 || least < -99 ? 12 : 11};
  if (most > 5 || most < 0) return {kFixed, 7, std::pow(10.0, most - 1)};
  return {kFixed, std::max(most, 1) + 6};
}

void print_matrix(std::ostream& out, Values values, int64_t columns, std::string_view indent) {
  const Notation notation = notation_for(values);
  const int64_t per_line = (kLineWidth - std::ssize(indent)) / (notation.width + 1);
  for (int64_t first = 0; first < columns; first += per_line) {
    const int64_t end = std::min(first + per_line, columns);
    if (first > 0) out << '\n';
    if (per_line < columns) out << fmt::format("{}Columns {} to {}\n", indent, first + 1, end);
    if (notation.scale != 1) out << fmt::format("{}{} *\n", indent, notation.scale);
    for (size_t row = 0; row < values.size(); row += columns) {
      for (int64_t column = first; column < end; ++column) {
        out << (column == first ? indent : " ") << notation.text(values[row + column]);
      }
      out << '\n';
    }
  }
}

// Each matrix has a heading such as `(2,1,.,.) = `, which counts from 1. The first index changes fastest.
void print_matrices(std::ostream& out, Values values, IntArrayRef sizes) {
  const size_t leading = sizes.size() - 2;
  const int64_t each = sizes[leading] * sizes.back();
  for (int64_t matrix = 0; matrix * each < std::ssize(values); ++matrix) {
    out << (matrix > 0 ? "\n(" : "(");
    int64_t rest = matrix;
    int64_t place = 0;
    for (const int64_t size : sizes.slice(0, leading)) {
      out << fmt::format("{},", rest % size + 1);
      place = place * size + rest % size;
      rest /= size;
    }
    out << ".,.) = \n";
    print_matrix(out, values.slice(place * each, each), sizes.back(), " ");
  }
}

void print_elements(std::ostream& out, const Tensor& tensor) {
  const NoGradGuard no_grad;
  const Tensor dense = tensor.to(kCPU, kFloat64).contiguous();
  const Values values(static_cast<const double*>(prim::read_data(engine::array_of(dense), "printing")), dense.numel());
  switch (tensor.dim()) {
    case 0: out << fmt::format("{}\n", values[0]); break;
    case 1: print_matrix(out, values, 1, ""); break;
    case 2: print_matrix(out, values, tensor.size(1), ""); break;
    default: print_matrices(out, values, tensor.sizes());
  }
}

}  // namespace

std::string DeprecatedTypeProperties::toString() const {
  return fmt::format("{}{}Type", is_cuda() ? "CUDA" : "CPU", astern::toString(dtype_));
}

std::string Tensor::toString() const { return defined() ? type().toString() : "UndefinedType"; }

std::ostream& operator<<(std::ostream& out, const DeprecatedTypeProperties& type) { return out << type.toString(); }

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (!tensor.defined()) return out << "[ Tensor (undefined) ]";
  if (tensor.numel() > 0) print_elements(out, engine::parts_of(tensor));
  std::string sizes;
  for (const int64_t size : tensor.sizes()) sizes += fmt::format("{}{}", sizes.empty() ? "" : ",", size);
  return out << fmt::format("[ {}{{{}}} ]", tensor.toString(), sizes);
}

}  // namespace astern
