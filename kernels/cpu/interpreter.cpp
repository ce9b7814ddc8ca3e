#include "kernels/cpu/interpreter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <memory>
#include <utility>

#include "astern/core/narrow_floats.h"
#include "core/check.h"
#include "kernels/cpu/image.h"

namespace astern::kernels::cpu {
namespace {

using ir::Statement, ir::Type;
using enum ir::Opcode;

/// One lane: an integer, extended as its sign says, or the bits of a float.
using Word = uint64_t;

Word normalized(Word word, Type type) {
  const int spare = 64 - type.bits;
  return type.kind == Type::Kind::kSigned ? static_cast<int64_t>(word << spare) >> spare : word << spare >> spare;
}

template <class T>
T from_word(Word word) {
  return std::bit_cast<T>(static_cast<std::conditional_t<sizeof(T) == 4, uint32_t, Word>>(word));
}
Word to_word(float value) { return std::bit_cast<uint32_t>(value); }
Word to_word(double value) { return std::bit_cast<Word>(value); }

// As the instruction: the upper terms first, and with subnormal numbers as zero.
float add_pair_products(Word a, Word b, float sum) {
  const auto flushed = [](float x) { return std::isnormal(x) || !std::isfinite(x) ? x : std::copysign(0.0F, x); };
  for (const int shift : {0, 16}) {
    const auto term = [&](Word pair) { return flushed(from_word<float>(pair << shift & 0xFFFF0000)); };
    sum = flushed(std::fma(term(a), term(b), flushed(sum)));
  }
  return sum;
}

// Calls a function of one or two vectors, and leaves its result in the first. A scalar is passed as the first lane.
using Register = std::array<char, 64>;
#define ASTERN_DEFINE_CALL(bytes, ...)                                                    \
  __VA_ARGS__ void call_with_##bytes(void* function, std::array<Register, 2>& operands) { \
    using Vector [[gnu::vector_size(bytes)]] = float;                                     \
    Vector a, b;                                                                          \
    std::memcpy(&a, operands[0].data(), sizeof a);                                        \
    std::memcpy(&b, operands[1].data(), sizeof b);                                        \
    a = reinterpret_cast<Vector (*)(Vector, Vector)>(function)(a, b);                     \
    std::memcpy(operands[0].data(), &a, sizeof a);                                        \
  }

ASTERN_DEFINE_CALL(16)
#ifdef __x86_64__
ASTERN_DEFINE_CALL(32, [[gnu::target("avx")]])
ASTERN_DEFINE_CALL(64, [[gnu::target("avx512f")]])
#endif

void call(void* function, [[maybe_unused]] int bytes, std::array<Register, 2>& operands) {
#ifdef __x86_64__
  if (bytes > 16) return (bytes == 32 ? call_with_32 : call_with_64)(function, operands);
#endif
  call_with_16(function, operands);
}

}  // namespace

/// The values of one run.
class Interpreter::Frame {
 public:
  Frame(const Interpreter& code, void* arguments)
      : code_(code), arguments_(arguments), words_(std::make_unique_for_overwrite<Word[]>(code.num_words_)) {}

  bool run() {
    for (size_t place = 0;; ++place) {
      const Statement& s = code_.listing_.statements[place];
      result_ = &words_[code_.statements_[place]];
      for (size_t i = 0; i < in_.size(); ++i)
        in_[i] = s.operands[i] == Statement::kAbsent ? nullptr : &words_[code_.statements_[s.operands[i]]];
      if (s.opcode == kReturn) return s.number != 0;
      if (s.opcode == kJump || s.opcode == kBranch || s.opcode == kRareBranch) {
        place = code_.labels_[s.number + (s.opcode != kJump && in_[0][0] == 0 ? 1 : 0)];
      } else {
        step(s);
      }
    }
  }

 private:
  Type operand_type(const Statement& s, int i = 0) const { return code_.listing_.statements[s.operands[i]].type; }

  template <class Fn>
  void fill(Type type, const Fn& lane) {
    for (int i = 0; i < type.lanes; ++i) result_[i] = normalized(lane(i), type);
  }

  // Applies `fn` to each lane of the operands, as `T`s.
  template <class T, class Fn>
  void map(Type type, const Fn& fn) {
    const auto in = [&](int operand, int lane) { return from_word<T>(in_[operand][lane]); };
    fill(type, [&](int i) -> Word {
      const auto value = [&] {
        if constexpr (std::is_invocable_v<Fn, T>) {
          return fn(in(0, i));
        } else if constexpr (std::is_invocable_v<Fn, T, T>) {
          return fn(in(0, i), in(1, i));
        } else {
          return fn(in(0, i), in(1, i), in(2, i));
        }
      }();
      if constexpr (std::is_floating_point_v<decltype(value)>) {
        return to_word(value);
      } else {
        return value;
      }
    });
  }

