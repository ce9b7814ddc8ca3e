#include "kernels/cpu/emit_nest.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/cpu/emit_access.h"
#include "kernels/cpu/emit_math.h"
#include "kernels/cpu/emit_short_rows.h"
#include "kernels/reducer.h"

namespace astern::kernels::cpu {
namespace {

using enum Instruction::Kind;
using ir::Value;
using ir::Values;

constexpr size_t kShortBody = 12;
constexpr int64_t kLead = 3072;  // The bytes by which a prefetch runs ahead.

/// The number of costly ops in the longest chain of dependent instructions.
int longest_chain(ArrayRef<Instruction> body) {
  std::vector<int> lengths;
  for (const Instruction& instruction : body) {
    int length = 0;
    for (const int16_t arg : instruction.args) length = arg < 0 ? length : std::max(length, lengths[arg]);
    lengths.push_back(length + (instruction.kind == kMap && info(instruction.op).is_costly ? 1 : 0));
  }
  return lengths.empty() ? 0 : std::ranges::max(lengths);
}

/// Chooses the lanes so that a value fills one register. The processor cannot overlap the iterations of a long
/// dependent chain, so such a body gets two or four times the lanes, as far as there are registers.
int lanes_for(ArrayRef<Instruction> body, Target target) {
  constexpr int kLongChain = 6;
  const int lanes = target.lanes_of(main_dtype(body));
  const auto is_byte = [](const Instruction& instruction) { return elementSize(instruction.dtype) == 1; };
  if (std::ranges::all_of(body, is_byte)) return 4 * lanes;
  const auto compares = [](const Instruction& instruction) {
    return instruction.kind == kReduce && instruction.reducer >= Reducer::kMax;
  };
  if (body.size() <= kShortBody && std::ranges::any_of(body, compares)) return 2 * lanes;
  const int chain = longest_chain(body);
  return lanes * (chain < kLongChain ? 1 : chain < 2 * kLongChain || target.registers() < 32 ? 2 : 4);
}

/// For each instruction, how many loops must be open around it. It is computed there, and no deeper.
std::vector<int> nesting_of(ArrayRef<Instruction> body, const Structure& structure) {
  std::vector<int> nesting;
  for (const Instruction& instruction : body) {
    const uint64_t loops = instruction.access < 0 ? 0 : structure.patterns[instruction.access].loops;
    int open = static_cast<int>(std::bit_width(loops));
    for (const int16_t arg : instruction.args) open = arg < 0 ? open : std::max(open, nesting[arg]);
    const bool is_for_each_row = instruction.kind == kReduce || (is_write(instruction) && open < structure.num_kept);
    nesting.push_back(is_for_each_row ? structure.num_kept : open);
  }
  return nesting;
}

/// A value is a vector if it moves along the vector loop, and otherwise a scalar.
class NestEmitter {
 public:
  NestEmitter(const ir::Function& function, ArrayRef<Instruction> body, const Structure& structure, Target target)
      : function_(function),
        body_(body),
        structure_(structure),
        target_(target),
        lanes_(lanes_for(body, target)),
        schedule_(schedule_row(body, structure)),
        nesting_(nesting_of(body, structure)),
        values_(body.size()),
        cursors_(body.size()),
        lane_offsets_(body.size()),
        leads_(body.size()),
        later_rows_(body.size()),
        bounds_(body.size()),
        indices_(structure.num_loops) {}

  void emit() {
    InstructionList all(body_.size());
    std::iota(all.begin(), all.end(), 0);
    for (const int i : all) start_cursor(i);
    emit_rows(0, all);
  }

 private:
  using LoopBody = FunctionRef<Values(const Values& state)>;

  // Addresses

  bool moves(int i, int loop) const {
    return body_[i].access >= 0 && contains(structure_.patterns[body_[i].access].loops, loop);
  }
  uint64_t stride_kind_of(int i) const { return structure_.patterns[body_[i].access].stride_kind; }
  int spacing_of(int i) const {
    return structure_.patterns[body_[i].access].is_spaced() ? static_cast<int>(stride_kind_of(i)) : 1;
  }

  Value step_of(int i, int loop) const {
    if (loop == structure_.vector_loop && stride_kind_of(i) != 0) return spacing_of(i) * scale_of(body_[i]);
    const size_t item = loop * structure_.patterns.size() + body_[i].access;
    return list_item(function_, offsetof(Arguments, strides), item) * scale_of(body_[i]);
  }

