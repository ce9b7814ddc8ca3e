#include "kernels/generator/translation.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

namespace astern::kernels::generator {
namespace {

using cpu::ir::Listing, cpu::ir::Need, cpu::ir::Statement, cpu::ir::Type;
using enum cpu::ir::Opcode;
using llvm::Value;

template <class T>
T by_kind(Type type, T floating, T is_signed, T is_unsigned) {
  return type.kind == Type::Kind::kFloat ? floating : type.kind == Type::Kind::kSigned ? is_signed : is_unsigned;
}

llvm::Type* repeated(llvm::Type* scalar, int lanes) {
  return lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, lanes);
}

class Translator {
 public:
  Translator(const Listing& listing, const char* name, llvm::Module& module)
      : listing_(listing), module_(module), emit_(module.getContext()), variables_(listing.num_variables) {
    auto* type = llvm::FunctionType::get(emit_.getInt1Ty(), {emit_.getPtrTy()}, false);
    function_ = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
    function_->addRetAttr(llvm::Attribute::ZExt);
    function_->setDoesNotThrow();
    emit_.SetInsertPoint(llvm::BasicBlock::Create(emit_.getContext(), "", function_));
    for (int label = 0; label < listing.num_labels; ++label)
      blocks_.push_back(llvm::BasicBlock::Create(emit_.getContext()));
  }

  void run() {
    for (const Statement& statement : listing_.statements) values_.push_back(translate(statement));
    for (const auto& [phi, settings] : variables_) {
      for (const auto& [value, block] : settings) phi->addIncoming(value, block);
    }
  }

 private:
  struct Variable {
    llvm::PHINode* phi = nullptr;
    std::vector<std::pair<Value*, llvm::BasicBlock*>> settings;
  };

  Value* operand(const Statement& s, int i) const {
    return s.operands[i] == Statement::kAbsent ? nullptr : values_[s.operands[i]];
  }
  llvm::SmallVector<Value*, 3> operands(const Statement& s) const {
    llvm::SmallVector<Value*, 3> all;
    for (int i = 0; i < 3 && operand(s, i) != nullptr; ++i) all.push_back(operand(s, i));
    return all;
  }
  Type operand_type(const Statement& s, int i) const { return listing_.statements[s.operands[i]].type; }

  llvm::Type* type_of(Type type) {
    if (type.kind != Type::Kind::kFloat) return repeated(emit_.getIntNTy(type.bits), type.lanes);
    return repeated(type.bits == 32 ? emit_.getFloatTy() : emit_.getDoubleTy(), type.lanes);
  }
  Value* pointer(const Statement& s) {
    return emit_.CreateIntToPtr(operand(s, 0), repeated(emit_.getPtrTy(), operand_type(s, 0).lanes));
  }

