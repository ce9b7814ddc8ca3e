#include "kernels/cuda/nest_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cuda/instruction_source.h"
#include "kernels/cuda/nest_task.h"
#include "kernels/cuda/op_source.h"
#include "kernels/cuda/prelude.h"
#include "kernels/reducer.h"
#include "kernels/summary.h"

namespace astern::kernels::cuda {
namespace {

// Every launch copies all its arguments, used or not.
constexpr size_t kInlineTableWords = 500;

constexpr const char* kOneTaskEntry = R"(
struct Arguments {{
  i64 stage;
  NestTask task;
}};

extern "C" __global__ void __launch_bounds__({threads}) run(const __grid_constant__ Arguments arguments) {{
  work(arguments.task, blockIdx.x, blockIdx.y, int(arguments.stage));
}}
)";

constexpr const char* kTableEntry = R"(
struct Arguments {{
  i64 stage;
  u64 count;
  const NestTask* uploaded;{room}
}};

extern "C" __global__ void __launch_bounds__({threads}) run(const __grid_constant__ Arguments arguments) {{
  const NestTask* task = {table};
  for (u32 count = u32(arguments.count); count > 1; count -= count / 2) {{
    if (task[count / 2].first_block <= blockIdx.x) task += count / 2;
  }}
  const u32 block = blockIdx.x - u32(task->first_block), blocks = u32(task->blocks);
  work(*task, block % blocks, block / blocks, int(arguments.stage));
}}
)";

RowSchedule schedule_of(ArrayRef<Instruction> body, const Structure& structure) {
  SmallVector<bool, 32> moves;
  for (const Use& use : structure.uses)
    moves.push_back(structure.patterns[use.pattern].loops >> structure.num_kept != 0);
  return schedule_row(body, moves, structure.has_points);
}

int64_t partial_words_of(const RowSchedule& schedule, const Structure& structure) {
  int64_t reductions = 0;
  for (const RowPass& pass : schedule.passes) reductions += std::ssize(pass.reductions);
  return reductions * (structure.packs_reduced_loop() ? 1 : structure.lanes);
}

/// Writes the body of `work`.
class NestBodySource {
 public:
  NestBodySource(ArrayRef<Instruction> body, const Structure& structure)
      : body_(body), structure_(structure), schedule_(schedule_of(body, structure)), instructions_(body, structure) {}

  std::string text() { return structure_.has_teams() ? for_teams() : for_threads(); }

