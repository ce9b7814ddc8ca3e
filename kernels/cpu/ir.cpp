#include "kernels/cpu/ir.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "core/check.h"

namespace astern::kernels::cpu::ir {

using Opcode = llvm::Instruction;
using Predicate = llvm::CmpInst;

/// The state of the function being built, and the conversions between `Value`s and LLVM's values.
struct Builder {
  llvm::LLVMContext context;
  llvm::Module module{"kernel", context};
  llvm::IRBuilder<> emit{context};
  llvm::Function* function = nullptr;
  int register_bytes = 0;

  static Builder& of(const Value& value) {
    ASTERN_ASSERT(!value.is_literal());
    return *value.builder_;
  }
  static llvm::Value* raw(const Value& value) { return value.value_; }

  llvm::Type* type(Dtype dtype, int lanes = 1) {
    llvm::Type* scalar = emit.getIntNTy(dtype == kBool ? 1 : 8 * elementSize(dtype));
    if (dtype == kFloat32 || dtype == kFloat64) scalar = dtype == kFloat32 ? emit.getFloatTy() : emit.getDoubleTy();
    return widened(scalar, lanes);
  }
  static llvm::Type* widened(llvm::Type* scalar, int lanes) {
    return lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, lanes);
  }

  Value wrap(llvm::Value* raw, Dtype dtype) {
    Value value;
    value.builder_ = this;
    value.value_ = raw;
    value.dtype_ = dtype;
    const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(raw->getType());
    value.lanes_ = vector ? static_cast<int>(vector->getNumElements()) : 1;
    return value;
  }

  /// `value` as an operand of exactly this dtype and width.
  llvm::Value* unwrap(const Value& value, Dtype dtype, int lanes = 1) {
    if (value.is_literal()) {
      if (type(dtype)->isFloatingPointTy()) return llvm::ConstantFP::get(type(dtype, lanes), value.real_);
      const llvm::APInt bits(64, static_cast<uint64_t>(value.integer_));
      return llvm::ConstantInt::get(type(dtype, lanes), bits.trunc(type(dtype)->getIntegerBitWidth()));
    }
    ASTERN_ASSERT(value.dtype_ == dtype && (value.lanes_ == lanes || value.lanes_ == 1));
    return value.lanes_ == lanes ? value.value_ : emit.CreateVectorSplat(lanes, value.value_);
  }

  llvm::Value* pointer(const Value& address) {
    return emit.CreateIntToPtr(raw(address), widened(emit.getPtrTy(), address.lanes()));
  }
  llvm::BasicBlock* new_block() { return llvm::BasicBlock::Create(context, "", function); }
  llvm::MDNode* weights(Odds odds) {
    return odds == Odds::kRare ? llvm::MDBuilder(context).createUnlikelyBranchWeights() : nullptr;
  }

  /// Adds a phi for each of `values` at the start of the current block. Each takes its value when control comes from
  /// `block`.
  Values merge(const Values& values, llvm::BasicBlock* block) {
    Values phis;
    for (const Value& value : values) {
      llvm::PHINode* phi = emit.CreatePHI(raw(value)->getType(), 2);
      phi->addIncoming(raw(value), block);
      phis.push_back(wrap(phi, value.dtype()));
    }
    return phis;
  }
  void jump_to(llvm::BasicBlock* block, const Values& phis, const Values& values) {
    ASTERN_ASSERT(phis.size() == values.size());
    for (size_t i = 0; i < phis.size(); ++i) {
      llvm::Value* incoming = unwrap(values[i], phis[i].dtype(), phis[i].lanes());
      llvm::cast<llvm::PHINode>(raw(phis[i]))->addIncoming(incoming, emit.GetInsertBlock());
    }
    emit.CreateBr(block);
  }
};

namespace {

/// Operands, brought to one dtype and width.
struct UnifiedOperands {
  explicit UnifiedOperands(ArrayRef<Value> values, int least_lanes = 1) : lanes(least_lanes) {
    const Value* typed = std::ranges::find_if_not(values, &Value::is_literal);
    ASTERN_ASSERT(typed != values.end());
    builder = &Builder::of(*typed);
    dtype = typed->dtype();
    for (const Value& value : values) lanes = std::max(lanes, value.lanes());
    for (const Value& value : values) raw.push_back(builder->unwrap(value, dtype, lanes));
  }

  template <class Code>
  Code choose(Code floating, Code is_signed, Code is_unsigned) const {
    ASTERN_ASSERT(!is_narrow(dtype));
    if (isFloatingType(dtype)) return floating;
    return isSignedType(dtype) ? is_signed : is_unsigned;
  }

