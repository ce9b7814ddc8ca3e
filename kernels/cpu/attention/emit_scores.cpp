#include "kernels/cpu/attention/emit_scores.h"

#include <limits>

#include "core/check.h"
#include "kernels/cpu/emit_math.h"
#include "kernels/cpu/emit_op.h"
#include "kernels/cpu/lasting_code.h"

namespace astern::kernels::cpu {
namespace {

using attention::Mask;
using ir::Value;
using ir::Values;

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

/// All that the code depends on, besides the dtype and the target.
struct Variant {
  static constexpr size_t kCount = 64;

  size_t number() const {
    return static_cast<size_t>(mask) << 4 | size_t{is_gradient} << 3 | size_t{hides} << 2 | size_t{drops} << 1 |
           size_t{has_dense_masks};
  }

  Mask mask;
  bool is_gradient, hides, drops, has_dense_masks;
};

// A NaN need not win: its power will spoil the row's total anyway.
Value larger(const Value& a, const Value& b) { return select(a > b, a, b); }

Value fold_lanes(Value vector, Value (*combine)(const Value&, const Value&)) {
  while (vector.is_vector()) vector = combine(half_of(vector, 0), half_of(vector, 1));
  return vector;
}

/// Emits the code for one row of a block.
class RowEmitter {
 public:
  RowEmitter(const ir::Function& function, Dtype dtype, Variant variant, Target target, const Value& row)
      : function_(function),
        operand_dtype_(dtype),
        dtype_(wide(dtype)),
        size_(elementSize(dtype_)),
        lanes_(target.lanes_of(dtype)),
        variant_(variant),
        row_(row),
        products_(start_of(offsetof(ScoreBlock, products), size_)),
        statistics_(start_of(offsetof(ScoreBlock, statistics), size_)),
        columns_(function.field(offsetof(ScoreBlock, products.columns))),
        visible_(smaller(columns_, function.field(offsetof(ScoreBlock, first_visible)) + row)),
        scale_(real(offsetof(ScoreBlock, scale))) {}

  void emit_weights() const {
    const Value is_first = cast(function_.field(offsetof(ScoreBlock, is_first)), kBool);
    const Values old = when(~is_first, {constant(kMinusInfinity), constant(0)},
                            [&] { return Values{load(dtype_, statistics_), load(dtype_, statistics_ + size_)}; });
    const Value largest = fold_lanes(along_row(broadcast(old[0], lanes_),
                                               [&](const Value& column, const Value& so_far) {
                                                 const Value score = score_at(column);
                                                 store(products_ + column * size_, score);
                                                 return larger(score, so_far);
                                               }),
                                     larger);
    const Value shift = select(equal(largest, kMinusInfinity), 0, largest);
    const Value powers = along_row(broadcast(constant(0), lanes_), [&](const Value& column, const Value& sum) {
      const Value power = math::exp(load(dtype_, products_ + column * size_, lanes_) - shift);
      store(products_ + column * size_, dropped(power, kept_at(column)));
      return sum + power;
    });
    const Value decay = when(~is_first, {constant(0)}, [&] { return Values{math::exp(old[0] - shift)}; })[0];
    const Value total = old[1] * decay + fold_lanes(powers, ir::operator+);

    const Value is_last = cast(function_.field(offsetof(ScoreBlock, is_last)), kBool);
    const Values next = when(is_last, {largest, total, decay}, [&] {
      const Value factor = select(equal(total, 0), real(offsetof(ScoreBlock, empty_factor)), 1 / total);
      multiply(products_, columns_, factor);
      return Values{shift, factor, decay * factor};
    });
    if (is_narrow(operand_dtype_)) {
      loop(0, columns_, lanes_, {}, [&](const Value& column, const Values&) {
        store_operand(products_, column, load(dtype_, products_ + column * size_, lanes_));
        return Values();
      });
    }
    store(statistics_, next[0]);
    store(statistics_ + size_, next[1]);
    when(~is_first, {}, [&] {
      multiply(start_of(offsetof(ScoreBlock, output), size_), function_.field(offsetof(ScoreBlock, output.columns)),
               next[2]);
      return Values();
    });
  }

  void emit_slopes() const {
    const Value step = function_.field(offsetof(ScoreBlock, statistics.column_stride)) * size_;
    const Value shift = load(dtype_, statistics_), factor = load(dtype_, statistics_ + step);
    const Value mean_slope = load(dtype_, start_of(offsetof(ScoreBlock, grad_dot_output), size_));
    const Value slopes = products_ + (function_.field(offsetof(ScoreBlock, slopes)) -
                                      function_.field(offsetof(ScoreBlock, products.data)));
    loop(0, columns_, lanes_, {}, [&](const Value& column, const Values&) {
      const Value weight = math::exp(score_at(column) - shift) * factor, kept = kept_at(column);
      Value slope = weight * (dropped(load(dtype_, slopes + column * size_, lanes_), kept) - mean_slope) * scale_;
      if (variant_.hides) slope = select(mask_at(offsetof(ScoreBlock, hidden), kBool, column), 0, slope);
      store_operand(products_, column, dropped(weight, kept));
      store_operand(slopes, column, slope);
      return Values();
    });
  }