  void start_cursor(int i) {
    if (body_[i].access < 0) return;
    cursors_[i] = start_of(function_, body_[i]);
    if (body_[i].kind == kGather) bounds_[i] = {cursors_[i], end_of(function_, body_[i])};
    if (moves(i, structure_.vector_loop)) {
      lane_offsets_[i] = function_.iota(kInt64, lanes_) * step_of(i, structure_.vector_loop);
    }
    if ((body_[i].kind == kLoad || body_[i].kind == kStore) && stride_kind_of(i) == AccessPattern::kDense)
      leads_[i] = lead_of(i);
  }

  /// The addresses of an instruction's lanes. If the lanes are neighbours in memory, `address` is a scalar, the address
  /// of the first.
  struct LaneAddresses {
    Value address;
    int lanes = 1;
  };

  LaneAddresses addresses_of(int i) const {
    const Instruction& instruction = body_[i];
    Value address = cursors_[i];
    if (instruction.kind == kGather || is_scatter(instruction)) {
      address = address + values_[instruction.args[0]] * scale_of(instruction);
    }
    if (!moves(i, structure_.vector_loop)) return {address, address.lanes()};
    const bool are_neighbours =
        stride_kind_of(i) == AccessPattern::kDense && !address.is_vector() && instruction.kind != kPosition;
    return {are_neighbours ? address : address + lane_offsets_[i], lanes_};
  }

  // Instructions

  void emit_scatter(int i) {
    const Instruction& scatter = body_[i];
    LaneAddresses place = addresses_of(i);
    if (place.lanes == 1) place = {broadcast(place.address, lanes_), lanes_};
    const Value value = broadcast(values_[scatter.args[1]], lanes_);
    if (!place.address.is_vector()) return emit_write(scatter, place.address, value, active_.mask);
    const Value first = lane_of(place.address, 0);
    const Value is_run = ~any(~equal(place.address, function_.iota(kInt64, lanes_) * scale_of(scatter) + first));
    when(is_run, {}, [&] {
      emit_write(scatter, first, value, active_.mask);
      return Values();
    });
    when(~is_run, {}, [&] {
      for_each_active_lane(function_, active_, {place.address, value},
                           [&](const Values& lane) { emit_write(scatter, lane[0], lane[1], {}); });
      return Values();
    });
  }

  /// A gather instruction is slow. Flips, padding and resizing mostly find all their lanes within a vector's length of
  /// the middle one, which two loads and permutations serve.
  Value emit_gather(int i, const Value& given) const {
    const Instruction& gather = body_[i];
    const auto one_by_one = [&] { return load(gather.dtype, given, lanes_, active_.mask); };
    const Value zeros = broadcast(function_.constant(gather.dtype, 0), lanes_);
    if (!can_permute(zeros)) return one_by_one();
    const int64_t size = scale_of(gather), half = lanes_ * size;
    const Value start = bounds_[i].first, last_start = bounds_[i].second - 2 * half;
    const Value middle = select(active_.count > lanes_ / 2, lane_of(given, lanes_ / 2), lane_of(given, 0));
    const Value low = smaller(select(middle - half < start, start, middle - half), last_start), distances = given - low;
    Value is_far = ~equal(distances & -2 * half, 0);
    if (active_.mask.is_vector()) is_far = is_far & active_.mask;
    // The gaps in a user's strided memory may be unreadable, so the loads keep to the middle lane's page.
    constexpr int64_t kLeastPage = 4096;
    const Value is_near = (last_start >= start) & ((low ^ (low + 2 * half - 1)) < kLeastPage) & ~any(is_far);
    const Values near = when(is_near, {zeros}, [&] {
      const Value places = cast(distances, kInt32) >> std::countr_zero(elementSize(gather.dtype));
      const auto from = [&](const Value& address) { return permute(load(gather.dtype, address, lanes_), places); };
      return Values{select(places < lanes_, from(low), from(low + half))};
    });
    return when(~is_near, near, [&] { return Values{one_by_one()}; })[0];
  }

  Value is_own(const Value& offset) const {
    return (offset >= function_.field(offsetof(Arguments, first_offset))) &
           (offset <= function_.field(offsetof(Arguments, last_offset)));
  }