  void step(const Statement& s) {
    const Word *a = in_[0], *b = in_[1], *c = in_[2];
    const Type type = s.type;
    switch (s.opcode) {
      case kConstant: return fill(type, [&](int) { return s.number; });
      case kArgument: *result_ = std::bit_cast<Word>(arguments_); return;
      case kReserve: *result_ = std::bit_cast<Word>(result_ + 1); return;
      case kSelect: return fill(type, [&](int i) { return a[i] != 0 ? b[i] : c[i]; });
      case kAddPairProducts:
        return fill(type, [&](int i) { return to_word(add_pair_products(a[i], b[i], from_word<float>(c[i]))); });
      case kCall: return call_function(s);
      case kBitCast:
      case kFreeze: return fill(type, [&](int i) { return a[i]; });
      case kFromHalf:
        return fill(type, [&](int i) { return to_word(float{std::bit_cast<Half>(static_cast<uint16_t>(a[i]))}); });
      case kToHalf: return map<float>(type, [](float x) { return std::bit_cast<uint16_t>(Half(x)); });
      case kBroadcast: return fill(type, [&](int) { return *a; });
      case kLaneOf: *result_ = a[*b % operand_type(s).lanes]; return;
      case kWithLane: return fill(type, [&](Word i) { return i == *b ? *c : a[i]; });
      case kPickLanes:
        return fill(type, [&, count = operand_type(s).lanes](int i) {
          const int lane = code_.listing_.orders[s.number + i];
          return lane < 0 ? 0 : lane < count ? a[lane] : b[lane - count];
        });
      case kPermute: return fill(type, [&](int i) { return a[b[i] % type.lanes]; });
      case kMaskBits:
        *result_ = 0;
        for (int i = 0; i < operand_type(s).lanes; ++i) *result_ |= a[i] << i;
        return;
      case kLoad: return load(s);
      case kStore: return store(s);
      case kSet: std::copy_n(a, operand_type(s).lanes, &words_[code_.variables_[s.number]]); return;
      case kGet: std::copy_n(&words_[code_.variables_[s.number]], type.lanes, result_); return;
      case kPrefetch:
      case kLabel: return;
      default: break;
    }
    const Type given = operand_type(s);
    if (given.kind == Type::Kind::kFloat) return given.bits == 32 ? of_floats<float>(s) : of_floats<double>(s);
    given.kind == Type::Kind::kSigned ? of_integers<int64_t>(s) : of_integers<Word>(s);
  }

  template <class T>
  void of_numbers(const Statement& s) {
    switch (s.opcode) {
      case kEqual: return map<T>(s.type, std::equal_to<T>());
      case kLess: return map<T>(s.type, std::less<T>());
      case kLessOrEqual: return map<T>(s.type, std::less_equal<T>());
      case kIsNan: return map<T>(s.type, [](T x) { return std::isnan(x); });
      default: ASTERN_ASSERT(s.opcode == kCast);
    }
    if (s.type.kind == Type::Kind::kFloat && s.type.bits == 32)
      return map<T>(s.type, [](T x) { return static_cast<float>(x); });
    if (s.type.kind == Type::Kind::kFloat) return map<T>(s.type, [](T x) { return static_cast<double>(x); });
    // Here and below, where the machine code may give anything, this must not fault.
    map<T>(s.type, [](T x) {
      return std::is_integral_v<T> || std::abs(static_cast<double>(x)) < 0x1p63 ? static_cast<int64_t>(x) : 0;
    });
  }

  template <class T>
  void of_floats(const Statement& s) {
    switch (s.opcode) {
      case kAdd: return map<T>(s.type, std::plus<T>());
      case kSubtract: return map<T>(s.type, std::minus<T>());
      case kMultiply: return map<T>(s.type, std::multiplies<T>());
      case kDivide: return map<T>(s.type, std::divides<T>());
      case kRemainder: return map<T>(s.type, [](T x, T y) { return std::fmod(x, y); });
      case kNegate: return map<T>(s.type, std::negate<T>());
      case kAbs: return map<T>(s.type, [](T x) { return std::abs(x); });
      case kFloor: return map<T>(s.type, [](T x) { return std::floor(x); });
      case kCeil: return map<T>(s.type, [](T x) { return std::ceil(x); });
      case kRound: return map<T>(s.type, [](T x) { return std::nearbyint(x); });
      case kTrunc: return map<T>(s.type, [](T x) { return std::trunc(x); });
      case kSqrt: return map<T>(s.type, [](T x) { return std::sqrt(x); });
      case kCopysign: return map<T>(s.type, [](T x, T y) { return std::copysign(x, y); });
      case kFma: return map<T>(s.type, [](T x, T y, T z) { return std::fma(x, y, z); });
      default: return of_numbers<T>(s);
    }
  }

