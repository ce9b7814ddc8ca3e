// Finds the code for a loop nest, and generates it on first need.
#pragma once

#include <memory>
#include <vector>

#include "kernels/cpu/arrangement.h"
#include "kernels/cpu/copier.h"
#include "kernels/cpu/generation.h"

namespace astern::kernels::cpu {

/// The code of all nests that have one body and structure.
struct NestCode {
  decltype(LoopNest::body) body;
  Structure structure;
  Target target;

  std::unique_ptr<const LinkedCode> function;
  int64_t cost_per_point = 0;  // In the unit of `cost_of`.
  int num_partial_reductions = 0;
  int scatter_access = -1;  // Negative if there is no scatter.
  bool scatters_rows = false;
  const Copier* copier = nullptr;  // It may be set if the nest only copies, and might be a transposition.
};

struct CodeRequest {
  const LoopNest* nest;
  const Structure* structure;
};

/// Returns the code for each request. Code is shared by all its owners, and is freed with the last.
std::vector<std::shared_ptr<const NestCode>> share_code(ArrayRef<CodeRequest> requests, Target target,
                                                        IfMissing if_missing = IfMissing::kCompile);

/// Returns the code for an eager op. A cache of bounded size keeps it alive.
std::shared_ptr<const NestCode> find_code(const LoopNest& nest, const Structure& structure, Target target,
                                          IfMissing if_missing = IfMissing::kCompile);

/// As `find_code`, but looks first in a small table of this thread's own, where a hit takes no lock and allocates
/// nothing. The reference lasts until the thread's next call.
const NestCode& borrow_code(const LoopNest& nest, const Structure& structure, Target target);

/// Whether `borrow_code` would have to compile nothing.
bool has_code_at_hand(const LoopNest& nest, const Structure& structure, Target target);

/// Nests that share code have the same hash.
uint64_t hash_of(const LoopNest& nest, const Structure& structure, Target target);

}  // namespace astern::kernels::cpu