  /// What scalar instruction `i` will give `rows` further along `loop`, or a literal if that is not safe to compute.
  Value foreseen(int i, int loop, const Value& rows, int most_depth = 3) const {
    const Instruction& instruction = body_[i];
    if (nesting_[i] <= loop) return values_[i];
    if (instruction.kind == kLoad || instruction.kind == kPosition) {
      const Value address = cursors_[i] + rows * step_of(i, loop);
      return instruction.kind == kLoad ? load(instruction.dtype, address) : address;
    }
    if (instruction.kind != kMap || info(instruction.op).is_costly || can_fault(instruction.op, instruction.dtype) ||
        most_depth == 0)
      return {};
    Values args;
    for (const int16_t arg : instruction.args) {
      if (arg >= 0 && args.emplace_back(foreseen(arg, loop, rows, most_depth - 1)).is_literal()) return {};
    }
    return emit_op(function_, instruction.op, instruction.dtype, args, {});
  }

  /// The processor cannot foresee which rows a gather or a scatter will need. This gives the start of a later one, or a
  /// literal. It is called just outside the vector loop.
  Value later_row_of(int i) const {
    const int loop = structure_.vector_loop, outer = loop - 1, offset = body_[i].args[0];
    if (loop == 0 || loop + 1 < structure_.num_loops) return {};
    const Value left = list_item(function_, offsetof(Arguments, end), outer) - 1 - indices_[outer];
    const Value rows = smaller(left, rows_ahead(i)), start = cursors_[i] + rows * step_of(i, outer);
    if (nesting_[offset] > loop) return moves(i, outer) && !moves(i, loop) ? start : Value();
    if (stride_kind_of(i) != AccessPattern::kDense) return {};
    Value later = foreseen(offset, outer, rows);
    if (later.is_literal()) return {};
    if (is_scatter(body_[i])) later = select(is_own(later), later, values_[offset]);
    return start + later * scale_of(body_[i]);
  }

  /// The bytes that an access would cover along the vector loop if it were dense.
  Value run_of(int i) const {
    return list_item(function_, offsetof(Arguments, extents), structure_.vector_loop) * scale_of(body_[i]);
  }

  Value rows_ahead(int i) const {
    const Value run = run_of(i);
    return select(run <= kLead / 12, 12, select(run <= kLead / 3, 3, run.like(1)));
  }

  /// How far ahead a dense access is fetched, in bytes: some kilobytes, along the way that the loops will take.
  Value lead_of(int i) const {
    constexpr int64_t kShortRun = 4096, kRowsOfColumnSums = 8;
    const int loop = structure_.vector_loop, innermost = structure_.num_loops - 1;
    if (loop != innermost) {  // Column sums. The next strip of long rows would not stay in the nearest cache.
      if (!moves(i, innermost)) return {};
      return select(run_of(i) <= kShortRun / 2, step_of(i, innermost) * kRowsOfColumnSums, kLead / kRowsOfColumnSums);
    }
    if (loop == 0) return function_.constant(kInt64, kLead);
    if (!moves(i, loop - 1)) return {};
    return select(run_of(i) <= kShortRun, step_of(i, loop - 1) * rows_ahead(i), kLead);
  }

  /// The processor's own prefetcher keeps too few cache misses in flight. And a later pass over a row has none, unless
  /// it fetches the next row for the first.
  void prefetch_ahead(int i) const {
    constexpr int64_t kLine = 64;
    if (leads_[i].is_literal()) return;
    Value address = cursors_[i] + leads_[i];
    ir::Need need = body_[i].kind == kStore ? ir::Need::kWriteSoon : ir::Need::kReadSoon;
    if (body_[i].kind == kLoad && pass_ > 0) {
      if (pass_ + 1 < schedule_.passes.size() || structure_.num_kept == 0 || !moves(i, structure_.num_kept - 1)) return;
      address = cursors_[i] + step_of(i, structure_.num_kept - 1);
      need = ir::Need::kReadLater;
    }
    for (int64_t at = 0; at < lanes_ * scale_of(body_[i]); at += kLine) prefetch(address + at, need);
  }

  /// In a transposition each lane has a cache line of its own, which lasts for as many rows as there are lanes. So the
  /// rows take turns to fetch a later line for one lane.
  void prefetch_across(int i) const {
    const int loop = structure_.vector_loop;
    if (loop == 0 || loop + 1 < structure_.num_loops || stride_kind_of(i) != 0 || !moves(i, loop) ||
        !moves(i, loop - 1))
      return;
    prefetch(cursors_[i] + (indices_[loop - 1] & (lanes_ - 1)) * step_of(i, loop) +
             step_of(i, loop - 1) * (3 * lanes_));
  }

