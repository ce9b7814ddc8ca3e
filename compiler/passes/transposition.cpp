#include "compiler/passes/transposition.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace astern::compiler {
namespace {

constexpr size_t kLeastReaders = 8;  // A loop's copy is several times slower than a product's own.

struct RightOperand {
  Value value;
  int64_t offset, rows, columns, row_stride, column_stride;

  auto operator<=>(const RightOperand&) const = default;
};

// Groups the CPU's unbatched matmuls by their right operand, if that operand's rows are not dense.
std::map<RightOperand, std::vector<Value>> readers_of_transposed(const Dataflow& dataflow) {
  std::map<RightOperand, std::vector<Value>> readers;
  for (Value value = 0; value < dataflow.size(); ++value) {
    const Node& node = dataflow.nodes[value];
    const auto* matmul = node.as<kind::Matmul>();
    if (matmul == nullptr || node.extents.size() != 2) continue;
    if (!node.device.is_cpu()) continue;  // cuBLAS reads either layout in place.
    const auto& [source, region] = node.operands[1];
    const int64_t rows = node.extents[0], columns = node.extents[1];
    if (rows == 1 || columns == 1 || region.strides[1] <= 1) continue;
    readers[{source, region.offset, matmul->depth, columns, region.strides[0], region.strides[1]}].push_back(value);
  }
  return readers;
}

}  // namespace

void transpose_reused_operands(Dataflow& dataflow) {
  std::vector<Value> first_readers;  // The first matmul that reads each copy.
  const Value num_old = dataflow.size();
  for (const auto& [matrix, readers] : readers_of_transposed(dataflow)) {
    if (readers.size() < kLeastReaders) continue;
    Node transposed = copy_of(dataflow, matrix.value);
    transposed.set_extents({matrix.rows, matrix.columns});
    transposed.operands[0].region = {matrix.offset, {matrix.row_stride, matrix.column_stride}};
    const Value copy = dataflow.add(std::move(transposed));
    for (const Value reader : readers) dataflow.nodes[reader].operands[1] = {copy, {0, {matrix.columns, 1}}};
    first_readers.push_back(readers[0]);
  }
  if (first_readers.empty()) return;
  std::vector<Value> order(dataflow.nodes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](Value value) { return value < num_old ? 2 * value : 2 * first_readers[value - num_old] - 1; });
  dataflow.rearrange(order);
}

}  // namespace astern::compiler