 private:
  std::string for_threads() const {
    InstructionList all;
    for (const RowPass& pass : schedule_.passes) {
      all.insert(all.end(), pass.before.begin(), pass.before.end());
      all.insert(all.end(), pass.reductions.begin(), pass.reductions.end());
    }
    all.insert(all.end(), schedule_.after.begin(), schedule_.after.end());
    std::vector<Definition> locals = instructions_.coordinates(false);
    locals.push_back({"fault", "Fault* const fault = task.fault;\n"});
    return fmt::format(R"(#pragma unroll 1
for (Index row = block * kThreads + threadIdx.x; row < task.rows; row += task.blocks * kThreads) {{
{}}}
)",
                       with_definitions(locals, instructions_.statements(all)));
  }

  std::string for_teams() {
    std::string row;
    for (size_t number = 0; number < schedule_.passes.size(); ++number) row += pass(number);
    std::vector<Definition> locals{
        {"is_live",
         "// A team with no row still joins in the shuffles and barriers.\n"
         "const bool is_live = first + slot < task.rows;\n"},
        {"row", "const Index row = is_live ? first + slot : task.rows - 1;\n"},
        {"fault", "Fault* const fault = is_live ? task.fault : nullptr;\n"},
        {"partials",
         fmt::format("u64* const partials = task.partials + u64(row) * task.pieces * {};\n", partial_words_)},
    };
    std::ranges::move(instructions_.coordinates(false), std::back_inserter(locals));
    const std::string loop = fmt::format(R"(#pragma unroll 1
for (Index first = block * slots; first < task.rows; first += task.blocks * slots) {{
{}}}
)",
                                         with_definitions(locals, row + ending()));

    const bool are_neighbours = structure_.packs_reduced_loop();
    const std::vector<Definition> places{
        {"team", "const u32 team = 1u << task.team_bits;\n"},
        {"slots", "const u32 slots = kThreads >> task.team_bits;\n"},
        {"slot",
         fmt::format("const u32 slot = threadIdx.x {};\n", are_neighbours ? ">> task.team_bits" : "& (slots - 1)")},
        {"member", are_neighbours ? "const u32 member = threadIdx.x & (team - 1);\n"
                                  : "const u32 member = (threadIdx.x << task.team_bits) / kThreads;\n"},
    };
    return with_definitions(places, loop);
  }

  /// The statements of a pass that deal with its reductions.
  struct Totals {
    std::string start, add_once, add_by_lane, read_partials, join, write_partials, finish;
  };

  void add_reduction(int i, Totals& totals) {
    const Instruction& reduction = body_[i];
    const Dtype dtype = accumulator_dtype(reduction.reducer, reduction.dtype);
    const std::string_view type = value_type(dtype);
    const bool is_packed = instructions_.is_packed(i);
    const std::string total = fmt::format("total{}{}", i, is_packed ? "[k]" : "");
    const auto each = [&](const std::string& statement) { return is_packed ? lane_loop(statement) : statement; };
    const auto add = [&](std::string_view term) {
      return fmt::format("{0} = combine{1}({0}, {2});\n", total, i, term);
    };
    const auto partial = [&](std::string_view piece) {
      return fmt::format("*reinterpret_cast<{}*>(&partials[{} * {} + {}{}])", type, piece, partial_words_,
                         next_partial_, is_packed ? " + k" : "");
    };

    totals.start += fmt::format("const auto combine{0} = []({1} a, {1} b) -> {1} {{ return {2}; }};\n", i, type,
                                op_source(combining_op(reduction.reducer), dtype, "a", "b"));
    totals.start += fmt::format("{} total{}{};\n", type, i, is_packed ? "[kLanes]" : "");
    totals.start += each(fmt::format("{} = {};\n", total, identity_source(reduction.reducer, dtype)));
    const std::string term = add(conversion_source(instructions_.value(reduction.args[0]), reduction.dtype, dtype));
    if (structure_.packs_reduced_loop() && structure_.lanes > 1)
      totals.add_by_lane += "if (lanes.has(k)) " + term;
    else
      (is_packed ? totals.add_by_lane : totals.add_once) += term;
    totals.read_partials += each(add(partial("other")));
    totals.join += each(fmt::format("{0} = across_team({0}, {1}, combine{2});\n", total,
                                    structure_.packs_reduced_loop() ? "1, team" : "slots, kThreads", i));
    totals.write_partials += each(fmt::format("{} = {};\n", partial("piece"), total));
    totals.finish += instructions_.definition(i, conversion_source(total, dtype, reduction.dtype));
    next_partial_ += is_packed ? structure_.lanes : 1;
  }

  std::string pass(size_t number) {
    const RowPass& pass = schedule_.passes[number];
    Totals totals;
    for (const int i : pass.reductions) add_reduction(i, totals);
    const std::string point = instructions_.statements(pass.inside, totals.add_by_lane) + totals.add_once;
    std::string text = fmt::format(R"(
// Pass {0}
{1}{2}if (is_live && stage <= {0}) {{
  #pragma unroll 1
  for (Index point = piece * team + member; point < task.points; point += task.pieces * team) {{
  {3}}}
}})",
                                   number, instructions_.statements(pass.before), totals.start,
                                   with_definitions(instructions_.coordinates(true), point));
    if (pass.reductions.empty()) return text + fmt::format("\nif (stage == {}) continue;\n", number);
    return text + fmt::format(R"( else if (is_live) {{
  #pragma unroll 1
  for (Index other = member; other < task.pieces; other += team) {{
  {1}}}
}}
{2}if (stage == {0}) {{
  if (is_live && member == 0) {{
  {3}}}
  continue;
}}
{4})",
                              number, totals.read_partials, totals.join, totals.write_partials, totals.finish);
  }

  std::string ending() const {
    if (schedule_.after.empty()) return "";
    std::string text = "\n";
    if (!schedule_.passes.empty()) {
      const RowPass& last = schedule_.passes.back();
      if (last.reductions.empty() || std::ranges::any_of(last.inside, [&](int i) { return is_write(body_[i]); })) {
        text += "__syncthreads();  // The team may have yet to read what is overwritten here.\n";
      }
    }
    return text + fmt::format("if (is_live && member == 0 && piece == 0) {{\n{}}}\n",
                              instructions_.statements(schedule_.after));
  }

  ArrayRef<Instruction> body_;
  const Structure& structure_;
  RowSchedule schedule_;
  InstructionSource instructions_;
  int64_t partial_words_ = partial_words_of(schedule_, structure_);
  int64_t next_partial_ = 0;
};

