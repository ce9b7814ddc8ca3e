#include "kernels/cpu/emit_short_rows.h"

#include <algorithm>

#include "kernels/cpu/emit_access.h"
#include "kernels/reducer.h"

namespace astern::kernels::cpu {
namespace {

using enum Instruction::Kind;
using ir::Value;
using ir::Values;

/// Takes `vectors` as one long list of elements, and gives the vector whose lane `i` has element `place(i)`.
Value pick_elements(const Values& vectors, FunctionRef<int(int lane)> place) {
  const int lanes = vectors[0].lanes();
  Value picked = vectors[0];
  for (int next = 1; next < std::ssize(vectors); ++next) {
    std::vector<int> order(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      const int vector = place(lane) / lanes, within = place(lane) % lanes;
      order[lane] = vector == next ? lanes + within : next == 1 ? within : lane;
    }
    picked = pick_lanes(picked, vectors[next], order);
  }
  return picked;
}

/// Joins neighbouring vectors until each has that many lanes.
Values widened(Values vectors, int lanes) {
  while (vectors[0].lanes() < lanes) {
    for (size_t i = 0; i < vectors.size() / 2; ++i) vectors[i] = joined(vectors[2 * i], vectors[2 * i + 1]);
    vectors.resize(vectors.size() / 2);
  }
  return vectors;
}

/// A row is the points that differ only along the unrolled loop, and a column is one index of that loop. Each
/// instruction has a value for each column, or just one if that serves them all.
class ShortRowEmitter {
 public:
  ShortRowEmitter(const ir::Function& function, ArrayRef<Instruction> body, const Structure& structure, Target target)
      : function_(function),
        body_(body),
        structure_(structure),
        width_(structure.unrolled),
        lanes_(std::max(Structure::kMostUnrolled, target.lanes_of(main_dtype(body)))),
        values_(body.size()) {}

  void emit(int number = 0) {
    if (number > structure_.vector_loop) return emit_rows();
    const Value end = list_item(function_, offsetof(Arguments, end), number);
    const bool is_vector = number == structure_.vector_loop;
    loop(list_item(function_, offsetof(Arguments, begin), number), end, is_vector ? lanes_ : 1, {},
         [&](const Value& index, const Values&) {
           indices_.push_back(index);
           if (is_vector) active_ = {smaller(end - index, lanes_), function_.first_lanes(end - index, lanes_)};
           emit(number + 1);
           return Values();
         });
  }

 private:
  int unrolled_loop() const { return structure_.vector_loop + 1; }
  const AccessPattern& pattern_of(const Instruction& instruction) const {
    return structure_.patterns[instruction.access];
  }
  bool moves(const Instruction& instruction, int loop) const {
    return instruction.access >= 0 && contains(pattern_of(instruction).loops, loop);
  }
  bool is_interleaved(const Instruction& instruction) const {
    return pattern_of(instruction).stride_kind == AccessPattern::kInterleaved;
  }
  Value arg_of(const Instruction& instruction, int operand, int column) const {
    const Values& values = values_[instruction.args[operand]];
    return values[values.size() == 1 ? 0 : column];
  }

  int columns_of(const Instruction& instruction) const {
    const auto varies = [&](int16_t arg) { return arg >= 0 && values_[arg].size() > 1; };
    return moves(instruction, unrolled_loop()) || std::ranges::any_of(instruction.args, varies) ? width_ : 1;
  }

  // Addresses

  Value step_of(const Instruction& instruction, int loop) const {
    if (!moves(instruction, loop)) return function_.constant(kInt64, 0);
    const size_t item = loop * structure_.patterns.size() + instruction.access;
    return list_item(function_, offsetof(Arguments, strides), item) * scale_of(instruction);
  }

  /// The address of the first lane's own element.
  Value cursor_of(const Instruction& instruction, int column) const {
    Value cursor = start_of(function_, instruction) + step_of(instruction, unrolled_loop()) * column;
    for (int loop = 0; loop < unrolled_loop(); ++loop) cursor = cursor + indices_[loop] * step_of(instruction, loop);
    return cursor;
  }

  /// A scalar if it is the same in every lane.
  Value addresses_of(const Instruction& instruction, int column) const {
    Value address = cursor_of(instruction, column);
    if (instruction.kind == kGather || is_scatter(instruction))
      address = address + arg_of(instruction, 0, column) * scale_of(instruction);
    if (!moves(instruction, structure_.vector_loop)) return address;
    return address + function_.iota(kInt64, lanes_) * step_of(instruction, structure_.vector_loop);
  }

  bool has_neighbouring_lanes(const Instruction& instruction) const {
    return instruction.kind != kGather && pattern_of(instruction).stride_kind == AccessPattern::kDense;
  }

  /// The address and the mask of one of the vectors that hold interleaved rows. It also fetches a later one.
  std::pair<Value, Value> part_of_rows(const Instruction& instruction, int part) const {
    constexpr int64_t kLead = 1536;
    const Value address = cursor_of(instruction, 0) + scale_of(instruction) * part * lanes_;
    prefetch(address + kLead, instruction.kind == kStore ? ir::Need::kWriteSoon : ir::Need::kReadSoon);
    return {address, function_.iota(kInt32, lanes_) + part * lanes_ < cast(active_.count, kInt32) * width_};
  }

  // Instructions

  Values columns_in(const Values& parts, int pitch) const {
    Values columns;
    for (int column = 0; column < width_; ++column)
      columns.push_back(pick_elements(parts, [&](int lane) { return lane * pitch + column; }));
    return columns;
  }