  /// A load or a store of elements that lie a few apart, as some lanes of a wider vector.
  void emit_spaced_access(int i) {
    const int spacing = spacing_of(i), width = spacing * lanes_;
    const bool loads = body_[i].kind == kLoad;
    std::vector<int> picked(lanes_), owners(width), mask_lanes(width);
    for (int lane = 0; lane < lanes_; ++lane) picked[lane] = spacing * lane;
    for (int lane = 0; lane < width; ++lane) {
      owners[lane] = lane / spacing;
      mask_lanes[lane] = lane % spacing == 0 ? lane : width + lane;
    }
    const Value number = function_.iota(kInt32, width), never = broadcast(number.like(width), width);
    const Value mask = pick_lanes(number, never, mask_lanes) < cast(active_.count, kInt32) * spacing;
    const Value given =
        loads ? load(body_[i].dtype, cursors_[i], width, mask) : broadcast(values_[body_[i].args[0]], lanes_);
    values_[i] = pick_lanes(given, given, loads ? picked : owners);
    if (!loads) store(cursors_[i], values_[i], mask);
  }

  /// Loads each element into two lanes. That works because the vector loop is only ever cut at even indices.
  void emit_repeating_load(int i) {
    const Value mask = function_.iota(kInt32, lanes_) < cast(active_.count, kInt32) >> 1;
    const Value elements = load(body_[i].dtype, cursors_[i], lanes_, mask);
    std::vector<int> lanes(lanes_);
    for (int lane = 0; lane < lanes_; ++lane) lanes[lane] = lane / 2;
    values_[i] = pick_lanes(elements, elements, lanes);
  }

  void emit_instruction(int i) {
    const Instruction& instruction = body_[i];
    if (!later_rows_[i].is_literal())
      prefetch(later_rows_[i] + indices_[structure_.vector_loop] * scale_of(instruction));
    prefetch_ahead(i);
    if (instruction.kind == kLoad || instruction.kind == kStore) prefetch_across(i);
    if (is_scatter(instruction)) return emit_scatter(i);
    if ((instruction.kind == kLoad || instruction.kind == kStore) && spacing_of(i) > 1) return emit_spaced_access(i);
    if (instruction.kind == kLoad && stride_kind_of(i) == AccessPattern::kRepeating) return emit_repeating_load(i);
    Values args;
    for (const int16_t arg : instruction.args) {
      if (arg >= 0) args.push_back(values_[arg]);
    }
    if (instruction.kind == kMap) {
      values_[i] = emit_op(function_, instruction.op, instruction.dtype, args, active_);
      return;
    }
    const auto [address, lanes] = addresses_of(i);
    if (instruction.kind == kStore) return store(address, broadcast(args[0], lanes), active_.mask);
    if (instruction.kind == kGather && address.is_vector()) {
      values_[i] = emit_gather(i, address);
      return;
    }
    values_[i] = instruction.kind == kPosition ? address : load(instruction.dtype, address, lanes, active_.mask);
  }

  /// If instruction `i` is a sine or a cosine, finds the other of the two on the same value among `instructions`.
  /// Returns a negative number if there is none.
  int partner_of(int i, const InstructionList& instructions) const {
    Instruction wanted = body_[i];
    if (wanted.kind != kMap || (wanted.op != Op::kSin && wanted.op != Op::kCos)) return -1;
    wanted.op = wanted.op == Op::kSin ? Op::kCos : Op::kSin;
    const auto found = std::ranges::find(instructions, wanted, [&](int other) { return body_[other]; });
    return found != instructions.end() ? *found : -1;
  }

  void emit_instructions(const InstructionList& instructions, int open_loops) {
    std::vector<bool> is_done(body_.size());
    for (const int i : instructions) {
      if (nesting_[i] != open_loops || is_done[i]) continue;
      const int partner = partner_of(i, instructions);
      if (partner < 0 || is_done[partner]) {
        emit_instruction(i);
        continue;
      }
      const Values both = math::sin_and_cos(values_[body_[i].args[0]]);
      for (const int one : {i, partner}) {
        values_[one] = both[body_[one].op == Op::kSin ? 0 : 1];
        is_done[one] = true;
      }
    }
  }

  // Loops