std::string entry_source(const Structure& structure, EntryPoint entry) {
  const auto threads = fmt::arg("threads", kBlockThreads);
  if (entry == EntryPoint::kOneTask) return fmt::format(fmt::runtime(kOneTaskEntry), threads);
  const size_t room = inline_tasks(structure);
  return fmt::format(
      fmt::runtime(kTableEntry), threads, fmt::arg("room", room == 0 ? "" : fmt::format("\nNestTask tasks[{}];", room)),
      fmt::arg("table", room == 0 ? "arguments.uploaded"
                                  : "arguments.uploaded != nullptr ? arguments.uploaded : arguments.tasks"));
}

std::string nest_source(const LoopNest& nest, const Structure& structure, EntryPoint entry) {
  validate(nest);
  const std::string work = fmt::format(
      "\n__device__ __forceinline__ void work(const NestTask& task, Index block, Index piece, int stage) {{\n{}}}\n",
      NestBodySource(nest.body, structure).text());
  return with_prelude(task_source(structure) + work + entry_source(structure, entry), structure.lanes,
                      structure.is_huge);
}

cache::Signature key_of(ArrayRef<Instruction> body, const Structure& structure, EntryPoint entry) {
  static constexpr cache::Field kBody{"loop body"}, kLoops{"loops"}, kPatterns{"strides"}, kUses{"accesses"};
  static_assert(std::has_unique_object_representations_v<Instruction> && sizeof(Instruction) <= 16);
  cache::Signature key;
  key.add(kBody);
  for (const Instruction& instruction : body) {
    std::array<int64_t, 2> words{};
    std::memcpy(words.data(), &instruction, sizeof instruction);
    key.extend({words[0], words[1]});
  }
  key.add(kLoops, {structure.num_loops, structure.num_kept, structure.vector_loop, structure.lanes,
                   structure.has_points, structure.is_huge, static_cast<int64_t>(entry)});
  key.add(kPatterns);
  for (const Pattern& pattern : structure.patterns) key.extend({static_cast<int64_t>(pattern.loops), pattern.is_dense});
  key.add(kUses);
  for (const Use& use : structure.uses) key.extend(use.pattern);
  return key;
}

}  // namespace

Stages stages_of(ArrayRef<Instruction> body, const Structure& structure) {
  if (!structure.has_teams()) return {};
  const RowSchedule schedule = schedule_of(body, structure);
  return {static_cast<int>(schedule.passes.size()), !schedule.after.empty(), partial_words_of(schedule, structure)};
}

size_t inline_tasks(const Structure& structure) { return kInlineTableWords / task_words(structure); }

Recipe nest_recipe(const LoopNest& nest, const Structure& structure, EntryPoint entry) {
  return {key_of(nest.body, structure, entry),
          [&nest, &structure, entry] { return nest_source(nest, structure, entry); },
          [&nest, &structure] { return describe_code(nest.body, structure.num_kept, structure.num_loops); }};
}

}  // namespace astern::kernels::cuda
