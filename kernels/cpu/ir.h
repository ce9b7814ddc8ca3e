// A small language for writing vector code. What is written becomes a `Listing`.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "astern/core/array_ref.h"
#include "core/dtypes.h"
#include "core/function_ref.h"
#include "kernels/cpu/listing.h"

namespace astern::kernels::cpu::ir {

struct Builder;

/// A scalar or a vector in the function being built. Addresses are int64 values.
///
/// A number converts to a literal, which takes the dtype of the operands beside it. A scalar beside a vector is
/// repeated in each lane. Integers wrap, and floating-point operations round once each. A narrow value is only its
/// bits: it can be moved, chosen and cast.
class Value {
 public:
  Value(int literal = 0) : Value(int64_t{literal}) {}
  Value(int64_t literal) : integer_(literal), real_(static_cast<double>(literal)) {}
  Value(double literal) : real_(literal) {}

  Dtype dtype() const { return dtype_; }
  int lanes() const { return lanes_; }
  bool is_vector() const { return lanes_ > 1; }
  bool is_literal() const { return builder_ == nullptr; }
  /// Returns `literal` as a scalar of this value's dtype.
  Value like(const Value& literal) const;

 private:
  friend Builder;

  Builder* builder_ = nullptr;
  int32_t place_ = Statement::kAbsent;
  Dtype dtype_ = kInt64;
  int lanes_ = 1;
  int64_t integer_ = 0;
  double real_ = 0;
};
using Values = std::vector<Value>;

Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator-(const Value& a);
/// On integers, these four are undefined wherever they are in C.
Value operator/(const Value& a, const Value& b);
Value operator%(const Value& a, const Value& b);
Value operator<<(const Value& a, const Value& b);
Value operator>>(const Value& a, const Value& b);
Value operator&(const Value& a, const Value& b);
Value operator|(const Value& a, const Value& b);
Value operator^(const Value& a, const Value& b);
Value operator~(const Value& a);

Value equal(const Value& a, const Value& b);
Value operator<(const Value& a, const Value& b);
Value operator<=(const Value& a, const Value& b);
inline Value operator>(const Value& a, const Value& b) { return b < a; }
inline Value operator>=(const Value& a, const Value& b) { return b <= a; }
Value is_nan(const Value& a);
Value select(const Value& condition, const Value& a, const Value& b);
inline Value smaller(const Value& a, const Value& b) { return select(a < b, a, b); }

Value fma(const Value& a, const Value& b, const Value& c);
/// `sums` plus the two products in each lane of `a` and `b`. All three are 16 float32 lanes, but those of `a` and `b`
/// each hold two bfloat16 values. It needs `Target::multiplies_pairs`, and takes subnormal numbers as zero.
Value add_pair_products(const Value& a, const Value& b, const Value& sums);
Value copysign(const Value& magnitude, const Value& sign);
enum class Intrinsic : uint8_t { kAbs, kFloor, kCeil, kRound, kTrunc, kSqrt };
/// For floating-point values.
Value apply(Intrinsic intrinsic, const Value& a);
inline Value abs(const Value& a) { return apply(Intrinsic::kAbs, a); }
/// Calls a function of a library, whose operands and result all have one type.
Value call(const std::string& name, ArrayRef<Value> args);

/// As `static_cast`.
Value cast(const Value& a, Dtype dtype);
Value bit_cast(const Value& a, Dtype dtype);

/// How many values of this one's dtype fill a register.
int register_lanes(const Value& a);

Value broadcast(const Value& a, int lanes);
/// Extracts one lane of a vector. A scalar is returned as it is, whatever the lane.
Value lane_of(const Value& a, const Value& lane);
Value with_lane(const Value& vector, const Value& lane, const Value& scalar);
/// The lower (0) or upper (1) half of a vector's lanes.
Value half_of(const Value& vector, int which);
/// The reverse of that.
Value joined(const Value& low, const Value& high);
/// Shuffles two vectors into one. The numbers in `lanes` count through the lanes of `a`, and then those of `b`.
Value pick_lanes(const Value& a, const Value& b, ArrayRef<int> lanes);
/// Lane `i` of the result is lane `order[i]` of `vector`, modulo the number of lanes.
Value permute(const Value& vector, const Value& order);
/// Whether one instruction permutes a vector like this one, as `permute` requires.
bool can_permute(const Value& vector);
Value any(const Value& mask);
/// The number of the first lane that is true. There must be one.
Value first_true(const Value& mask);

/// A vector of addresses gathers or scatters, lower lanes first. One address names `lanes` neighbours. A vector `mask`
/// says which lanes touch memory; the others load zero. Bools are bytes in memory.
Value load(Dtype dtype, const Value& address, int lanes = 1, const Value& mask = {});
void store(const Value& address, const Value& value, const Value& mask = {});

/// Starts to bring a cache line nearer. The address need not be valid.
void prefetch(const Value& address, Need need = Need::kReadSoon);

/// A function of one pointer. It returns true unless it leaves through `fail_if`.
class Function {
 public:
  /// A register holds that many float32 values.
  explicit Function(int register_lanes);
  ~Function();

  /// The address of a field of the struct that the pointer names, and its value if it has 64 bits.
  Value address_of(size_t offset) const;
  Value field(size_t offset) const { return load(kInt64, address_of(offset)); }
  Value constant(Dtype dtype, const Value& literal) const;
  /// The address of that many bytes on the stack.
  Value reserve(size_t bytes) const;
  /// The vector 0, 1, 2, ...
  Value iota(Dtype dtype, int lanes) const;
  /// The mask of the first `count` lanes, where `count` is an int64 that is not negative.
  Value first_lanes(const Value& count, int lanes) const {
    return iota(kInt32, lanes) < cast(smaller(count, lanes), kInt32);
  }

  /// Ends the function.
  Listing finish();

 private:
  std::unique_ptr<Builder> builder_;
};

/// Emits `for (i = begin; i < end; i += step) state = body(i, state)`, and returns the last state. `end` must not be a
/// literal.
Values loop(const Value& begin, const Value& end, int step, const Values& state,
            FunctionRef<Values(const Value& index, const Values& state)> body);
/// How likely a branch is. A rare branch is kept off the fast path, as is the saving of any registers for it.
enum class Odds : uint8_t { kEven, kRare };
/// `condition ? body() : otherwise`.
Values when(const Value& condition, const Values& otherwise, FunctionRef<Values()> body, Odds odds = Odds::kEven);
/// If the condition holds, runs `report` and returns false from the function.
void fail_if(const Value& condition, FunctionRef<void()> report);

}  // namespace astern::kernels::cpu::ir
