#include "compiler/operation.h"

#include <algorithm>

#include "core/check.h"

namespace astern::compiler {
namespace {

using kernels::Instruction;
using kernels::LoopNest;
using Regions = ArrayRef<const Region*>;

int16_t convert(LoopNest& nest, int16_t value, Dtype dtype) {
  if (nest.body[value].dtype == dtype) return value;
  return nest.add({.kind = Instruction::Kind::kMap, .dtype = dtype, .op = Op::kCopy, .args = {value, -1, -1}});
}

// Rounds to `dtype`, and gives the value in which arithmetic on that is done.
int16_t as_operand(LoopNest& nest, int16_t value, Dtype dtype) {
  return convert(nest, convert(nest, value, dtype), wide(dtype));
}

int16_t emit_map(LoopNest& nest, const kind::Map& map, ArrayRef<int16_t> args) {
  const bool only_moves = map.op == Op::kCopy || map.op == Op::kWhere;
  const Dtype dtype = only_moves ? map.compute : wide(map.compute);
  Instruction instruction{.kind = Instruction::Kind::kMap, .dtype = result_dtype(map.op, dtype), .op = map.op};
  for (size_t i = 0; i < args.size(); ++i) {
    const bool is_condition = map.op == Op::kWhere && i == 0;
    instruction.args[i] = is_condition ? args[i] : (only_moves ? convert : as_operand)(nest, args[i], map.compute);
  }
  if (map.op == Op::kCopy) return instruction.args[0];
  return convert(nest, nest.add(instruction), result_dtype(map.op, map.compute));
}

kernels::Matmul as_matmul(const Operation& operation, const kind::Matmul& matmul, Regions operands) {
  const IntArrayRef extents = operation.extents;
  const size_t rank = extents.size() - 2;
  return {.dtype = operation.dtype,
          .batch = extents.slice(0, rank),
          .m = extents[rank],
          .n = extents[rank + 1],
          .k = matmul.depth,
          .a_strides = operands[0]->strides,
          .b_strides = operands[1]->strides,
          .addend_strides = operands.size() > 2 ? operands[2]->strides : Dims(),
          .scale_dtype = matmul.scale};
}

// Kernels have a dimension for the groups, before the channels.
Layout with_groups(Layout layout, conv::Role role, int64_t groups) {
  const size_t channels = role == conv::kWeight ? 0 : 1;
  layout.sizes[channels] /= groups;
  layout.strides.insert_at(channels, layout.sizes[channels] * layout.strides[channels]);
  layout.sizes.insert_at(channels, groups);
  return layout;
}

kernels::Convolution as_convolution(const Operation& operation, const kind::Convolution& given, Regions operands,
                                    const Region& result) {
  kernels::Convolution work{operation.dtype,
                            given.result,
                            {},
                            {IntArrayRef(given.stride), IntArrayRef(given.padding), IntArrayRef(given.dilation)}};
  work.layouts[given.result] = with_groups({operation.extents, result.strides}, given.result, given.groups);
  for (size_t i = 0; const conv::Role role : conv::operands_of(given.result)) {
    work.layouts[role] = with_groups({operation.sizes_of(i), operands[i]->strides}, role, given.groups);
    ++i;
  }
  return work;
}

kernels::Attention as_attention(const Operation& operation, const kind::Attention& given, Regions operands) {
  kernels::Attention work{operation.dtype, given.options, {}};
  for (size_t i = 0; i < operands.size(); ++i) work.operands.push_back({operation.sizes_of(i), operands[i]->strides});
  return work;
}

Dims attention_sizes(Dims sizes, const kind::Attention& given, size_t role) {
  using namespace attention;
  if (role >= kScale && role <= kOffset) return {};
  if (role == kKey || role == kValue) sizes.end()[-2] = given.sources;
  sizes.back() = role == kQuery || role == kKey     ? given.key_width
                 : role == kMask || role == kHidden ? given.sources
                 : role == kStatistics              ? 2
                 : role == kGradDotOutput           ? 1
                                                    : given.value_width;
  return sizes;
}

kernels::Sort as_sort(const Operation& operation, const kind::Sort& sort, Regions operands, size_t num_results) {
  const IntArrayRef extents = operation.extents;
  return {.dtype = sort.compared,
          .batch = extents.slice(0, extents.size() - 1),
          .length = sort.length,
          .count = extents.back(),
          .strides = operands[0]->strides,
          .descending = sort.descending,
          .gives_elements = num_results > 1};
}

kernels::Scan as_scan(const Operation& operation, const kind::Scan& scan, Regions operands) {
  return {.dtype = operation.dtype,
          .reducer = scan.reducer,
          .extents = operation.extents,
          .dim = scan.dim,
          .reversed = scan.reversed,
          .strides = operands[0]->strides,
          .link_strides = operands.size() > 1 ? operands[1]->strides : Dims()};
}

}  // namespace

Dims Operation::sizes_of(size_t operand) const {
  Dims sizes = extents;
  if (const auto* matmul = as<kind::Matmul>()) {
    if (operand < 2) sizes[sizes.size() - 1 - operand] = matmul->depth;
    if (operand == 3) sizes.clear();
  } else if (const auto* convolution = as<kind::Convolution>()) {
    sizes = IntArrayRef(convolution->operand_sizes[operand]);
  } else if (const auto* attention = as<kind::Attention>()) {
    sizes = attention_sizes(extents, *attention, operand);
  } else if (const auto* sort = as<kind::Sort>()) {
    sizes.back() = sort->length;
  } else if (const auto* given = as<kind::Routine>()) {
    const MatrixRoutine::Shape shape = given->routine.operands()[operand];
    sizes.end()[-2] = shape.rows;
    sizes.back() = shape.columns;
  } else if (is<kind::Result>()) {
    sizes.clear();
  }
  return sizes;
}

bool Operation::operator==(const Operation& other) const {
  return kind.index() == other.kind.index() && dtype == other.dtype && extents == other.extents &&
         std::ranges::equal(attributes_of(kind), attributes_of(other.kind));
}

int16_t emit_load(LoopNest& nest, Dtype dtype, int16_t access) {
  return nest.add({.kind = Instruction::Kind::kLoad, .dtype = dtype, .access = access});
}

void emit_store(LoopNest& nest, int16_t value, int16_t access) {
  nest.add(
      {.kind = Instruction::Kind::kStore, .dtype = nest.body[value].dtype, .access = access, .args = {value, -1, -1}});
}

int16_t emit(LoopNest& nest, const Operation& operation, ArrayRef<int16_t> args, int16_t access) {
  const Dtype dtype = operation.dtype;
  if (const auto* map = operation.as<kind::Map>()) return convert(nest, emit_map(nest, *map, args), dtype);
  if (const auto* reduce = operation.as<kind::Reduce>()) {
    const int16_t term = as_operand(nest, args[0], dtype);
    const Instruction total{
        .kind = Instruction::Kind::kReduce, .dtype = wide(dtype), .reducer = reduce->reducer, .args = {term, -1, -1}};
    return convert(nest, nest.add(total), dtype);
  }
  if (const auto* scatter = operation.as<kind::Scatter>()) {
    nest.is_separable = scatter->is_separable;
    const auto how = scatter->accumulates ? Instruction::Kind::kScatterReduce : Instruction::Kind::kScatter;
    return nest.add(
        {.kind = how, .dtype = dtype, .reducer = scatter->reducer, .access = access, .args = {args[0], args[1], -1}});
  }
  if (operation.is<kind::Gather>()) {
    return nest.add({.kind = Instruction::Kind::kGather, .dtype = dtype, .access = access, .args = {args[0], -1, -1}});
  }
  if (operation.is<kind::Positions>())
    return nest.add({.kind = Instruction::Kind::kPosition, .dtype = dtype, .access = access});
  ASTERN_ASSERT(operation.is<kind::Update>());
  return args[0];
}

LoopNest as_copy(const Operation& transfer) {
  LoopNest nest;
  nest.extents = transfer.extents;
  const int16_t element = emit_load(nest, transfer.dtype, nest.add_access({1}));
  emit_store(nest, element, nest.add_access({1}));
  return nest;
}

kernels::LibraryCall as_library_call(const Operation& operation, Regions operands, Regions results) {
  if (const auto* sort = operation.as<kind::Sort>()) return as_sort(operation, *sort, operands, results.size());
  if (const auto* attention = operation.as<kind::Attention>()) return as_attention(operation, *attention, operands);
  if (const auto* given = operation.as<kind::Routine>()) {
    const IntArrayRef extents = operation.extents;
    return kernels::MatrixCall{given->routine,
                               extents.slice(0, extents.size() - 2),
                               {operands.front()->strides, operands[operands.size() > 1 ? 1 : 0]->strides}};
  }
  ASTERN_ASSERT(results.size() == 1);
  if (const auto* matmul = operation.as<kind::Matmul>()) return as_matmul(operation, *matmul, operands);
  if (const auto* scan = operation.as<kind::Scan>()) return as_scan(operation, *scan, operands);
  return as_convolution(operation, std::get<kind::Convolution>(operation.kind), operands, *results[0]);
}

}  // namespace astern::compiler
