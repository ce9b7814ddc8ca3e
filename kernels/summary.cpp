#include "kernels/summary.h"

#include <algorithm>

#include "core/check.h"

namespace astern::kernels {
namespace {

using enum Instruction::Kind;

// The name of an instruction's op. Empty if the instruction only moves or converts a value.
std::string_view op_of(const Instruction& instruction) {
  switch (instruction.kind) {
    case kMap: return instruction.op == Op::kCopy ? "" : info(instruction.op).name;
    case kReduce: return name(instruction.reducer);
    case kGather: return "gather";
    case kScatter: return "scatter";
    case kScatterReduce: return instruction.reducer == Reducer::kSum ? "scatter_add" : "scatter_reduce";
    default: return "";
  }
}

// Lists the body's first few ops, such as "mul tanh sum".
std::string list_ops(ArrayRef<Instruction> body) {
  constexpr int kMostNames = 8;
  std::string names;
  int count = 0;
  for (const Instruction& instruction : body) {
    const std::string_view op = op_of(instruction);
    if (!op.empty() && ++count <= kMostNames) names.append(count > 1 ? " " : "").append(op);
  }
  return count == 0 ? "copy" : count <= kMostNames ? names : fmt::format("{} and {} more", names, count - kMostNames);
}

double count_points(IntArrayRef extents, DimSet loops = ~DimSet{0}) {
  double count = 1;
  for (size_t loop = 0; loop < extents.size(); ++loop) {
    if (contains(loops, loop)) count *= static_cast<double>(extents[loop]);
  }
  return count;
}

double bytes_of(Dtype dtype) { return static_cast<double>(elementSize(dtype)); }

Summary summarize_call(const Matmul& work) {
  const double batch = count_points(work.batch);
  const auto matrices = [&](IntArrayRef strides) {
    double count = 1;
    for (size_t d = 0; d < work.batch.size(); ++d) count *= strides[d] != 0 ? static_cast<double>(work.batch[d]) : 1;
    return count;
  };
  const double results = batch * count_points({work.m, work.n});
  double elements = matrices(work.a_strides) * count_points({work.m, work.k}) +
                    matrices(work.b_strides) * count_points({work.k, work.n}) + results;
  if (work.has_addend()) {
    const int64_t rows = work.addend_strides[work.batch.size()] != 0 ? work.m : 1;
    elements += matrices(work.addend_strides) * count_points({rows, work.n});
  }
  const auto ops_after = static_cast<double>(work.num_buffers() - 3);
  return {
      fmt::format("{} {}[{}, {}] by [{}, {}]: matmul{}{}", work.dtype, batch == 1 ? "" : fmt::format("{} x ", batch),
                  work.m, work.k, work.k, work.n, work.scale_dtype ? " mul" : "", work.has_addend() ? " add" : ""),
      elements * bytes_of(work.dtype), results * (2 * count_points(work.k) + ops_after)};
}

Summary summarize_call(const Convolution& work) {
  const auto count = [&](conv::Role role) { return count_points(work.layouts[role].sizes); };
  const char* result = work.result == conv::kOutput  ? ""
                       : work.result == conv::kInput ? ", input's gradient"
                                                     : ", weight's gradient";
  return {fmt::format("{} {} by {}: convolution{}", work.dtype, work.layouts[conv::kInput].sizes,
                      work.layouts[conv::kWeight].sizes, result),
          (count(conv::kInput) + count(conv::kWeight) + count(conv::kOutput)) * bytes_of(work.dtype),
          2 * work.multiply_adds()};
}

Summary summarize_call(const Attention& work) {
  double elements = 0;
  for (const auto role : {attention::kQuery, attention::kKey, attention::kValue})
    elements += count_points(work.operands[role].sizes);
  const double outputs = count_points(work.leading()) * count_points({work.targets(), work.value_width()});
  // A causal mask hides a triangle of the scores, and all that lie to its right.
  const double targets = count_points(work.targets()), side = count_points(std::min(work.targets(), work.sources()));
  const double seen =
      work.options.is_causal ? side * (targets - (side - 1) / 2) / targets / count_points(work.sources()) : 1;
  return {fmt::format("{} {} over {} sources: attention{}", work.dtype, work.operands[attention::kQuery].sizes,
                      work.sources(), work.is_gradient() ? ", gradient" : ""),
          ((work.is_gradient() ? 2 : 1) * elements + outputs) * bytes_of(work.dtype), 2 * work.multiply_adds() * seen};
}

Summary summarize_call(const Sort& work) {
  const double line = count_points(work.length) * bytes_of(work.dtype) + count_points(work.count) * bytes_of(kInt64);
  return {fmt::format("{} {} x {}: sort", work.dtype, work.batch, work.length), count_points(work.batch) * line};
}

Summary summarize_call(const MatrixCall& work) {
  const MatrixRoutine& routine = work.routine;
  return {fmt::format("{} {} x [{}, {}]: {}", routine.dtype, work.batch, routine.m, routine.n, routine.name()),
          2 * count_points(work.batch) * count_points(routine.m * (routine.n + routine.r)) * bytes_of(routine.dtype),
          work.multiply_adds()};
}

Summary summarize_call(const Scan& work) {
  const double points = count_points(work.extents), operands = work.link_strides.empty() ? 1 : 2;
  return {fmt::format("{} {}: running {}", work.dtype, work.extents, name(work.reducer)),
          points * (operands + 1) * bytes_of(work.dtype), isFloatingType(work.dtype) ? points * operands : 0};
}

}  // namespace

Summary summarize(const LoopNest& nest) {
  Summary summary;
  Dtype dtype = kFloat32;
  const std::vector<DimSet> changing = changing_loops(nest);
  for (size_t i = 0; i < nest.body.size(); ++i) {
    const Instruction& instruction = nest.body[i];
    // A reduction does its work once for each term.
    const double count =
        count_points(nest.extents, instruction.kind == kReduce ? changing[instruction.args[0]] : changing[i]);
    if (instruction.access >= 0 && instruction.kind != kPosition) summary.bytes += count * bytes_of(instruction.dtype);
    const bool computes = instruction.access < 0 ? !op_of(instruction).empty() : instruction.kind == kScatterReduce;
    if (computes && isFloatingType(instruction.dtype)) summary.flops += count;
    if (is_write(instruction)) dtype = instruction.dtype;
  }
  summary.name = fmt::format("{} {}: {}", dtype, nest.extents, list_ops(nest.body));
  return summary;
}

Summary summarize(const LibraryCall& call) {
  return std::visit([](const auto& work) { return summarize_call(work); }, call);
}

Summary summarize(const Work& work) {
  return std::visit([](const auto& one) { return summarize(one); }, work);
}

std::string describe_code(ArrayRef<Instruction> body, int num_kept, int num_loops) {
  return fmt::format("a nest ({} instructions, {} kept and {} reduced loops: {})", body.size(), num_kept,
                     num_loops - num_kept, list_ops(body));
}

}  // namespace astern::kernels
