// What the two generators of loop nests share: how code finds its `Arguments`, and how it scatters.
#pragma once

#include <algorithm>

#include "kernels/cpu/arguments.h"
#include "kernels/cpu/emit_op.h"
#include "kernels/reducer.h"

namespace astern::kernels::cpu {

/// The dtype that decides how many lanes there are. In a body with both float64 and float32, the float64 values are
/// mostly constants and sums, and take two registers.
inline Dtype main_dtype(ArrayRef<Instruction> body) {
  const auto has = [&](Dtype dtype) { return std::ranges::count(body, dtype, &Instruction::dtype) > 0; };
  return has(kFloat64) && !has(kFloat32) ? kFloat64 : kFloat32;
}

/// An item of the list that a field of the `Arguments` points to.
inline ir::Value list_item(const ir::Function& function, size_t list, size_t item) {
  return load(kInt64, function.field(list) + static_cast<int64_t>(item * sizeof(int64_t)));
}

/// The unit of an instruction's addresses: bytes for memory, and elements for a position.
inline int64_t scale_of(const Instruction& instruction) {
  return instruction.kind == Instruction::Kind::kPosition ? 1 : static_cast<int64_t>(elementSize(instruction.dtype));
}

inline ir::Value buffer_field(const ir::Function& function, const Instruction& instruction, size_t field) {
  const auto place = static_cast<int64_t>(instruction.access * sizeof(Buffer) + field);
  return load(kInt64, function.field(offsetof(Arguments, buffers)) + place);
}

/// The instruction's address at index zero of every loop.
inline ir::Value start_of(const ir::Function& function, const Instruction& instruction) {
  if (instruction.kind == Instruction::Kind::kPosition) return function.constant(kInt64, 0);
  return buffer_field(function, instruction, offsetof(Buffer, data));
}

/// The address just past its buffer.
inline ir::Value end_of(const ir::Function& function, const Instruction& instruction) {
  return start_of(function, instruction) +
         buffer_field(function, instruction, offsetof(Buffer, size)) * scale_of(instruction);
}

inline void emit_write(const Instruction& scatter, const ir::Value& address, ir::Value value, const ir::Value& mask) {
  if (scatter.kind == Instruction::Kind::kScatterReduce)
    value = emit_combination(combining_op(scatter.reducer), load(value.dtype(), address, value.lanes(), mask), value);
  store(address, value, mask);
}

/// Emits a loop over the lanes, in order, whose body gets one lane of each of `values`. It is for scatters, in which
/// several lanes may have the same address.
inline void for_each_active_lane(const ir::Function& function, const ActiveLanes& active, const ir::Values& values,
                                 FunctionRef<void(const ir::Values& lane)> body) {
  ir::Values copies;
  for (const ir::Value& value : values)
    store(copies.emplace_back(function.reserve(value.lanes() * elementSize(value.dtype()))), value);
  loop(0, active.count, 1, {}, [&](const ir::Value& index, const ir::Values&) {
    ir::Values lane = values;
    for (size_t i = 0; i < values.size(); ++i) {
      const int64_t size = elementSize(values[i].dtype());
      if (values[i].is_vector()) lane[i] = load(values[i].dtype(), copies[i] + index * size);
    }
    body(lane);
    return ir::Values();
  });
}

}  // namespace astern::kernels::cpu