  Builder* builder;
  Dtype dtype;
  int lanes;
  llvm::SmallVector<llvm::Value*, 3> raw;
};

Value binary(const Value& a, const Value& b, Opcode::BinaryOps floating, Opcode::BinaryOps is_signed,
             Opcode::BinaryOps is_unsigned) {
  const UnifiedOperands in({a, b});
  const Opcode::BinaryOps opcode = in.choose(floating, is_signed, is_unsigned);
  return in.builder->wrap(in.builder->emit.CreateBinOp(opcode, in.raw[0], in.raw[1]), in.dtype);
}

Value bitwise(const Value& a, const Value& b, Opcode::BinaryOps opcode) { return binary(a, b, opcode, opcode, opcode); }

Value compare(const Value& a, const Value& b, Predicate::Predicate floating, Predicate::Predicate is_signed,
              Predicate::Predicate is_unsigned) {
  const UnifiedOperands in({a, b});
  const Predicate::Predicate predicate = in.choose(floating, is_signed, is_unsigned);
  return in.builder->wrap(in.builder->emit.CreateCmp(predicate, in.raw[0], in.raw[1]), kBool);
}

Value intrinsic(llvm::Intrinsic::ID id, ArrayRef<Value> args) {
  const UnifiedOperands in(args);
  return in.builder->wrap(in.builder->emit.CreateIntrinsic(id, {in.raw[0]->getType()}, in.raw), in.dtype);
}

/// One bit for each lane.
Value bits_of(const Value& mask) {
  Builder& b = Builder::of(mask);
  llvm::Value* bits = b.emit.CreateBitCast(Builder::raw(mask), b.emit.getIntNTy(mask.lanes()));
  return b.wrap(b.emit.CreateZExt(bits, b.type(kInt64)), kInt64);
}

// Bfloat16 is converted with integers, since the processor's own instruction loses subnormal numbers.

Value widened(const Value& a) {
  Builder& b = Builder::of(a);
  if (a.dtype() == kBFloat16)
    return bit_cast(b.wrap(b.emit.CreateZExt(Builder::raw(a), b.type(kInt32, a.lanes())), kInt32) << 16, kFloat32);
  llvm::Value* halves = b.emit.CreateBitCast(Builder::raw(a), Builder::widened(b.emit.getHalfTy(), a.lanes()));
  return b.wrap(b.emit.CreateFPExt(halves, b.type(kFloat32, a.lanes())), kFloat32);
}

Value rounded(const Value& a, Dtype dtype) {
  Builder& b = Builder::of(a);
  if (dtype == kHalf) {
    llvm::Value* halves = b.emit.CreateFPTrunc(Builder::raw(a), Builder::widened(b.emit.getHalfTy(), a.lanes()));
    return b.wrap(b.emit.CreateBitCast(halves, b.type(dtype, a.lanes())), dtype);
  }
  const Value bits = bit_cast(a, kInt32), nearest = select(is_nan(a), 0x7FC00000, bits + 0x7FFF + (bits >> 16 & 1));
  return bit_cast(cast(bitwise(nearest, 16, Opcode::LShr), kInt16), dtype);
}

llvm::Value* mask_or_null(const Value& mask) { return mask.is_vector() ? Builder::raw(mask) : nullptr; }

}  // namespace

Value Value::like(const Value& literal) const { return builder_->wrap(builder_->unwrap(literal, dtype_), dtype_); }

Value operator+(const Value& a, const Value& b) { return binary(a, b, Opcode::FAdd, Opcode::Add, Opcode::Add); }
Value operator-(const Value& a, const Value& b) { return binary(a, b, Opcode::FSub, Opcode::Sub, Opcode::Sub); }
Value operator*(const Value& a, const Value& b) { return binary(a, b, Opcode::FMul, Opcode::Mul, Opcode::Mul); }
Value operator/(const Value& a, const Value& b) { return binary(a, b, Opcode::FDiv, Opcode::SDiv, Opcode::UDiv); }
Value operator%(const Value& a, const Value& b) { return binary(a, b, Opcode::FRem, Opcode::SRem, Opcode::URem); }
Value operator<<(const Value& a, const Value& b) { return bitwise(a, b, Opcode::Shl); }
Value operator>>(const Value& a, const Value& b) { return binary(a, b, Opcode::AShr, Opcode::AShr, Opcode::LShr); }
Value operator&(const Value& a, const Value& b) { return bitwise(a, b, Opcode::And); }
Value operator|(const Value& a, const Value& b) { return bitwise(a, b, Opcode::Or); }
Value operator^(const Value& a, const Value& b) { return bitwise(a, b, Opcode::Xor); }
Value operator~(const Value& a) { return a ^ -1; }

