// The real tensors that become a graph's inputs, and what they share with each other.
//
// To lift a tensor is to make it such an input. Lifted tensors that share something form a set, and one of them is the
// set's representative.
#pragma once

#include <cstdint>
#include <vector>

#include "astern/engine/tensor.h"
#include "cache/signature.h"

namespace astern::tracing {

struct Lifted {
  Tensor tensor;  // May be undefined.
  bool is_writable;
  /// The positions in the list of this tensor's representatives: for its memory, for its version counter, and for the
  /// tensor object itself. Each is the tensor's own position, unless `find_aliases` changes it. Among tensors that
  /// share memory, the representative is the one that starts first.
  int32_t memory, version, identity;
};

using LiftedList = std::vector<Lifted>;

/// Appends the tensor, and returns its position.
inline int32_t lift(LiftedList& list, const Tensor& tensor, bool is_writable) {
  const auto position = static_cast<int32_t>(list.size());
  list.push_back({tensor, is_writable, position, position, position});
  return position;
}

/// Joins the tensors that would see a write to one another, and adds that to the signature. Tensors that are only read
/// stay apart, so that how they overlap costs no miss. Memory that is seen as two dtypes becomes read-only.
void find_aliases(LiftedList& list, cache::Signature& signature);

/// How many elements a defined tensor starts after the representative of its memory.
int64_t offset_in_input(const LiftedList& list, int64_t position);

/// For each representative of some memory, how many elements the tensors that share that memory span. It is 0 for the
/// other tensors.
std::vector<int64_t> input_sizes(const LiftedList& list);

/// For each of `others`, whether it shares memory or a version counter with a tensor of the list.
std::vector<bool> find_shared(const LiftedList& list, TensorList others);

}  // namespace astern::tracing
