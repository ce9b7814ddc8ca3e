// What each primitive means, one element at a time.
#pragma once

#include <cstdint>
#include <cstring>

#include "core/primitive.h"

namespace astern::kernels::reference {

/// An element of any dtype. Its user knows which.
class Value {
 public:
  Value() = default;
  template <class T>
  explicit Value(T element) {
    std::memcpy(&bits_, &element, sizeof element);
  }

  template <class T>
  T as() const {
    T element;
    std::memcpy(static_cast<void*>(&element), &bits_, sizeof element);
    return element;
  }

 private:
  uint64_t bits_ = 0;
};

Value convert(Value value, Dtype from, Dtype to);

/// Computes any op but `kCopy`, in `dtype`. Throws if it faults.
Value apply(Op op, Dtype dtype, Value a, Value b = {}, Value c = {});

}  // namespace astern::kernels::reference