Value operator-(const Value& a) {
  Builder& b = Builder::of(a);
  return isFloatingType(a.dtype()) ? b.wrap(b.emit.CreateFNeg(Builder::raw(a)), a.dtype()) : 0 - a;
}

Value equal(const Value& a, const Value& b) {
  return compare(a, b, Predicate::FCMP_OEQ, Predicate::ICMP_EQ, Predicate::ICMP_EQ);
}
Value operator<(const Value& a, const Value& b) {
  return compare(a, b, Predicate::FCMP_OLT, Predicate::ICMP_SLT, Predicate::ICMP_ULT);
}
Value operator<=(const Value& a, const Value& b) {
  return compare(a, b, Predicate::FCMP_OLE, Predicate::ICMP_SLE, Predicate::ICMP_ULE);
}
Value is_nan(const Value& a) { return compare(a, a, Predicate::FCMP_UNO, Predicate::ICMP_NE, Predicate::ICMP_NE); }

Value select(const Value& condition, const Value& a, const Value& b) {
  const UnifiedOperands in({a, b}, condition.lanes());
  llvm::Value* mask = in.builder->unwrap(condition, kBool, in.lanes);
  return in.builder->wrap(in.builder->emit.CreateSelect(mask, in.raw[0], in.raw[1]), in.dtype);
}

Value fma(const Value& a, const Value& b, const Value& c) {
  const bool is_floating = isFloatingType((a.is_literal() ? b : a).dtype());
  return is_floating ? intrinsic(llvm::Intrinsic::fma, {a, b, c}) : a * b + c;
}

Value add_pair_products(const Value& a, const Value& b, const Value& sums) {
  const UnifiedOperands in({sums, a, b});
  llvm::IRBuilder<>& emit = in.builder->emit;
  llvm::Type* terms = Builder::widened(emit.getBFloatTy(), 2 * in.lanes);
  const std::array operands{in.raw[0], emit.CreateBitCast(in.raw[1], terms), emit.CreateBitCast(in.raw[2], terms)};
  return in.builder->wrap(emit.CreateIntrinsic(llvm::Intrinsic::x86_avx512bf16_dpbf16ps_512, {}, operands), kFloat32);
}

Value copysign(const Value& magnitude, const Value& sign) {
  return intrinsic(llvm::Intrinsic::copysign, {magnitude, sign});
}

Value apply(Intrinsic which, const Value& a) {
  namespace id = llvm::Intrinsic;
  constexpr std::array kIds{id::fabs, id::floor, id::ceil, id::nearbyint, id::trunc, id::sqrt};
  return intrinsic(kIds[static_cast<size_t>(which)], a);
}

Value call(const std::string& name, ArrayRef<Value> args) {
  const UnifiedOperands in(args);
  Builder& b = *in.builder;
  const llvm::SmallVector<llvm::Type*, 3> parameters(args.size(), b.type(in.dtype, in.lanes));
  const llvm::FunctionCallee callee =
      b.module.getOrInsertFunction(name, llvm::FunctionType::get(parameters[0], parameters, false));
  return b.wrap(b.emit.CreateCall(callee, in.raw), in.dtype);
}

Value cast(const Value& a, Dtype dtype) {
  if (dtype == a.dtype()) return a;
  if (is_narrow(a.dtype())) return cast(widened(a), dtype);
  if (is_narrow(dtype)) return rounded(cast(a, kFloat32), dtype);
  if (dtype == kBool) return ~equal(a, 0);
  Builder& b = Builder::of(a);
  llvm::Type* type = b.type(dtype, a.lanes());
  const auto opcode =
      llvm::CastInst::getCastOpcode(Builder::raw(a), isSignedType(a.dtype()), type, isSignedType(dtype));
  return b.wrap(b.emit.CreateCast(opcode, Builder::raw(a), type), dtype);
}

Value bit_cast(const Value& a, Dtype dtype) {
  Builder& b = Builder::of(a);
  return b.wrap(b.emit.CreateBitCast(Builder::raw(a), b.type(dtype, a.lanes())), dtype);
}

int register_lanes(const Value& a) { return Builder::of(a).register_bytes / static_cast<int>(elementSize(a.dtype())); }

Value broadcast(const Value& a, int lanes) {
  Builder& b = Builder::of(a);
  return b.wrap(b.unwrap(a, a.dtype(), lanes), a.dtype());
}

Value lane_of(const Value& a, const Value& lane) {
  if (!a.is_vector()) return a;
  // LLVM indexes a vector of bits badly.
  if (a.dtype() == kBool) return cast(lane_of(cast(a, kInt32), lane), kBool);
  Builder& b = Builder::of(a);
  return b.wrap(b.emit.CreateExtractElement(Builder::raw(a), b.unwrap(lane, kInt64)), a.dtype());
}