  Values load_interleaved(const Instruction& instruction) const {
    Values parts;
    for (int part = 0; part < width_; ++part) {
      const auto [address, mask] = part_of_rows(instruction, part);
      parts.push_back(load(instruction.dtype, address, lanes_, mask));
    }
    return columns_in(parts, width_);
  }

  // Each row is one load. Lanes that are not active repeat the first.
  Values gather_rows(const Instruction& instruction) const {
    constexpr int kPitch = Structure::kMostUnrolled;
    const Value starts = addresses_of(instruction, 0), safe = select(active_.mask, starts, lane_of(starts, 0));
    Values rows;
    for (int lane = 0; lane < lanes_; ++lane)
      rows.push_back(load(instruction.dtype, lane_of(safe, lane), kPitch, function_.iota(kInt32, kPitch) < width_));
    return columns_in(widened(rows, lanes_), kPitch);
  }

  Value combine(const Instruction& reduction, const Value& a, const Value& b) const {
    return emit_combination(combining_op(reduction.reducer), a, b);
  }

  Value term_of(const Instruction& reduction, int column) const {
    const Value identity = emit_identity(function_, reduction.reducer, reduction.dtype);
    return combine(reduction, identity, cast(arg_of(reduction, 0, column), identity.dtype()));
  }

  // The order is that in which `emit_nest` combines lanes, so the two give the same bits.
  Value reduce_row(const Instruction& reduction) const {
    const auto pair = [&](int column) {
      const Value first = term_of(reduction, column);
      return column + 2 < width_ ? combine(reduction, first, term_of(reduction, column + 2)) : first;
    };
    return cast(combine(reduction, pair(0), pair(1)), reduction.dtype);
  }

  Value compute(const Instruction& instruction, int column) const {
    if (instruction.kind == kMap) {
      Values args;
      for (int i = 0; i < info(instruction.op).arity; ++i) args.push_back(arg_of(instruction, i, column));
      return emit_op(function_, instruction.op, instruction.dtype, args, active_);
    }
    if (instruction.kind == kReduce) return cast(term_of(instruction, column), instruction.dtype);
    if (instruction.kind == kPosition) return addresses_of(instruction, column);
    if (has_neighbouring_lanes(instruction))
      return load(instruction.dtype, cursor_of(instruction, column), lanes_, active_.mask);
    return load(instruction.dtype, addresses_of(instruction, column), 1, active_.mask);
  }

  Values compute(const Instruction& instruction) const {
    if (instruction.kind == kReduce && structure_.num_kept < structure_.num_loops) return {reduce_row(instruction)};
    if (instruction.kind == kLoad && is_interleaved(instruction)) return load_interleaved(instruction);
    if (instruction.kind == kGather && is_interleaved(instruction) && values_[instruction.args[0]].size() == 1)
      return gather_rows(instruction);
    Values columns;
    for (int column = 0; column < columns_of(instruction); ++column) columns.push_back(compute(instruction, column));
    return columns;
  }

  void emit_store(const Instruction& instruction) const {
    Values columns;
    for (int column = 0; column < columns_of(instruction); ++column)
      columns.push_back(broadcast(arg_of(instruction, 0, column), lanes_));
    for (int i = 0; i < std::ssize(columns); ++i) {
      if (is_interleaved(instruction)) {
        const auto [address, mask] = part_of_rows(instruction, i);
        const auto place = [&](int lane) {
          return (i * lanes_ + lane) % width_ * lanes_ + (i * lanes_ + lane) / width_;
        };
        store(address, pick_elements(columns, place), mask);
      } else {
        store(has_neighbouring_lanes(instruction) ? cursor_of(instruction, i) : addresses_of(instruction, i),
              columns[i], active_.mask);
      }
    }
  }

  void emit_scatter(const Instruction& instruction) const {
    const bool has_one_offset = values_[instruction.args[0]].size() == 1;
    Values lists;  // The values of each column, and then the addresses.
    for (int column = 0; column < width_; ++column) lists.push_back(arg_of(instruction, 1, column));
    for (int column = 0; column < (has_one_offset ? 1 : width_); ++column)
      lists.push_back(addresses_of(instruction, column));
    const Value step = step_of(instruction, unrolled_loop());
    for_each_active_lane(function_, active_, lists, [&](const Values& lane) {
      for (int column = 0; column < width_; ++column) {
        const Value address = has_one_offset ? lane[width_] + step * column : lane[width_ + column];
        emit_write(instruction, address, lane[column], {});
      }
    });
  }

  // Writes come last, so that loads see the old contents.
  void emit_rows() {
    for (size_t i = 0; i < body_.size(); ++i) {
      if (!is_write(body_[i])) values_[i] = compute(body_[i]);
    }
    for (const Instruction& instruction : body_) {
      if (instruction.kind == kStore) emit_store(instruction);
      if (is_scatter(instruction)) emit_scatter(instruction);
    }
  }

  const ir::Function& function_;
  const ArrayRef<Instruction> body_;
  const Structure& structure_;
  const int width_, lanes_;
  std::vector<Values> values_;
  Values indices_;  // Of the loops that are open.
  ActiveLanes active_;
};

}  // namespace

void emit_short_rows(const ir::Function& function, ArrayRef<Instruction> body, const Structure& structure,
                     Target target) {
  ShortRowEmitter(function, body, structure, target).emit();
}

}  // namespace astern::kernels::cpu