 private:
  Value constant(double value) const { return function_.constant(dtype_, value); }
  Value real(size_t field) const { return cast(load(kFloat64, function_.address_of(field)), dtype_); }

  void store_operand(const Value& row, const Value& column, const Value& value) const {
    store(row + column * static_cast<int64_t>(elementSize(operand_dtype_)), cast(value, operand_dtype_));
  }

  /// The address of this row in a matrix.
  Value start_of(size_t matrix, int64_t element_size) const {
    return function_.field(matrix + offsetof(Matrix, data)) +
           row_ * function_.field(matrix + offsetof(Matrix, row_stride)) * element_size;
  }

  Value along_row(const Value& start, FunctionRef<Value(const Value& column, const Value& so_far)> step) const {
    return loop(0, columns_, lanes_, {start},
                [&](const Value& column, const Values& state) { return Values{step(column, state[0])}; })[0];
  }

  void multiply(const Value& start, const Value& count, const Value& factor) const {
    const auto step = [&](const Value& column, const Value& mask) {
      store(start + column * size_, load(dtype_, start + column * size_, lanes_, mask) * factor, mask);
      return Values();
    };
    const Value whole = count & -lanes_;
    loop(0, whole, lanes_, {}, [&](const Value& column, const Values&) { return step(column, {}); });
    when(whole < count, {}, [&] { return step(whole, function_.first_lanes(count - whole, lanes_)); });
  }

  Value mask_at(size_t matrix, Dtype dtype, const Value& column) const {
    const int64_t size = elementSize(dtype);
    const Value start = start_of(matrix, size), active = function_.first_lanes(columns_ - column, lanes_);
    if (variant_.has_dense_masks) return load(dtype, start + column * size, lanes_, active);
    const Value step = function_.field(matrix + offsetof(Matrix, column_stride)) * size;
    return load(dtype, start + (function_.iota(kInt64, lanes_) + column) * step, lanes_, active);
  }

  Value score_at(const Value& column) const {
    Value score = load(dtype_, products_ + column * size_, lanes_) * scale_;
    if (variant_.mask == Mask::kAdded) {
      score = score + cast(mask_at(offsetof(ScoreBlock, mask), operand_dtype_, column), dtype_);
    } else if (variant_.mask != Mask::kNone) {
      const Value flags = mask_at(offsetof(ScoreBlock, mask), kBool, column);
      score = select(variant_.mask == Mask::kAllows ? flags : ~flags, score, score + kMinusInfinity);
    }
    if (variant_.hides) score = select(mask_at(offsetof(ScoreBlock, hidden), kBool, column), kMinusInfinity, score);
    return select(function_.iota(kInt32, lanes_) < cast(visible_ - column, kInt32), score, kMinusInfinity);
  }

  Value kept_at(const Value& column) const {
    if (!variant_.drops) return 1;
    const Value first = function_.field(offsetof(ScoreBlock, counter)) +
                        row_ * function_.field(offsetof(ScoreBlock, counter_stride)) + column;
    const Value bits = emit_combination(Op::kRandomBits, function_.iota(kInt64, lanes_) + first,
                                        function_.field(offsetof(ScoreBlock, seed)));
    const Value is_kept =
        (bits & ((int64_t{1} << attention::kRandomBits) - 1)) < function_.field(offsetof(ScoreBlock, keep_limit));
    return select(is_kept, real(offsetof(ScoreBlock, kept_scale)), 0);
  }

  Value dropped(const Value& value, const Value& kept) const { return variant_.drops ? value * kept : value; }

  const ir::Function& function_;
  Dtype operand_dtype_, dtype_;
  int64_t size_;
  int lanes_;
  Variant variant_;
  Value row_, products_, statistics_, columns_, visible_, scale_;
};

}  // namespace

const LinkedCode& score_code(const Attention& work, Target target) {
  const attention::Options& options = work.options;
  const auto is_dense = [&](attention::Role role) { return work.operands[role].strides.back() == 1; };
  const Variant variant{
      options.mask, work.is_gradient(), options.hides, options.drops,
      (options.mask == Mask::kNone || is_dense(attention::kMask)) && (!options.hides || is_dense(attention::kHidden))};
  static std::array<LastingCode<LinkedCode>, Variant::kCount> codes;
  return *codes.at(variant.number()).find(work.dtype, target, [&] {
    const auto emit = [&](const ir::Function& function) {
      loop(0, function.field(offsetof(ScoreBlock, products.rows)), 1, {}, [&](const Value& row, const Values&) {
        const RowEmitter emitter(function, work.dtype, variant, target, row);
        variant.is_gradient ? emitter.emit_slopes() : emitter.emit_weights();
        return Values();
      });
    };
    const Recipe recipe =
        Recipe::named(fmt::format("the {} attention's scores, variant {}", work.dtype, variant.number()), emit);
    return std::move(generate(recipe, target, IfMissing::kCompile)[0]);
  });
}

}  // namespace astern::kernels::cpu