  Value* translate(const Statement& s) {
    using Op = llvm::Instruction;
    using Test = llvm::CmpInst;
    Value *a = operand(s, 0), *b = operand(s, 1), *c = operand(s, 2);
    llvm::Type *type = type_of(s.type), *halves = repeated(emit_.getHalfTy(), s.type.lanes);
    const auto binary = [&](auto... opcodes) { return emit_.CreateBinOp(by_kind(s.type, opcodes...), a, b); };
    const auto compare = [&](Value* right, auto... tests) {
      return emit_.CreateCmp(by_kind(operand_type(s, 0), tests...), a, right);
    };
    const auto intrinsic = [&](llvm::Intrinsic::ID id) { return emit_.CreateIntrinsic(id, {type}, operands(s)); };
    switch (s.opcode) {
      case kConstant: return constant(s);
      case kArgument: return emit_.CreatePtrToInt(function_->getArg(0), type);
      case kReserve: return emit_.CreatePtrToInt(reserve(s.number), type);

      case kAdd: return binary(Op::FAdd, Op::Add, Op::Add);
      case kSubtract: return binary(Op::FSub, Op::Sub, Op::Sub);
      case kMultiply: return binary(Op::FMul, Op::Mul, Op::Mul);
      case kDivide: return binary(Op::FDiv, Op::SDiv, Op::UDiv);
      case kRemainder: return binary(Op::FRem, Op::SRem, Op::URem);
      case kShiftLeft: return emit_.CreateShl(a, b);
      case kShiftRight: return binary(Op::AShr, Op::AShr, Op::LShr);
      case kAnd: return emit_.CreateAnd(a, b);
      case kOr: return emit_.CreateOr(a, b);
      case kXor: return emit_.CreateXor(a, b);
      case kEqual: return compare(b, Test::FCMP_OEQ, Test::ICMP_EQ, Test::ICMP_EQ);
      case kLess: return compare(b, Test::FCMP_OLT, Test::ICMP_SLT, Test::ICMP_ULT);
      case kLessOrEqual: return compare(b, Test::FCMP_OLE, Test::ICMP_SLE, Test::ICMP_ULE);
      case kIsNan: return compare(a, Test::FCMP_UNO, Test::ICMP_NE, Test::ICMP_NE);
      case kSelect: return emit_.CreateSelect(a, b, c);

      case kNegate: return emit_.CreateFNeg(a);
      case kAbs: return intrinsic(llvm::Intrinsic::fabs);
      case kFloor: return intrinsic(llvm::Intrinsic::floor);
      case kCeil: return intrinsic(llvm::Intrinsic::ceil);
      case kRound: return intrinsic(llvm::Intrinsic::nearbyint);
      case kTrunc: return intrinsic(llvm::Intrinsic::trunc);
      case kSqrt: return intrinsic(llvm::Intrinsic::sqrt);
      case kCopysign: return intrinsic(llvm::Intrinsic::copysign);
      case kFma: return intrinsic(llvm::Intrinsic::fma);
      case kAddPairProducts: return add_pair_products(a, b, c, s.type.lanes);
      case kCall: return call(s);

      case kCast: return cast(s);
      case kBitCast: return emit_.CreateBitCast(a, type);
      case kFromHalf: return emit_.CreateFPExt(emit_.CreateBitCast(a, halves), type);
      case kToHalf: return emit_.CreateBitCast(emit_.CreateFPTrunc(a, halves), type);

      case kBroadcast: return emit_.CreateVectorSplat(s.type.lanes, a);
      case kLaneOf: return emit_.CreateExtractElement(a, b);
      case kWithLane: return emit_.CreateInsertElement(a, c, b);
      case kPickLanes:
        return emit_.CreateShuffleVector(a, b, llvm::ArrayRef(listing_.orders).slice(s.number, s.type.lanes));
      case kPermute: return permute(a, b, s.type);
      case kMaskBits: return emit_.CreateZExt(emit_.CreateBitCast(a, emit_.getIntNTy(operand_type(s, 0).lanes)), type);
      case kTrailingZeros: return emit_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, a, emit_.getTrue());

      case kLoad: return load(s);
      case kStore: return store(s);
      case kPrefetch: return prefetch(s);
      case kFreeze: return emit_.CreateFreeze(a);

      case kLabel:
        blocks_[s.number]->insertInto(function_);
        emit_.SetInsertPoint(blocks_[s.number]);
        break;
      case kJump: return emit_.CreateBr(blocks_[s.number]);
      case kBranch: return emit_.CreateCondBr(a, blocks_[s.number], blocks_[s.number + 1]);
      case kRareBranch:
        return emit_.CreateCondBr(a, blocks_[s.number], blocks_[s.number + 1],
                                  llvm::MDBuilder(emit_.getContext()).createUnlikelyBranchWeights());
      case kReturn: return emit_.CreateRet(emit_.getInt1(s.number != 0));
      case kSet: variables_[s.number].settings.emplace_back(a, emit_.GetInsertBlock()); break;
      case kGet: return variables_[s.number].phi = emit_.CreatePHI(type, 2);
    }
    return nullptr;
  }

  Value* constant(const Statement& s) {
    const llvm::APInt bits = llvm::APInt(64, static_cast<uint64_t>(s.number)).trunc(s.type.bits);
    return emit_.CreateBitCast(llvm::ConstantInt::get(repeated(emit_.getIntNTy(s.type.bits), s.type.lanes), bits),
                               type_of(s.type));
  }