Value with_lane(const Value& vector, const Value& lane, const Value& scalar) {
  Builder& b = Builder::of(vector);
  return b.wrap(b.emit.CreateInsertElement(Builder::raw(vector), Builder::raw(scalar), b.unwrap(lane, kInt64)),
                vector.dtype());
}

Value joined(const Value& low, const Value& high) {
  llvm::SmallVector<int, 64> lanes(2 * static_cast<size_t>(low.lanes()));
  std::iota(lanes.begin(), lanes.end(), 0);
  return pick_lanes(low, high, {lanes.data(), lanes.size()});
}

Value half_of(const Value& vector, int which) {
  const int count = vector.lanes() / 2;
  if (count == 1) return lane_of(vector, which);
  llvm::SmallVector<int, 16> lanes;
  for (int i = 0; i < count; ++i) lanes.push_back(which * count + i);
  Builder& b = Builder::of(vector);
  return b.wrap(b.emit.CreateShuffleVector(Builder::raw(vector), lanes), vector.dtype());
}

Value pick_lanes(const Value& a, const Value& b, ArrayRef<int> lanes) {
  Builder& builder = Builder::of(a);
  const llvm::ArrayRef<int> order(lanes.data(), lanes.size());
  return builder.wrap(builder.emit.CreateShuffleVector(Builder::raw(a), Builder::raw(b), order), a.dtype());
}

bool can_permute(const Value& vector) {
  return vector.lanes() >= 8 && vector.lanes() == register_lanes(vector) && elementSize(vector.dtype()) >= 4;
}

// LLVM has no portable form of this. Only x86 has registers of eight such lanes.
Value permute(const Value& vector, const Value& order) {
  ASTERN_ASSERT(can_permute(vector));
  Builder& b = Builder::of(vector);
  const Dtype bits = elementSize(vector.dtype()) == 4 ? kInt32 : kInt64;
  const llvm::Intrinsic::ID id = bits == kInt64        ? llvm::Intrinsic::x86_avx512_permvar_di_512
                                 : vector.lanes() == 8 ? llvm::Intrinsic::x86_avx2_permd
                                                       : llvm::Intrinsic::x86_avx512_permvar_si_512;
  llvm::Value* result =
      b.emit.CreateIntrinsic(id, {}, {Builder::raw(bit_cast(vector, bits)), Builder::raw(cast(order, bits))});
  return bit_cast(b.wrap(result, bits), vector.dtype());
}

Value any(const Value& mask) { return cast(bits_of(mask), kBool); }

Value first_true(const Value& mask) {
  Builder& b = Builder::of(mask);
  return b.wrap(b.emit.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, Builder::raw(bits_of(mask)), b.emit.getTrue()),
                kInt64);
}

Value load(Dtype dtype, const Value& address, int lanes, const Value& mask) {
  if (dtype == kBool) return cast(load(kUInt8, address, lanes, mask), kBool);
  Builder& b = Builder::of(address);
  llvm::Type* type = b.type(dtype, std::max(lanes, address.lanes()));
  llvm::Value* pointer = b.pointer(address);
  llvm::Value* zero = llvm::Constant::getNullValue(type);
  const llvm::Align align(elementSize(dtype));
  if (address.is_vector())
    return b.wrap(b.emit.CreateMaskedGather(type, pointer, align, mask_or_null(mask), zero), dtype);
  if (lanes == 1 || !mask.is_vector()) return b.wrap(b.emit.CreateAlignedLoad(type, pointer, align), dtype);
  return b.wrap(b.emit.CreateMaskedLoad(type, pointer, align, Builder::raw(mask), zero), dtype);
}

void store(const Value& address, const Value& value, const Value& mask) {
  if (value.dtype() == kBool) return store(address, cast(value, kUInt8), mask);
  Builder& b = Builder::of(address);
  llvm::Value* pointer = b.pointer(address);
  const llvm::Align align(elementSize(value.dtype()));
  if (address.is_vector()) {
    b.emit.CreateMaskedScatter(b.unwrap(value, value.dtype(), address.lanes()), pointer, align, mask_or_null(mask));
  } else if (value.is_vector() && mask.is_vector()) {
    b.emit.CreateMaskedStore(Builder::raw(value), pointer, align, Builder::raw(mask));
  } else {
    b.emit.CreateAlignedStore(Builder::raw(value), pointer, align);
  }
}