  /// Moves the cursors of `users` to `index` while it emits the body.
  Values emit_iteration(int number, const Value& index, const InstructionList& users, const Values& state,
                        LoopBody body) {
    const Values outer_cursors = cursors_;
    indices_[number] = index;
    for (const int i : users) {
      if (!moves(i, number)) continue;
      const bool repeats = number == structure_.vector_loop && stride_kind_of(i) == AccessPattern::kRepeating;
      cursors_[i] = cursors_[i] + (repeats ? index >> 1 : index) * step_of(i, number);
    }
    Values next = body(state);
    cursors_ = outer_cursors;
    return next;
  }

  Values emit_loop(int number, const InstructionList& users, const Values& state, LoopBody body) {
    const Value begin = list_item(function_, offsetof(Arguments, begin), number);
    const Value end = list_item(function_, offsetof(Arguments, end), number);
    const auto iterate = [&](const Value& index, const Values& current) {
      return emit_iteration(number, index, users, current, body);
    };
    if (number != structure_.vector_loop) return loop(begin, end, 1, state, iterate);

    for (const int i : users) {
      if ((body_[i].kind == kGather || is_scatter(body_[i])) && nesting_[i] > number) later_rows_[i] = later_row_of(i);
    }
    const auto iterate_masked = [&](const Value& index, const Values& current) {
      const Value count = select(end - index < lanes_, end - index, lanes_);
      active_ = {count, function_.iota(kInt32, lanes_) < cast(count, kInt32)};
      Values next = iterate(index, current);
      active_ = {};
      return next;
    };
    // In a short body, even cheap masks are much of the work.
    if (target_.has_cheap_masks() && body_.size() > kShortBody) return loop(begin, end, lanes_, state, iterate_masked);
    const Value tail = end - ((end - begin) & (lanes_ - 1));
    active_ = {.count = end.like(lanes_), .mask = {}};
    const Values before_tail = loop(begin, tail, lanes_, state, iterate);
    active_ = {};
    return when(tail < end, before_tail, [&] { return iterate_masked(tail, before_tail); });
  }

  /// Opens the kept loops from `number` on.
  void emit_rows(int number, const InstructionList& all) {
    if (number == structure_.num_kept) return emit_row();
    emit_instructions(schedule_.passes.empty() ? schedule_.after : schedule_.passes[0].before, number);
    const auto emit_inner_loops = [&] {
      return emit_loop(number, all, {}, [&](const Values&) {
        emit_rows(number + 1, all);
        return Values();
      });
    };
    const Instruction* scatter = std::ranges::find_if(body_, is_scatter);
    const bool has_offset = scatter != body_.end() && nesting_[scatter->args[0]] == number && number > 0;
    has_offset ? when(is_own(values_[scatter->args[0]]), {}, emit_inner_loops) : emit_inner_loops();
  }

  void emit_row() {
    const auto finish = [&] {
      emit_instructions(schedule_.after, structure_.num_kept);
      return Values();
    };
    const bool has_partials = num_partial_reductions(schedule_, structure_) > 0;
    for (const RowPass& pass : schedule_.passes) {
      pass_ = &pass - schedule_.passes.data();
      emit_instructions(pass.before, structure_.num_kept);
      Values totals = emit_pass(pass);
      if (has_partials) totals = exchange_partials(pass.reductions, totals);
      for (size_t r = 0; r < totals.size(); ++r) {
        values_[pass.reductions[r]] = cast(totals[r], body_[pass.reductions[r]].dtype);
      }
    }
    if (has_partials) {
      when(equal(function_.field(offsetof(Arguments, partials.output)), 0), {}, finish);
    } else {
      finish();
    }
  }

  // Reductions

  bool reduces_lanes() const { return structure_.vector_loop >= structure_.num_kept; }

  Value identity_of(int i) const { return emit_identity(function_, body_[i].reducer, body_[i].dtype); }

  Value combine(int i, const Value& a, const Value& b) const {
    return emit_combination(combining_op(body_[i].reducer), a, b);
  }

  /// Gives the row's totals, in their accumulators' dtypes.
  Values emit_pass(const RowPass& pass) {
    Values totals;
    for (const int i : pass.reductions) totals.push_back(broadcast(identity_of(i), lanes_));
    totals = emit_points(pass, structure_.num_kept, totals);
    for (size_t r = 0; r < totals.size() && reduces_lanes(); ++r) {
      Value& total = totals[r];
      while (total.is_vector()) total = combine(pass.reductions[r], half_of(total, 0), half_of(total, 1));
    }
    return totals;
  }

