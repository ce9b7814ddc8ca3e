// What may stand between the brackets of Python's `x[...]`: `x[1:, None, ..., ids]` is written
// `x.index({Slice(1), None, Ellipsis, ids})`.
#pragma once

#include <concepts>
#include <variant>

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern::indexing {

/// As an index, adds a dimension of size 1. As a bound of a `Slice`, leaves it open.
inline constexpr std::nullopt_t None = std::nullopt;

/// Stands for all the dimensions that no other index takes.
struct EllipsisIndexType {};
inline constexpr EllipsisIndexType Ellipsis;

/// `start:stop:step`, with a positive step.
class Slice {
 public:
  /// An open bound is that end of the dimension. A negative one counts from the end.
  Slice(optional<int64_t> start = None, optional<int64_t> stop = None, optional<int64_t> step = None)
      : start_(start.value_or(0)), stop_(stop.value_or(INT64_MAX)), step_(step.value_or(1)) {}

  /// As given, with 0, `INT64_MAX` and 1 for what was left open.
  int64_t start() const { return start_; }
  int64_t stop() const { return stop_; }
  int64_t step() const { return step_; }

 private:
  int64_t start_;
  int64_t stop_;
  int64_t step_;
};

/// One index. An integer selects, and drops its dimension. Integer tensors broadcast together and name one element
/// each. A bool or uint8 tensor is a mask over as many dimensions as it has, and a plain bool is a 0-dim mask.
class TensorIndex {
 public:
  /// The kinds of index; `std::nullopt_t` is `None`.
  using Value = std::variant<std::nullopt_t, EllipsisIndexType, int64_t, bool, Slice, Tensor>;

  /// These convert implicitly, so that indices can be listed in braces.
  TensorIndex(std::nullopt_t) : value_(std::in_place_type<std::nullopt_t>, None) {}
  TensorIndex(EllipsisIndexType) : value_(Ellipsis) {}
  /// Throws unless it is "...".
  TensorIndex(const char* ellipsis);
  /// A `bool` stays a mask, and any other integer selects. A tensor is held by its handle.
  template <std::integral T>
  TensorIndex(T index) : value_(static_cast<std::conditional_t<std::is_same_v<T, bool>, bool, int64_t>>(index)) {}
  TensorIndex(Slice slice) : value_(slice) {}
  TensorIndex(Tensor tensor) : value_(std::move(tensor)) {}

  /// For `std::visit`.
  const Value& value() const { return value_; }

 private:
  Value value_;
};

}  // namespace astern::indexing
#pragma GCC visibility pop