void prefetch(const Value& address, Need need) {
  Builder& b = Builder::of(address);
  llvm::Value *writes = b.emit.getInt32(need == Need::kWriteSoon ? 1 : 0), *data = b.emit.getInt32(1);
  llvm::Value* nearness = b.emit.getInt32(need == Need::kReadLater ? 2 : 3);
  b.emit.CreateIntrinsic(llvm::Intrinsic::prefetch, {b.emit.getPtrTy()}, {b.pointer(address), writes, nearness, data});
}

Function::Function(int register_lanes) : builder_(std::make_unique<Builder>()) {
  Builder& b = *builder_;
  b.register_bytes = register_lanes * static_cast<int>(sizeof(float));
  b.context.setDiscardValueNames(true);
  auto* type = llvm::FunctionType::get(b.type(kBool), {b.emit.getPtrTy()}, false);
  b.function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, "", b.module);
  b.function->addRetAttr(llvm::Attribute::ZExt);
  b.function->setDoesNotThrow();
  b.emit.SetInsertPoint(b.new_block());
}

Function::~Function() = default;

Value Function::address_of(size_t offset) const {
  Builder& b = *builder_;
  return b.wrap(b.emit.CreatePtrToInt(b.function->getArg(0), b.type(kInt64)), kInt64) + static_cast<int64_t>(offset);
}

Value Function::constant(Dtype dtype, const Value& literal) const {
  return builder_->wrap(builder_->unwrap(literal, dtype), dtype);
}

Value Function::reserve(size_t bytes) const {
  Builder& b = *builder_;
  llvm::BasicBlock& entry = b.function->getEntryBlock();
  llvm::AllocaInst* room =
      llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(llvm::ArrayType::get(b.emit.getInt8Ty(), bytes));
  room->setAlignment(llvm::Align(64));
  return b.wrap(b.emit.CreatePtrToInt(room, b.type(kInt64)), kInt64);
}

Value Function::iota(Dtype dtype, int lanes) const {
  Value result = broadcast(constant(dtype, 0), lanes);
  for (int lane = 1; lane < lanes; ++lane) result = with_lane(result, lane, constant(dtype, lane));
  return result;
}

llvm::Module& Function::finish(const std::string& name) {
  builder_->emit.CreateRet(builder_->emit.getTrue());
  builder_->function->setName(name);
  return builder_->module;
}

Values loop(const Value& begin, const Value& end, int step, const Values& state,
            FunctionRef<Values(const Value& index, const Values& state)> body) {
  Builder& b = Builder::of(end);
  llvm::BasicBlock *before = b.emit.GetInsertBlock(), *head = b.new_block(), *inside = b.new_block();
  llvm::BasicBlock* after = b.new_block();
  b.emit.CreateBr(head);

  b.emit.SetInsertPoint(head);
  Values first = state;
  first.push_back(end.like(begin));
  const Values phis = b.merge(first, before);
  const Values current(phis.begin(), phis.end() - 1);
  const Value& index = phis.back();
  b.emit.CreateCondBr(Builder::raw(index < end), inside, after);

  b.emit.SetInsertPoint(inside);
  // Freezing hides the index from strength reduction, which is slow on many accesses and gives each its own counter.
  Values next = body(b.wrap(b.emit.CreateFreeze(Builder::raw(index)), kInt64), current);
  next.push_back(index + step);
  b.jump_to(head, phis, next);

  after->moveAfter(b.emit.GetInsertBlock());
  b.emit.SetInsertPoint(after);
  return current;
}

Values when(const Value& condition, const Values& otherwise, FunctionRef<Values()> body, Odds odds) {
  Builder& b = Builder::of(condition);
  llvm::BasicBlock *before = b.emit.GetInsertBlock(), *inside = b.new_block(), *after = b.new_block();
  b.emit.CreateCondBr(Builder::raw(condition), inside, after, b.weights(odds));
  b.emit.SetInsertPoint(after);
  Values phis = b.merge(otherwise, before);
  b.emit.SetInsertPoint(inside);
  b.jump_to(after, phis, body());
  after->moveAfter(b.emit.GetInsertBlock());
  b.emit.SetInsertPoint(after);
  return phis;
}

void fail_if(const Value& condition, FunctionRef<void()> report) {
  Builder& b = Builder::of(condition);
  llvm::BasicBlock *failed = b.new_block(), *passed = b.new_block();
  b.emit.CreateCondBr(Builder::raw(condition), failed, passed, b.weights(Odds::kRare));
  b.emit.SetInsertPoint(failed);
  report();
  b.emit.CreateRet(b.emit.getFalse());
  b.emit.SetInsertPoint(passed);
}

}  // namespace astern::kernels::cpu::ir
