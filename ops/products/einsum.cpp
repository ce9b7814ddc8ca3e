// Each operand is first given one dimension for every label, in one order, with size 1 where it lacks the label. The
// result's labels come first. Then each pair of operands is one batched matrix product.
#include <algorithm>
#include <array>
#include <string>

#include "astern/engine/ops/linalg.h"
#include "core/check.h"
#include "ops/common/autocast.h"
#include "ops/common/promotion.h"
#include "ops/complex/on_complex.h"

namespace astern {

using namespace ops;

namespace {

// A label is a letter, or for a dimension under "...", its place counted from the last of them: -1, -2 and so on.
using Labels = Dims;

constexpr std::string_view kEllipsis = "...";

int64_t position_of(int64_t label, const Labels& labels) { return std::ranges::find(labels, label) - labels.begin(); }
bool has(const Labels& labels, int64_t label) { return std::ranges::count(labels, label) > 0; }

class Equation {
 public:
  Equation(std::string_view text, TensorList tensors) : text_(text) {
    std::string rest(text);
    std::erase(rest, ' ');
    const size_t arrow = rest.find("->");
    parse_operands(std::string_view(rest).substr(0, arrow), tensors);
    arrow == std::string::npos ? infer_result() : parse_result(std::string_view(rest).substr(arrow + 2));
    result_rank_ = std::ssize(order_);
    for (const Labels& labels : operands_) {
      for (const int64_t label : labels) {
        if (!has(order_, label)) order_.push_back(label);
      }
    }
  }

  int64_t result_rank() const { return result_rank_; }
  int64_t rank() const { return std::ssize(order_); }

  // Operand `i`, with a dimension for every label. A label that it repeats names a diagonal.
  Tensor aligned(size_t i, Tensor x) const {
    Labels labels;
    for (const int64_t label : operands_[i]) {
      const int64_t dim = std::ssize(labels), first = position_of(label, labels);
      if (first == dim) {
        labels.push_back(label);
        continue;
      }
      if (x.size(first) != x.size(dim))
        refuse(fmt::format("operand {} repeats a letter for sizes {} and {}", i, x.size(first), x.size(dim)));
      x = x.diagonal(0, first, dim).movedim(-1, first);
    }
    Dims permutation;
    for (const int64_t label : order_) {
      if (!has(labels, label)) {
        labels.push_back(label);
        x = x.unsqueeze(-1);
      }
      permutation.push_back(position_of(label, labels));
    }
    return x.permute(permutation);
  }

  // Throws unless the aligned operands broadcast.
  void check_sizes(TensorList aligned) const {
    for (int64_t d = 0; d < rank(); ++d) {
      int64_t size = 1;
      for (const Tensor& x : aligned) {
        if (size == 1) size = x.size(d);
        if (x.size(d) == 1 || x.size(d) == size) continue;
        const std::string name = order_[d] < 0 ? "a dimension under ..." : std::string(1, static_cast<char>(order_[d]));
        refuse(fmt::format("{} has size {} in one operand and {} in another", name, size, x.size(d)));
      }
    }
  }

 private:
  [[noreturn]] void refuse(std::string_view reason) const { fail("einsum: in \"{}\", {}", text_, reason); }

  // `unnamed` is how many dimensions a "..." in the term stands for.
  Labels parse(std::string_view term, int64_t unnamed) const {
    const size_t ellipsis = term.find(kEllipsis);
    Labels labels;
    for (size_t i = 0; i < term.size(); ++i) {
      if (i == ellipsis) {
        for (int64_t label = -unnamed; label < 0; ++label) labels.push_back(label);
        i += kEllipsis.size() - 1;
      } else if ((term[i] >= 'a' && term[i] <= 'z') || (term[i] >= 'A' && term[i] <= 'Z')) {
        labels.push_back(term[i]);
      } else {
        refuse(fmt::format("\"{}\" is not made of letters and at most one ...", term));
      }
    }
    return labels;
  }

  void parse_operands(std::string_view terms, TensorList tensors) {
    const int64_t count = std::ranges::count(terms, ',') + 1;
    if (count != std::ssize(tensors))
      refuse(fmt::format("there are {} operands, but {} were given", count, tensors.size()));
    for (const Tensor& x : tensors) {
      const std::string_view term = terms.substr(0, terms.find(','));
      terms.remove_prefix(std::min(term.size() + 1, terms.size()));
      const int64_t unnamed = array_of(x, "einsum").dim() - std::ssize(parse(term, 0));
      operands_.push_back(parse(term, unnamed));
      if (std::ssize(operands_.back()) != x.dim()) refuse(fmt::format("\"{}\" does not fit shape {}", term, x.sizes()));
      most_unnamed_ = std::max(most_unnamed_, unnamed);
    }
  }

