// The arguments of a formula: the lambda that is given to `wrt`, `fused` or `Batch::add`.
//
// A formula captures nothing. The values that it needs are listed after it, packed into a `Needs`, and handed back to
// it by a `NeedsReader`. So no op needs a class of its own, and a signature cannot miss a value. Each value becomes
// either an operand or an attribute. An operand is an input of a trace, so its value may change without a cache miss.
// An attribute is part of the signature, so a new value needs a new trace.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <tuple>
#include <type_traits>

#include "astern/engine/tensor.h"
#include "core/small_vector.h"
#include "core/words.h"

namespace astern::engine {

/// Listed among a derivative's needs, `save_result` stands for the op's own result.
struct SaveResult {};
inline constexpr SaveResult save_result;

/// Listed among a derivative's needs, one of these gives the formula a dense tensor that it may change in place, and
/// must then return. The formula gets an undefined tensor if there is none, as in a pass that records a graph.
enum class Reuse : uint8_t { kNothing, kSum, kGrad };
struct Reusable {
  Reuse what;
};
/// The sum of the gradients that the operand has got so far. The formula's result takes its place.
inline constexpr Reusable sum_so_far{Reuse::kSum};
/// The incoming gradient, if nothing else will look at it. The node's other derivatives have run by then.
inline constexpr Reusable spare_grad{Reuse::kGrad};

/// Where a part of a tensor starts, such as a row's index. It is no part of the signature; see cache/offsets.h. The
/// derivatives of one node share one offset.
struct Offset {
  int64_t value = 0;
  const Tensor* input = nullptr;  // Set by a trace that takes the offset as an input, to a 0-dim tensor.
};

/// Marks a tensor that the body of `fused` changes in place.
struct Written {
  const Tensor* tensor;
};
inline Written written(const Tensor& tensor) { return {&tensor}; }

/// Wraps a Scalar so that it becomes an attribute rather than an operand.
struct Keyed {
  Scalar value;
};

/// The values that one formula needs. The type with which a value is added decides how the formula receives it:
///
///   Tensor, save_result, Scalar     an operand, received as a Tensor
///   integers, bools, enums, double  an attribute, received as itself
///   pointers to static constants    an attribute, received as itself
///   a resolved Device               an attribute, received as itself
///   Keyed                           an attribute, received as a Scalar
///   lists of int64_t                an attribute, received as an IntArrayRef
///   Offset                          received as itself
///   sum_so_far, spare_grad          received as a Tensor
///
/// Tensors are borrowed, and so must outlive the `Needs`.
struct Needs {
  struct Operand {
    enum class Kind : uint8_t { kTensor, kWritten, kResult, kNumber };
    Kind kind;
    const Tensor* tensor = nullptr;
    Scalar number = {};
  };

  void add(const Tensor& tensor) { operands.push_back({Operand::Kind::kTensor, &tensor}); }
  void add(Written tensor) { operands.push_back({Operand::Kind::kWritten, tensor.tensor}); }
  void add(SaveResult) { operands.push_back({Operand::Kind::kResult}); }
  void add(const Scalar& value) { operands.push_back({Operand::Kind::kNumber, nullptr, value}); }
  void add(double value) { attributes.push_back(std::bit_cast<int64_t>(value)); }
  template <class T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  void add(T value) {
    attributes.push_back(static_cast<int64_t>(value));
  }
  void add(Device device) { attributes.push_back(word_of(device)); }
  template <class T>
  void add(const T* constant) {
    attributes.push_back(reinterpret_cast<intptr_t>(constant));
  }
  void add(const Keyed& keyed) { attributes.append({static_cast<int64_t>(keyed.value.type()), bits_of(keyed.value)}); }
  void add(IntArrayRef list) {
    attributes.push_back(std::ssize(list));
    attributes.append(list);
  }
  void add(Offset start) { offset = start.value; }
  void add(Reusable reusable) { reuse = reusable.what; }

  SmallVector<Operand, 3> operands;
  SmallVector<int64_t, 8> attributes;
  std::optional<int64_t> offset = {};
  Reuse reuse = Reuse::kNothing;
  bool widens = false;  // Whether `fused` hides narrow dtypes from its body.
};

/// Unpacks the values of a `Needs`, in the order in which they were added.
class NeedsReader {
 public:
  /// What a derivative gets from its pass, rather than from its node.
  struct Extras {
    Offset offset;
    Tensor reusable;
  };

  NeedsReader(const Tensor* tensors, const int64_t* attributes, const Extras* extras = nullptr)
      : tensors_(tensors), attributes_(attributes), extras_(extras) {}

  /// Calls `Formula(leading..., values...)`, where the values were added with the types `Added`.
  template <class Formula, class... Added, class... Leading>
  decltype(auto) call(const Leading&... leading) {
    static_assert(std::is_empty_v<Formula>, "a formula must capture nothing: list what it needs after it");
    // Braces evaluate left to right.
    return std::apply(Formula(), std::tuple<const Leading&..., Given<Added>...>{leading..., next<Added>()...});
  }

 private:
  template <class T>
  static constexpr bool kIsValue = std::is_scalar_v<T> || std::is_same_v<T, Device> || std::is_same_v<T, Offset>;
  template <class T>
  static constexpr bool kIsList = !kIsValue<T> && std::is_convertible_v<const T&, IntArrayRef>;

 public:
  /// What a formula gets for a value that was added as a `T`.
  template <class T>
  using Given = std::conditional_t<
      kIsValue<T>, T,
      std::conditional_t<kIsList<T>, IntArrayRef, std::conditional_t<std::is_same_v<T, Keyed>, Scalar, const Tensor&>>>;

 private:
  template <class T>
  Given<T> next() {
    if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(std::bit_cast<double>(*attributes_++));
    } else if constexpr (std::is_pointer_v<T>) {
      return std::bit_cast<T>(*attributes_++);
    } else if constexpr (std::is_same_v<T, Keyed>) {
      const auto type = static_cast<Dtype>(*attributes_++);
      const int64_t bits = *attributes_++;
      return type == kFloat64 ? Scalar(std::bit_cast<double>(bits)) : type == kBool ? Scalar(bits != 0) : Scalar(bits);
    } else if constexpr (std::is_same_v<T, Device>) {
      return device_in(*attributes_++);
    } else if constexpr (std::is_same_v<T, Offset>) {
      return extras_->offset;
    } else if constexpr (std::is_same_v<T, Reusable>) {
      return extras_->reusable;
    } else if constexpr (kIsValue<T>) {
      return static_cast<T>(*attributes_++);
    } else if constexpr (kIsList<T>) {
      const IntArrayRef list(attributes_ + 1, static_cast<size_t>(*attributes_));
      attributes_ = list.end();
      return list;
    } else {
      return *tensors_++;
    }
  }

  const Tensor* tensors_;
  const int64_t* attributes_;
  const Extras* extras_;
};

}  // namespace astern::engine