  /// Opens the reduced loops from `number` on.
  Values emit_points(const RowPass& pass, int number, Values totals) {
    if (number < structure_.num_loops) {
      return emit_loop(number, pass.inside, totals, [&](const Values& current) {
        emit_instructions(pass.inside, number + 1);
        return emit_points(pass, number + 1, current);
      });
    }
    for (size_t r = 0; r < totals.size(); ++r) {
      const int i = pass.reductions[r];
      Value term = cast(values_[body_[i].args[0]], totals[r].dtype());
      if (reduces_lanes() && active_.mask.is_vector()) term = select(active_.mask, term, identity_of(i));
      totals[r] = combine(i, totals[r], term);
    }
    return totals;
  }

  /// Combines `own` with the partial results in `Partials::input`, and stores the totals to `Partials::output` if that
  /// is set.
  Values exchange_partials(const InstructionList& reductions, const Values& own) {
    const auto address = [&](const Value& pieces, const Value& piece, size_t r) {
      Value row = pieces.like(0);
      for (int loop = 0; loop < structure_.num_kept; ++loop) {
        row = row * list_item(function_, offsetof(Arguments, extents), loop) + indices_[loop];
      }
      const Value plane = piece * static_cast<int64_t>(own.size()) + static_cast<int64_t>(r);
      return pieces + plane * function_.field(offsetof(Arguments, partials.plane_bytes)) +
             row * static_cast<int64_t>(elementSize(own[r].dtype()));
    };
    const Value num_inputs = function_.field(offsetof(Arguments, partials.num_inputs));
    Values totals = loop(0, num_inputs, 1, own, [&](const Value& piece, Values sums) {
      const Value input = function_.field(offsetof(Arguments, partials.input));
      for (size_t r = 0; r < sums.size(); ++r) {
        const Value term = load(own[r].dtype(), address(input, piece, r), own[r].lanes(), active_.mask);
        sums[r] = combine(reductions[r], sums[r], term);
      }
      return sums;
    });
    const Value output = function_.field(offsetof(Arguments, partials.output));
    when(~equal(output, 0), {}, [&] {
      for (size_t r = 0; r < totals.size(); ++r) store(address(output, output.like(0), r), totals[r], active_.mask);
      return Values();
    });
    return totals;
  }

  const ir::Function& function_;
  const ArrayRef<Instruction> body_;
  const Structure& structure_;
  const Target target_;
  const int lanes_;
  const RowSchedule schedule_;
  const std::vector<int> nesting_;

  // For each instruction:
  Values values_;        // What it gave when it was last emitted.
  Values cursors_;       // The first lane's address, given the loops that are open.
  Values lane_offsets_;  // The distance from the cursor to each lane, if it moves along the vector loop.
  Values leads_;         // What `lead_of` gives, or a literal if the access is not fetched ahead.
  Values later_rows_;    // The same for `later_row_of`.
  std::vector<std::pair<Value, Value>> bounds_;  // Where a gather's buffer starts and ends.

  Values indices_;  // The index of each open loop.
  size_t pass_ = 0;
  ActiveLanes active_;  // Set only inside the vector loop.
};

}  // namespace

RowSchedule schedule_row(ArrayRef<Instruction> body, const Structure& structure) {
  SmallVector<bool, 32> moves;
  for (const AccessPattern& pattern : structure.patterns) moves.push_back(pattern.loops >> structure.num_kept != 0);
  return kernels::schedule_row(body, moves, true);
}

int num_partial_reductions(const RowSchedule& schedule, const Structure& structure) {
  if (schedule.passes.size() != 1 || structure.unrolled != 0 || structure.num_kept == structure.num_loops) return 0;
  return static_cast<int>(schedule.passes[0].reductions.size());
}

bool scatters_rows(ArrayRef<Instruction> body, const Structure& structure) {
  const Instruction* scatter = std::ranges::find_if(body, is_scatter);
  if (scatter == body.end() || structure.unrolled != 0) return false;
  const int open = nesting_of(body, structure)[scatter->args[0]];
  return open > 0 && open < structure.num_loops;
}

void emit_nest(const ir::Function& function, ArrayRef<Instruction> body, const Structure& structure, Target target) {
  if (structure.unrolled != 0) return emit_short_rows(function, body, structure, target);
  NestEmitter(function, body, structure, target).emit();
}

}  // namespace astern::kernels::cpu