  int64_t uses_of(int64_t label) const {
    int64_t uses = 0;
    for (const Labels& labels : operands_) uses += std::ranges::count(labels, label);
    return uses;
  }

  void infer_result() {
    order_ = parse(kEllipsis, most_unnamed_);
    for (int64_t letter = 'A'; letter <= 'z'; ++letter) {
      if (uses_of(letter) == 1) order_.push_back(letter);
    }
  }

  void parse_result(std::string_view term) {
    order_ = parse(term, most_unnamed_);
    for (const int64_t label : order_) {
      if (uses_of(label) > 0 && std::ranges::count(order_, label) == 1) continue;
      refuse(fmt::format("the result's {} is repeated, or is in no operand", static_cast<char>(label)));
    }
  }

  std::string_view text_;
  std::vector<Labels> operands_;
  int64_t most_unnamed_ = 0;
  Labels order_;
  int64_t result_rank_ = 0;
};

// Reshapes `x` to a batch of matrices. Each of the three `groups` lists the dimensions of `x` that merge into one
// dimension of the result. The dimensions in `rest` have size 1.
Tensor grouped(const Tensor& x, const std::array<Dims, 3>& groups, const Dims& rest) {
  Dims order;
  Dims sizes;
  for (const Dims& group : groups) {
    order.append(group);
    sizes.push_back(1);
    for (const int64_t d : group) sizes.back() *= x.size(d);
  }
  order.append(rest);
  return x.permute(order).reshape(sizes);
}

// `a * b`, summed over the dimensions in `summed`, which are kept with size 1.
Tensor contracted(Tensor a, Tensor b, DimSet summed) {
  Dims batch, rows, inner, columns;
  for (int64_t d = 0; d < a.dim(); ++d) {
    const bool in_a = a.size(d) != 1, in_b = b.size(d) != 1;
    if (!contains(summed, d)) {
      (in_a ? (in_b ? batch : rows) : columns).push_back(d);
    } else if (in_a && in_b) {
      inner.push_back(d);
    } else {
      if (in_a) a = a.sum(d, true);
      if (in_b) b = b.sum(d, true);
      columns.push_back(d);
    }
  }
  if (inner.empty()) return a * b;
  check_same_dtype("einsum", a, b);
  // Taking the operands in the result's order lets it come out contiguous more often.
  if (!rows.empty() && !columns.empty() && columns.back() < rows[0]) {
    std::swap(a, b);
    std::swap(rows, columns);
  }

  Dims sizes;
  Dims places(a.dim());
  for (const Dims* group : {&batch, &rows, &inner, &columns}) {
    for (const int64_t d : *group) {
      places[d] = std::ssize(sizes);
      sizes.push_back(group == &inner ? 1 : (group == &columns ? b : a).size(d));
    }
  }
  const Tensor left = grouped(a, {batch, rows, inner}, columns);
  return bmm(left, grouped(b, {batch, inner, columns}, rows)).view(sizes).permute(places);
}

}  // namespace

Tensor einsum(std::string_view equation, TensorList tensors) {
  if (const Caster cast{"einsum", tensors.empty() ? Tensor() : tensors[0]}) return einsum(equation, cast(tensors));
  if (on_complex::any(tensors))
    return on_complex::multilinear("einsum", tensors, [&](TensorList parts) { return einsum(equation, parts); });
  const Equation parsed(equation, tensors);
  std::vector<Tensor> operands;
  for (const Tensor& x : tensors) operands.push_back(parsed.aligned(operands.size(), x));
  parsed.check_sizes(operands);

  Tensor result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    DimSet finished = 0;
    for (int64_t d = parsed.result_rank(); d < parsed.rank(); ++d) {
      const auto lacks_it = [&](const Tensor& later) { return later.size(d) == 1; };
      if (std::ranges::all_of(TensorList(operands).slice(i + 1), lacks_it)) finished |= DimSet{1} << d;
    }
    result = contracted(result, operands[i], finished);
  }
  if (parsed.rank() == parsed.result_rank()) return result;
  if (operands.size() > 1) return result.view(result.sizes().slice(0, parsed.result_rank()));
  Dims summed;
  for (int64_t d = parsed.result_rank(); d < parsed.rank(); ++d) summed.push_back(d);
  return result.sum(summed);
}

}  // namespace astern
