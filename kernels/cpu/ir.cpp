#include "kernels/cpu/ir.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "core/check.h"
#include "core/small_vector.h"

namespace astern::kernels::cpu::ir {

using enum Opcode;

/// The function being written.
struct Builder {
  static Builder& of(const Value& value) {
    ASTERN_ASSERT(!value.is_literal());
    return *value.builder_;
  }

  static Type type_of(Dtype dtype, int lanes) {
    using enum Type::Kind;
    const Type::Kind kind = is_narrow(dtype) || !isSignedType(dtype) ? kUnsigned
                            : isFloatingType(dtype)                  ? kFloat
                                                                     : kSigned;
    return {kind, static_cast<uint8_t>(dtype == kBool ? 1 : 8 * elementSize(dtype)), static_cast<int16_t>(lanes)};
  }

  /// Appends a statement. An operand that is a literal is absent.
  Value add(Opcode opcode, Dtype dtype, int lanes, ArrayRef<Value> operands, int64_t number = 0) {
    Statement statement{.opcode = opcode, .type = type_of(dtype, lanes), .number = number};
    std::ranges::transform(operands, statement.operands.begin(), &Value::place_);
    Value value;
    value.builder_ = this;
    value.place_ = static_cast<int32_t>(listing.statements.size());
    value.dtype_ = dtype;
    value.lanes_ = lanes;
    listing.statements.push_back(statement);
    return value;
  }
  void add_effect(Opcode opcode, ArrayRef<Value> operands, int64_t number = 0) {
    add(opcode, kBool, 1, operands, number);
  }

  /// `value` as an operand of exactly this dtype and width.
  Value fitted(const Value& value, Dtype dtype, int lanes = 1) {
    if (value.is_literal()) {
      const int64_t bits = dtype == kFloat32   ? std::bit_cast<uint32_t>(static_cast<float>(value.real_))
                           : dtype == kFloat64 ? std::bit_cast<int64_t>(value.real_)
                                               : value.integer_;
      return add(kConstant, dtype, lanes, {}, bits);
    }
    ASTERN_ASSERT(value.dtype_ == dtype && (value.lanes_ == lanes || value.lanes_ == 1));
    return value.lanes_ == lanes ? value : add(kBroadcast, dtype, lanes, value);
  }

  /// These return the first of that many new numbers.
  int new_labels(int count) { return std::exchange(listing.num_labels, listing.num_labels + count); }
  int new_variables(size_t count) {
    return std::exchange(listing.num_variables, listing.num_variables + static_cast<int>(count));
  }

  /// Sets the variables from `first` on, each of which has the type of its model.
  void set(int first, const Values& models, const Values& values) {
    ASTERN_ASSERT(models.size() == values.size());
    for (size_t i = 0; i < models.size(); ++i)
      add_effect(kSet, fitted(values[i], models[i].dtype(), models[i].lanes()), first++);
  }
  Values get(int first, const Values& models) {
    Values values;
    for (const Value& model : models) values.push_back(add(kGet, model.dtype(), model.lanes(), {}, first++));
    return values;
  }

  Listing listing;
  int register_bytes = 0;
};

namespace {

/// Operands, brought to one dtype and width.
struct UnifiedOperands {
  explicit UnifiedOperands(ArrayRef<Value> given, int least_lanes = 1) : lanes(least_lanes) {
    const Value* typed = std::ranges::find_if_not(given, &Value::is_literal);
    ASTERN_ASSERT(typed != given.end());
    builder = &Builder::of(*typed);
    dtype = typed->dtype();
    for (const Value& value : given) lanes = std::max(lanes, value.lanes());
    for (const Value& value : given) values.push_back(builder->fitted(value, dtype, lanes));
  }