  Value* reserve(int64_t bytes) {
    llvm::BasicBlock& entry = function_->getEntryBlock();
    llvm::AllocaInst* room =
        llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(llvm::ArrayType::get(emit_.getInt8Ty(), bytes));
    room->setAlignment(llvm::Align(64));
    return room;
  }

  Value* add_pair_products(Value* a, Value* b, Value* sums, int lanes) {
    llvm::Type* terms = repeated(emit_.getBFloatTy(), 2 * lanes);
    return emit_.CreateIntrinsic(llvm::Intrinsic::x86_avx512bf16_dpbf16ps_512, {},
                                 {sums, emit_.CreateBitCast(a, terms), emit_.CreateBitCast(b, terms)});
  }

  Value* call(const Statement& s) {
    const llvm::SmallVector<Value*, 3> arguments = operands(s);
    const llvm::SmallVector<llvm::Type*, 3> types(arguments.size(), type_of(s.type));
    return emit_.CreateCall(
        module_.getOrInsertFunction(listing_.names[s.number], llvm::FunctionType::get(types[0], types, false)),
        arguments);
  }

  Value* cast(const Statement& s) {
    llvm::Type* type = type_of(s.type);
    const auto opcode = llvm::CastInst::getCastOpcode(operand(s, 0), operand_type(s, 0).kind == Type::Kind::kSigned,
                                                      type, s.type.kind == Type::Kind::kSigned);
    return emit_.CreateCast(opcode, operand(s, 0), type);
  }

  // LLVM has no portable form of this. Only x86 has registers of eight such lanes.
  Value* permute(Value* vector, Value* order, Type type) {
    const llvm::Intrinsic::ID id = type.bits == 64   ? llvm::Intrinsic::x86_avx512_permvar_di_512
                                   : type.lanes == 8 ? llvm::Intrinsic::x86_avx2_permd
                                                     : llvm::Intrinsic::x86_avx512_permvar_si_512;
    return emit_.CreateIntrinsic(id, {}, {vector, order});
  }

  Value* load(const Statement& s) {
    llvm::Type* type = type_of(s.type);
    Value *mask = operand(s, 1), *zero = llvm::Constant::getNullValue(type);
    const llvm::Align align(s.type.bits / 8);
    if (operand_type(s, 0).lanes > 1) return emit_.CreateMaskedGather(type, pointer(s), align, mask, zero);
    if (mask != nullptr) return emit_.CreateMaskedLoad(type, pointer(s), align, mask, zero);
    return emit_.CreateAlignedLoad(type, pointer(s), align);
  }

  Value* store(const Statement& s) {
    Value *value = operand(s, 1), *mask = operand(s, 2);
    const llvm::Align align(operand_type(s, 1).bits / 8);
    if (operand_type(s, 0).lanes > 1) return emit_.CreateMaskedScatter(value, pointer(s), align, mask);
    if (mask != nullptr) return emit_.CreateMaskedStore(value, pointer(s), align, mask);
    return emit_.CreateAlignedStore(value, pointer(s), align);
  }

  Value* prefetch(const Statement& s) {
    const auto need = static_cast<Need>(s.number);
    Value *writes = emit_.getInt32(need == Need::kWriteSoon ? 1 : 0), *data = emit_.getInt32(1);
    Value* nearness = emit_.getInt32(need == Need::kReadLater ? 2 : 3);
    return emit_.CreateIntrinsic(llvm::Intrinsic::prefetch, {emit_.getPtrTy()}, {pointer(s), writes, nearness, data});
  }

  const Listing& listing_;
  llvm::Module& module_;
  llvm::IRBuilder<> emit_;
  llvm::Function* function_;
  std::vector<Value*> values_;
  std::vector<llvm::BasicBlock*> blocks_;
  std::vector<Variable> variables_;
};

}  // namespace

void translate(const Listing& listing, const char* name, llvm::Module& module) {
  Translator(listing, name, module).run();
}

}  // namespace astern::kernels::generator