  template <class T>
  void of_integers(const Statement& s) {
    constexpr auto quotient = [](T x, T y) -> Word { return y == 0 || y == T(-1) ? -static_cast<Word>(x) : x / y; };
    switch (s.opcode) {
      case kAdd: return map<Word>(s.type, std::plus<Word>());
      case kSubtract: return map<Word>(s.type, std::minus<Word>());
      case kMultiply: return map<Word>(s.type, std::multiplies<Word>());
      case kDivide: return map<T>(s.type, quotient);
      case kRemainder: return map<T>(s.type, [&](T x, T y) { return x - quotient(x, y) * y; });
      case kShiftLeft: return map<Word>(s.type, [](Word x, Word count) { return x << (count & 63); });
      case kShiftRight: return map<T>(s.type, [](T x, T count) { return x >> (count & 63); });
      case kAnd: return map<Word>(s.type, std::bit_and<Word>());
      case kOr: return map<Word>(s.type, std::bit_or<Word>());
      case kXor: return map<Word>(s.type, std::bit_xor<Word>());
      case kTrailingZeros: return map<Word>(s.type, [](Word x) { return std::countr_zero(x); });
      default: return of_numbers<T>(s);
    }
  }

  void call_function(const Statement& s) {
    const size_t size = s.type.bits / 8;
    std::array<Register, 2> operands{};
    for (size_t operand = 0; operand < operands.size() && in_[operand] != nullptr; ++operand) {
      for (int i = 0; i < s.type.lanes; ++i) std::memcpy(&operands[operand][i * size], &in_[operand][i], size);
    }
    call(code_.functions_[s.number], s.type.lanes * s.type.bits / 8, operands);
    fill(s.type, [&](int i) { return word_at(&operands[0][i * size], size); });
  }

  static Word word_at(const void* address, size_t size) {
    static_assert(std::endian::native == std::endian::little);
    Word word = 0;
    size == sizeof(float) ? std::memcpy(&word, address, sizeof(float)) : std::memcpy(&word, address, size);
    return word;
  }

  void* address(bool is_gathered, int lane, size_t size) const {
    return std::bit_cast<void*>(is_gathered ? in_[0][lane] : *in_[0] + lane * size);
  }

  void load(const Statement& s) {
    const size_t size = s.type.bits / 8;
    const Word* mask = in_[1];
    const bool is_gathered = operand_type(s).lanes > 1;
    fill(s.type,
         [&](int i) { return mask == nullptr || mask[i] != 0 ? word_at(address(is_gathered, i, size), size) : 0; });
  }

  void store(const Statement& s) {
    const Type type = operand_type(s, 1);
    const size_t size = type.bits / 8;
    const Word* mask = in_[2];
    for (int i = 0; i < type.lanes; ++i) {
      if (mask == nullptr || mask[i] != 0) std::memcpy(address(operand_type(s).lanes > 1, i, size), &in_[1][i], size);
    }
  }

  const Interpreter& code_;
  void* arguments_;
  std::unique_ptr<Word[]> words_;
  // Those of the current statement.
  Word* result_ = nullptr;
  std::array<const Word*, 3> in_{};
};

Interpreter::Interpreter(ir::Listing listing)
    : listing_(std::move(listing)), variables_(listing_.num_variables), labels_(listing_.num_labels) {
  const auto take = [&](size_t words) { return std::exchange(num_words_, num_words_ + words); };
  for (const Statement& s : listing_.statements) {
    if (s.opcode == kLabel) labels_[s.number] = statements_.size();
    if (s.opcode == kGet) variables_[s.number] = take(s.type.lanes);
    statements_.push_back(take(s.type.lanes));
    if (s.opcode == kReserve) take(s.number / sizeof(Word) + 1);
  }
  for (const std::string& name : listing_.names) functions_.push_back(find_library_function(name.c_str()));
}

bool Interpreter::operator()(void* arguments) const { return Frame(*this, arguments).run(); }

}  // namespace astern::kernels::cpu
