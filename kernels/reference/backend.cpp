#include "kernels/backend.h"

#include <type_traits>
#include <vector>

#include "core/visit_dtype.h"
#include "kernels/linalg/routines.h"
#include "kernels/reducer.h"
#include "kernels/reference/attention.h"
#include "kernels/reference/lines.h"
#include "kernels/reference/ops.h"
#include "kernels/reference/points.h"
#include "kernels/reference/products.h"
#include "kernels/row_schedule.h"

namespace astern::kernels {
namespace reference {
namespace {

using enum Instruction::Kind;

class Interpreter {
 public:
  Interpreter(const LoopNest& nest, ArrayRef<Buffer> buffers)
      : nest_(nest), buffers_(buffers), index_(nest.extents.size()), values_(nest.body.size()) {}

  void run(const RowSchedule& schedule) {
    for_each_point(nest_.extents, ~nest_.reduced, index_, [&] {
      for (const RowPass& pass : schedule.passes) run(pass);
      run(schedule.after);
    });
  }

 private:
  Dtype accumulator_of(int position) const {
    return accumulator_dtype(nest_.body[position].reducer, nest_.body[position].dtype);
  }

  void run(const RowPass& pass) {
    run(pass.before);
    for (const int i : pass.reductions) {
      values_[i] =
          visit_wide_dtype(accumulator_of(i), [&]<class T>(T) { return Value(identity<T>(nest_.body[i].reducer)); });
    }
    for_each_point(nest_.extents, nest_.reduced, index_, [&] {
      run(pass.inside);
      for (const int i : pass.reductions) {
        const Instruction& reduction = nest_.body[i];
        const Value term = convert(values_[reduction.args[0]], reduction.dtype, accumulator_of(i));
        values_[i] = apply(combining_op(reduction.reducer), accumulator_of(i), values_[i], term);
      }
    });
    for (const int i : pass.reductions) values_[i] = convert(values_[i], accumulator_of(i), nest_.body[i].dtype);
  }

  void run(const InstructionList& instructions) {
    for (const int i : instructions)
      values_[i] = nest_.body[i].kind == kMap ? map(nest_.body[i]) : access(nest_.body[i]);
  }

  Value operand(const Instruction& instruction, int which) const {
    return instruction.args[which] < 0 ? Value() : values_[instruction.args[which]];
  }

  Value map(const Instruction& map) const {
    const Dtype dtype = nest_.body[map.args[0]].dtype;
    if (map.op == Op::kCopy) return convert(operand(map, 0), dtype, map.dtype);
    return apply(map.op, dtype, operand(map, 0), operand(map, 1), operand(map, 2));
  }

  Value access(const Instruction& instruction) const {
    int64_t offset = offset_of(index_, nest_.strides_of(instruction.access));
    if (instruction.kind == kPosition) return Value(offset);
    if (instruction.kind == kGather || is_scatter(instruction)) {
      ASTERN_ASSERT(!__builtin_add_overflow(offset, operand(instruction, 0).as<int64_t>(), &offset));
    }
    return visit_dtype(instruction.dtype, [&]<class T>(T) {
      // Any byte but zero is true.
      auto& place =
          element<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>(buffers_[instruction.access], offset);
      const auto old = [&] { return Value(static_cast<T>(place)); };
      if (!is_write(instruction)) return old();
      Value value = operand(instruction, instruction.kind == kStore ? 0 : 1);
      if (instruction.kind == kScatterReduce)
        value = apply(combining_op(instruction.reducer), instruction.dtype, old(), value);
      place = value.as<T>();
      return value;
    });
  }

  const LoopNest& nest_;
  ArrayRef<Buffer> buffers_;
  Dims index_;
  std::vector<Value> values_;
};

class NestKernel final : public Kernel {
 public:
  explicit NestKernel(const LoopNest& nest) : nest_(nest) {
    validate(nest);
    schedule_ = schedule_row(nest.body, moves_along_reduced(nest), has_points(nest.extents, nest.reduced));
  }

  void run(ArrayRef<Buffer> buffers) const override {
    ASTERN_ASSERT(buffers.size() == static_cast<size_t>(nest_.num_accesses));
    Interpreter(nest_, buffers).run(schedule_);
  }

 private:
  LoopNest nest_;
  RowSchedule schedule_;
};

class ReferenceBackend final : public Backend {
 public:
  std::unique_ptr<const Kernel> prepare(const LoopNest& nest) override { return std::make_unique<NestKernel>(nest); }
  std::unique_ptr<const Kernel> prepare(const LibraryCall& call) override {
    using linalg::make_kernel, reference::make_kernel;
    return std::visit([](const auto& work) { return make_kernel(work); }, call);
  }
};

}  // namespace
}  // namespace reference

Backend& reference_backend() {
  static Backend& instance = *new reference::ReferenceBackend;
  return instance;
}

}  // namespace astern::kernels
