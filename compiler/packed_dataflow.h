// A cached program keeps the dataflow that it came from, to list it and to splice it into others. A node takes hundreds
// of bytes, but those of an unrolled loop differ only in their operands and offsets. So each form of node is kept once.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "compiler/dataflow.h"

namespace astern::compiler {

class PackedDataflow {
 public:
  explicit PackedDataflow(const Dataflow& dataflow);

  Dataflow unpack() const;

 private:
  Dataflow
      forms_;  // Its nodes are the forms, in which the numbers that vary are 0. The other lists are the original's.
  std::vector<int64_t> words_;  // For each node, its form and then those numbers.
  size_t num_nodes_;
};

inline std::shared_ptr<const PackedDataflow> pack(const Dataflow& dataflow) {
  return std::make_shared<PackedDataflow>(dataflow);
}

}  // namespace astern::compiler