  Builder* builder;
  Dtype dtype;
  int lanes;
  SmallVector<Value, 3> values;
};

Value arithmetic(Opcode opcode, ArrayRef<Value> operands, int64_t number = 0) {
  const UnifiedOperands in(operands);
  ASTERN_ASSERT(!is_narrow(in.dtype));
  return in.builder->add(opcode, in.dtype, in.lanes, in.values, number);
}

Value compare(Opcode opcode, ArrayRef<Value> operands) {
  const UnifiedOperands in(operands);
  ASTERN_ASSERT(!is_narrow(in.dtype));
  return in.builder->add(opcode, kBool, in.lanes, in.values);
}

Value converted(Opcode opcode, const Value& a, Dtype dtype) { return Builder::of(a).add(opcode, dtype, a.lanes(), a); }

Value bits_of(const Value& mask) { return Builder::of(mask).add(kMaskBits, kInt64, 1, mask); }

// Bfloat16 is converted with integers, since the processor's own instruction loses subnormal numbers.

Value widened(const Value& a) {
  if (a.dtype() == kHalf) return converted(kFromHalf, a, kFloat32);
  return bit_cast(converted(kCast, a, kInt32) << 16, kFloat32);
}

Value rounded(const Value& a, Dtype dtype) {
  if (dtype == kHalf) return converted(kToHalf, a, dtype);
  const Value bits = bit_cast(a, kInt32), nearest = select(is_nan(a), 0x7FC00000, bits + 0x7FFF + (bits >> 16 & 1));
  return converted(kCast, nearest >> 16, dtype);
}

Value mask_for(const Value& mask, int lanes) { return lanes > 1 && mask.is_vector() ? mask : Value(); }

}  // namespace

Value Value::like(const Value& literal) const { return builder_->fitted(literal, dtype_); }

Value operator+(const Value& a, const Value& b) { return arithmetic(kAdd, {a, b}); }
Value operator-(const Value& a, const Value& b) { return arithmetic(kSubtract, {a, b}); }
Value operator*(const Value& a, const Value& b) { return arithmetic(kMultiply, {a, b}); }
Value operator/(const Value& a, const Value& b) { return arithmetic(kDivide, {a, b}); }
Value operator%(const Value& a, const Value& b) { return arithmetic(kRemainder, {a, b}); }
Value operator<<(const Value& a, const Value& b) { return arithmetic(kShiftLeft, {a, b}); }
Value operator>>(const Value& a, const Value& b) { return arithmetic(kShiftRight, {a, b}); }
Value operator&(const Value& a, const Value& b) { return arithmetic(kAnd, {a, b}); }
Value operator|(const Value& a, const Value& b) { return arithmetic(kOr, {a, b}); }
Value operator^(const Value& a, const Value& b) { return arithmetic(kXor, {a, b}); }
Value operator~(const Value& a) { return a ^ -1; }
Value operator-(const Value& a) { return isFloatingType(a.dtype()) ? arithmetic(kNegate, a) : 0 - a; }

Value equal(const Value& a, const Value& b) { return compare(kEqual, {a, b}); }
Value operator<(const Value& a, const Value& b) { return compare(kLess, {a, b}); }
Value operator<=(const Value& a, const Value& b) { return compare(kLessOrEqual, {a, b}); }
Value is_nan(const Value& a) { return compare(kIsNan, a); }

Value select(const Value& condition, const Value& a, const Value& b) {
  const UnifiedOperands in({a, b}, condition.lanes());
  const Value mask = in.builder->fitted(condition, kBool, in.lanes);
  return in.builder->add(kSelect, in.dtype, in.lanes, {mask, in.values[0], in.values[1]});
}

Value fma(const Value& a, const Value& b, const Value& c) {
  const bool is_floating = isFloatingType((a.is_literal() ? b : a).dtype());
  return is_floating ? arithmetic(kFma, {a, b, c}) : a * b + c;
}

Value add_pair_products(const Value& a, const Value& b, const Value& sums) {
  return arithmetic(kAddPairProducts, {a, b, sums});
}

Value copysign(const Value& magnitude, const Value& sign) { return arithmetic(kCopysign, {magnitude, sign}); }

Value apply(Intrinsic intrinsic, const Value& a) {
  constexpr std::array kOpcodes{kAbs, kFloor, kCeil, kRound, kTrunc, kSqrt};
  return arithmetic(kOpcodes.at(static_cast<size_t>(intrinsic)), a);
}

Value call(const std::string& name, ArrayRef<Value> args) {
  const UnifiedOperands in(args);
  std::vector<std::string>& names = in.builder->listing.names;
  names.push_back(name);
  return arithmetic(kCall, in.values, std::ssize(names) - 1);
}

Value cast(const Value& a, Dtype dtype) {
  if (dtype == a.dtype()) return a;
  if (is_narrow(a.dtype())) return cast(widened(a), dtype);
  if (is_narrow(dtype)) return rounded(cast(a, kFloat32), dtype);
  return dtype == kBool ? ~equal(a, 0) : converted(kCast, a, dtype);
}

Value bit_cast(const Value& a, Dtype dtype) { return converted(kBitCast, a, dtype); }

int register_lanes(const Value& a) { return Builder::of(a).register_bytes / static_cast<int>(elementSize(a.dtype())); }

Value broadcast(const Value& a, int lanes) { return Builder::of(a).fitted(a, a.dtype(), lanes); }

Value lane_of(const Value& a, const Value& lane) {
  if (!a.is_vector()) return a;
  // LLVM indexes a vector of bits badly.
  if (a.dtype() == kBool) return cast(lane_of(cast(a, kInt32), lane), kBool);
  Builder& b = Builder::of(a);
  return b.add(kLaneOf, a.dtype(), 1, {a, b.fitted(lane, kInt64)});
}

Value with_lane(const Value& vector, const Value& lane, const Value& scalar) {
  Builder& b = Builder::of(vector);
  return b.add(kWithLane, vector.dtype(), vector.lanes(), {vector, b.fitted(lane, kInt64), scalar});
}

Value joined(const Value& low, const Value& high) {
  std::vector<int> lanes(2 * static_cast<size_t>(low.lanes()));
  std::iota(lanes.begin(), lanes.end(), 0);
  return pick_lanes(low, high, lanes);
}

Value half_of(const Value& vector, int which) {
  const int count = vector.lanes() / 2;
  if (count == 1) return lane_of(vector, which);
  std::vector<int> lanes(count);
  std::iota(lanes.begin(), lanes.end(), which * count);
  return pick_lanes(vector, vector, lanes);
}

Value pick_lanes(const Value& a, const Value& b, ArrayRef<int> lanes) {
  Builder& builder = Builder::of(a);
  std::vector<int>& orders = builder.listing.orders;
  orders.insert(orders.end(), lanes.begin(), lanes.end());
  return builder.add(kPickLanes, a.dtype(), static_cast<int>(lanes.size()), {a, b},
                     std::ssize(orders) - std::ssize(lanes));
}

bool can_permute(const Value& vector) {
  return vector.lanes() >= 8 && vector.lanes() == register_lanes(vector) && elementSize(vector.dtype()) >= 4;
}

Value permute(const Value& vector, const Value& order) {
  ASTERN_ASSERT(can_permute(vector));
  const Dtype bits = elementSize(vector.dtype()) == 4 ? kInt32 : kInt64;
  return bit_cast(arithmetic(kPermute, {bit_cast(vector, bits), cast(order, bits)}), vector.dtype());
}

Value any(const Value& mask) { return cast(bits_of(mask), kBool); }

Value first_true(const Value& mask) { return arithmetic(kTrailingZeros, bits_of(mask)); }

Value load(Dtype dtype, const Value& address, int lanes, const Value& mask) {
  if (dtype == kBool) return cast(load(kUInt8, address, lanes, mask), kBool);
  lanes = std::max(lanes, address.lanes());
  return Builder::of(address).add(kLoad, dtype, lanes, {address, mask_for(mask, lanes)});
}

void store(const Value& address, const Value& value, const Value& mask) {
  if (value.dtype() == kBool) return store(address, cast(value, kUInt8), mask);
  const int lanes = std::max(value.lanes(), address.lanes());
  Builder::of(address).add_effect(kStore, {address, broadcast(value, lanes), mask_for(mask, lanes)});
}

void prefetch(const Value& address, Need need) {
  Builder::of(address).add_effect(kPrefetch, address, static_cast<int64_t>(need));
}

Function::Function(int register_lanes) : builder_(std::make_unique<Builder>()) {
  builder_->register_bytes = register_lanes * static_cast<int>(sizeof(float));
}

Function::~Function() = default;

Value Function::address_of(size_t offset) const {
  return builder_->add(kArgument, kInt64, 1, {}) + static_cast<int64_t>(offset);
}

Value Function::constant(Dtype dtype, const Value& literal) const { return builder_->fitted(literal, dtype); }

Value Function::reserve(size_t bytes) const {
  return builder_->add(kReserve, kInt64, 1, {}, static_cast<int64_t>(bytes));
}

Value Function::iota(Dtype dtype, int lanes) const {
  Value result = builder_->fitted(0, dtype, lanes);
  for (int lane = 1; lane < lanes; ++lane) result = with_lane(result, lane, constant(dtype, lane));
  return result;
}

Listing Function::finish() {
  builder_->add_effect(kReturn, {}, 1);
  return std::move(builder_->listing);
}

Values loop(const Value& begin, const Value& end, int step, const Values& state,
            FunctionRef<Values(const Value& index, const Values& state)> body) {
  Builder& b = Builder::of(end);
  Values first = state;
  first.push_back(end.like(begin));
  const int head = b.new_labels(3), inside = head + 1, after = head + 2, variables = b.new_variables(first.size());
  b.set(variables, first, first);
  b.add_effect(kJump, {}, head);

  b.add_effect(kLabel, {}, head);
  Values current = b.get(variables, first);
  const Value index = current.back();
  current.pop_back();
  b.add_effect(kBranch, index < end, inside);

  b.add_effect(kLabel, {}, inside);
  // Freezing hides the index from strength reduction, which is slow on many accesses and gives each its own counter.
  Values next = body(arithmetic(kFreeze, index), current);
  next.push_back(index + step);
  b.set(variables, first, next);
  b.add_effect(kJump, {}, head);

  b.add_effect(kLabel, {}, after);
  return current;
}

Values when(const Value& condition, const Values& otherwise, FunctionRef<Values()> body, Odds odds) {
  Builder& b = Builder::of(condition);
  const int inside = b.new_labels(2), after = inside + 1, variables = b.new_variables(otherwise.size());
  b.set(variables, otherwise, otherwise);
  b.add_effect(odds == Odds::kRare ? kRareBranch : kBranch, condition, inside);
  b.add_effect(kLabel, {}, inside);
  b.set(variables, otherwise, body());
  b.add_effect(kJump, {}, after);
  b.add_effect(kLabel, {}, after);
  return b.get(variables, otherwise);
}

void fail_if(const Value& condition, FunctionRef<void()> report) {
  Builder& b = Builder::of(condition);
  const int failed = b.new_labels(2), passed = failed + 1;
  b.add_effect(kRareBranch, condition, failed);
  b.add_effect(kLabel, {}, failed);
  report();
  b.add_effect(kReturn, {}, 0);
  b.add_effect(kLabel, {}, passed);
}

}  // namespace astern::kernels::cpu::ir
