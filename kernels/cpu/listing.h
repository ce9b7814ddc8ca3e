// A kernel's code as plain data: what ir.h writes, and what the generator and the interpreter read. The generator is a
// library of its own, so this depends on nothing else of astern's.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace astern::kernels::cpu::ir {

/// A scalar or a vector. A bool is one unsigned bit, and a narrow float sixteen.
struct Type {
  enum class Kind : uint8_t { kUnsigned, kSigned, kFloat };

  Kind kind = Kind::kUnsigned;
  uint8_t bits = 0;
  int16_t lanes = 1;
};

/// Each means what the function of that name in ir.h does. Operands have the result's type, unless it says otherwise.
enum class Opcode : uint8_t {
  kConstant,  // `number` has the bits of each lane.
  kArgument,
  kReserve,  // `number` bytes.

  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kRemainder,
  kShiftLeft,
  kShiftRight,
  kAnd,
  kOr,
  kXor,
  kEqual,
  kLess,
  kLessOrEqual,
  kIsNan,
  kSelect,

  // Of floats alone.
  kNegate,
  kAbs,
  kFloor,
  kCeil,
  kRound,
  kTrunc,
  kSqrt,
  kCopysign,
  kFma,
  kAddPairProducts,
  kCall,  // The function is `names[number]`.

  kCast,
  kBitCast,
  kFromHalf,  // From the bits of a half to float32, and back.
  kToHalf,

  kBroadcast,
  kLaneOf,
  kWithLane,
  kPickLanes,  // The lanes are listed from `orders[number]` on.
  kPermute,
  kMaskBits,  // An int64 with one bit for each lane.
  kTrailingZeros,

  kLoad,      // An address, and perhaps a mask.
  kStore,     // An address, a value, and perhaps a mask.
  kPrefetch,  // `number` is a `Need`.
  kFreeze,    // Its operand, of which the generator then assumes nothing.

  // A block starts with a label, and ends with a jump, a branch or a return. `number` is the label.
  kLabel,
  kJump,
  kBranch,      // To that label if its operand is true, and otherwise to the next in number.
  kRareBranch,  // The same, where it seldom is.
  kReturn,      // `number` is the result.
  // A value that depends on where control came from is a variable, whose `number` these have. Each block that leads to
  // a label sets it, and it is read straight after that label.
  kSet,
  kGet,
};

enum class Need : uint8_t { kReadSoon, kWriteSoon, kReadLater };

struct Statement {
  static constexpr int32_t kAbsent = -1;

  Opcode opcode;
  Type type = {};
  std::array<int32_t, 3> operands = {kAbsent, kAbsent, kAbsent};  // The places of earlier statements.
  int64_t number = 0;
};

/// A function of one pointer, which returns a bool.
struct Listing {
  std::vector<Statement> statements;
  std::vector<std::string> names;
  std::vector<int> orders;
  int num_labels = 0, num_variables = 0;
};

}  // namespace astern::kernels::cpu::ir
