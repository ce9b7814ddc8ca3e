#include "kernels/cuda/instruction_source.h"

#include <fmt/format.h>

#include "kernels/cuda/op_source.h"
#include "kernels/reducer.h"

namespace astern::kernels::cuda {
namespace {

using enum Instruction::Kind;

void add_term(std::string& sum, std::string_view term) { sum.append(sum.empty() ? "" : " + ").append(term); }

std::string step_along(const Structure& structure, size_t pattern, int loop, std::string_view coordinate) {
  if (loop == structure.vector_loop && structure.patterns[pattern].is_dense) return std::string(coordinate);
  return fmt::format("{} * task.strides[{}][{}]", coordinate, pattern, loop);
}

/// The loops along which a pattern moves, except the vector loop if packs have several lanes.
DimSet plain_loops(const Structure& structure, size_t pattern) {
  return structure.patterns[pattern].loops & ~(structure.lanes > 1 ? DimSet{1} << structure.vector_loop : 0);
}

Definition index_named(std::string name, std::string_view expression) {
  std::string text = fmt::format("const Index {} = {};\n", name, expression);
  return {std::move(name), std::move(text)};
}

}  // namespace

InstructionSource::InstructionSource(ArrayRef<Instruction> body, const Structure& structure)
    : body_(body), structure_(structure), is_packed_(body.size()) {
  if (structure.lanes == 1) return;
  for (size_t i = 0; i < body.size(); ++i) {
    const Instruction& instruction = body[i];
    if (instruction.kind == kReduce && structure.packs_reduced_loop()) continue;
    bool varies =
        instruction.access >= 0 && contains(structure.pattern_of(instruction.access).loops, structure.vector_loop);
    for (const int16_t arg : instruction.args) varies |= arg >= 0 && is_packed(arg);
    is_packed_[i] = static_cast<char>(varies);
  }
}

std::string InstructionSource::value(int position) const {
  return position < 0 ? "" : fmt::format("v{}{}", position, is_packed(position) ? "[k]" : "");
}

std::vector<Definition> InstructionSource::coordinates(bool of_reduced) const {
  const int first = of_reduced ? structure_.num_kept : 0, end = of_reduced ? structure_.num_loops : structure_.num_kept;
  std::vector<Definition> result;
  std::string rest = of_reduced ? "point" : "row";
  for (int loop = end - 1; loop > first; --loop) {
    result.push_back(index_named(fmt::format("q{}", loop), fmt::format("divide({}, task.extents[{}])", rest, loop)));
    result.push_back(
        index_named(fmt::format("i{}", loop), fmt::format("{0} - q{1} * task.extents[{1}].value", rest, loop)));
    rest = fmt::format("q{}", loop);
  }
  if (first < end) result.push_back(index_named(fmt::format("i{}", first), rest));
  if (first < end && structure_.vector_loop == end - 1) {
    result.push_back(
        {"lanes", fmt::format("const Lanes lanes{{i{} * task.pack_gap, task.lane_gap, task.length}};\n", end - 1)});
    result.push_back({"is_whole", "const bool is_whole = task.is_aligned && lanes.first + kLanes <= task.length;\n"});
  }

  for (size_t pattern = 0; pattern < structure_.patterns.size(); ++pattern) {
    std::string sum;
    for (int loop = first; loop < end; ++loop) {
      if (!contains(plain_loops(structure_, pattern), loop)) continue;
      add_term(sum, step_along(structure_, pattern, loop, fmt::format("i{}", loop)));
    }
    result.push_back(index_named(fmt::format("{}{}", of_reduced ? "inner" : "outer", pattern), sum));
  }
  return result;
}

std::string InstructionSource::offset(int access, std::string_view lane) const {
  const int pattern = structure_.uses[access].pattern;
  const DimSet loops = plain_loops(structure_, pattern), reduced = ~DimSet{0} << structure_.num_kept;
  std::string sum;
  if ((loops & ~reduced) != 0) add_term(sum, fmt::format("outer{}", pattern));
  if ((loops & reduced) != 0) add_term(sum, fmt::format("inner{}", pattern));
  if (loops != structure_.patterns[pattern].loops)
    add_term(sum, step_along(structure_, pattern, structure_.vector_loop, lane));
  return sum.empty() ? "0" : sum;
}

std::string InstructionSource::element(int access) const {
  return fmt::format("task.x{}.data[{}]", access, offset(access));
}

std::string InstructionSource::expression(int position) const {
  const Instruction& instruction = body_[position];
  const auto [a, b, c] = instruction.args;
  const int access = instruction.access;
  switch (instruction.kind) {
    case kLoad:
      return structure_.pattern_of(access).loops == 0 ? fmt::format("only_element(task.x{})", access) : element(access);
    case kPosition: return fmt::format("i64({})", offset(access));
    case kGather: return fmt::format("gather(task.x{}, u64({}) + u64({}))", access, offset(access), value(a));
    case kMap:
      if (instruction.op == Op::kCopy) return conversion_source(value(a), body_[a].dtype, instruction.dtype);
      return op_source(instruction.op, body_[b < 0 ? a : b].dtype, value(a), value(b), value(c));
    // The reduction is of one point, or of none. Even a sum of one point is no copy, since it turns -0 into 0.
    case kReduce:
      if (!structure_.has_points) return identity_source(instruction.reducer, instruction.dtype);
      return instruction.reducer == Reducer::kSum && isFloatingType(instruction.dtype) ? "0 + " + value(a) : value(a);
    default: return value(a);
  }
}

std::string InstructionSource::declaration(int position) const {
  const Instruction& instruction = body_[position];
  const bool is_check = instruction.kind == kMap && can_fault(instruction.op, instruction.dtype);
  return fmt::format("{}{}{} v{}{}", is_check ? "[[maybe_unused]] " : "", is_packed(position) ? "" : "const ",
                     value_type(instruction.dtype), position, is_packed(position) ? "[kLanes]" : "");
}

std::string InstructionSource::definition(int position, std::string_view expression) const {
  if (!is_packed(position)) return fmt::format("{} = {};\n", declaration(position), expression);
  return declaration(position) + ";\n" + lane_loop(fmt::format("{} = {};\n", value(position), expression));
}

bool InstructionSource::moves_whole_packs(int position) const {
  const Instruction& instruction = body_[position];
  return (instruction.kind == kLoad || instruction.kind == kStore) &&
         structure_.pattern_of(instruction.access).is_dense;
}

// One test of alignment serves all the transfers, so that the loads are in flight together.
std::string InstructionSource::transfers(const InstructionList& instructions) const {
  std::string whole, by_lane, strided;
  for (const int i : instructions) {
    const int access = body_[i].access;
    const bool is_load = body_[i].kind == kLoad;
    (moves_whole_packs(i) ? by_lane : strided) +=
        is_load ? fmt::format("{} = {};\n", value(i), element(access))
                : fmt::format("if (lanes.has(k)) {} = {};\n", element(access), value(i));
    if (!moves_whole_packs(i)) continue;
    whole += fmt::format("{}_pack(v{}, &task.x{}.data[{}]);\n", is_load ? "load" : "store", i, access,
                         offset(access, "lanes.first"));
  }
  if (whole.empty()) return lane_loop(strided);
  return fmt::format("if (is_whole) {{\n{}}} else {{\n{}}}\n{}", whole, lane_loop(by_lane), lane_loop(strided));
}

// No value that the lanes share is made from one that they do not, so the shared ones can all come first.
std::string InstructionSource::statements(const InstructionList& instructions, std::string_view for_each_lane) const {
  std::string shared, arrays, each, shared_stores;
  InstructionList loads, stores;
  for (const int16_t i : instructions) {
    const Instruction& instruction = body_[i];
    if (!is_packed(i)) {
      if (instruction.kind == kStore)
        shared_stores += fmt::format("{} = {};\n", element(instruction.access), expression(i));
      else
        shared += definition(i, expression(i));
      continue;
    }
    arrays += declaration(i) + ";\n";
    if (instruction.kind == kLoad)
      loads.push_back(i);
    else
      each += fmt::format("{} = {};\n", value(i), expression(i));
    if (instruction.kind == kStore) stores.push_back(i);
  }
  return shared + arrays + transfers(loads) + lane_loop(each.append(for_each_lane)) + transfers(stores) + shared_stores;
}

std::string lane_loop(std::string_view statements) {
  if (statements.empty()) return "";
  return fmt::format("#pragma unroll\nfor (int k = 0; k < kLanes; ++k) {{\n{}}}\n", statements);
}

}  // namespace astern::kernels::cuda
