#include "kernels/cpu/pairer.h"

#include "kernels/cpu/lasting_code.h"

namespace astern::kernels::cpu {
namespace {

using ir::Value;
using ir::Values;

constexpr int64_t kTerm = 2, kWord = 4;  // In bytes.

struct Pairing {
  Matrix first;
  const char* second;
  char* to;
  int64_t to_stride;
};

void emit_pairing(const ir::Function& function, int lanes) {
  const Value columns = function.field(offsetof(Pairing, first.columns)), whole = columns & -lanes;
  const Value second = function.field(offsetof(Pairing, second)), has_second = ~equal(second, 0);
  const Value first = function.field(offsetof(Pairing, first.data));
  const Value to_second = select(has_second, second - first, 0);
  const Value kept = select(has_second, function.constant(kInt32, -1), 0);
  loop(0, function.field(offsetof(Pairing, first.rows)), 1, {}, [&](const Value& row, const Values&) {
    const Value from = first + row * function.field(offsetof(Pairing, first.row_stride)) * kTerm;
    const Value to = function.field(offsetof(Pairing, to)) + row * function.field(offsetof(Pairing, to_stride)) * kWord;
    const auto join = [&](const Value& column, const Value& mask) {
      const auto terms = [&](const Value& at) { return cast(load(kInt16, at + column * kTerm, lanes, mask), kInt32); };
      store(to + column * kWord, (terms(from) & 0xFFFF) | (terms(from + to_second) << 16 & kept), mask);
      return Values();
    };
    loop(0, whole, lanes, {}, [&](const Value& column, const Values&) { return join(column, {}); });
    return when(whole < columns, {}, [&] { return join(whole, function.first_lanes(columns - whole, lanes)); });
  });
}

}  // namespace

const Pairer* Pairer::find(Target target, IfMissing if_missing) {
  static LastingCode<Pairer> pairers;
  return pairers.find(kBFloat16, target, [&] {
    const auto emit = [&](const ir::Function& function) { emit_pairing(function, target.lanes()); };
    std::unique_ptr<const LinkedCode> code =
        std::move(generate(Recipe::named("the pairing of terms", emit), target, if_missing)[0]);
    return std::unique_ptr<const Pairer>(code ? new Pairer(std::move(code)) : nullptr);
  });
}

void Pairer::operator()(const Matrix& first, const char* second, char* to, int64_t to_stride) const {
  Pairing pairing{first, second, to, to_stride};
  (*code_)(&pairing);
}

void Pairer::pair_rows(const Matrix& from, char* to, int64_t to_stride) const {
  const int64_t pairs = from.rows / 2;
  if (pairs > 0)
    (*this)({from.data, pairs, from.columns, 2 * from.row_stride, 1}, from.data + from.row_stride * kTerm, to,
            to_stride);
  if (from.rows % 2 != 0)
    (*this)(from.block(2 * pairs, 1, 0, from.columns, kBFloat16), nullptr, to + pairs * to_stride * kWord, 0);
}

}  // namespace astern::kernels::cpu
