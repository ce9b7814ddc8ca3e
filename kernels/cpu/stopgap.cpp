#include "kernels/cpu/stopgap.h"

#include <algorithm>
#include <unordered_map>

#include "core/background.h"
#include "core/per_thread.h"
#include "kernels/cpu/gemm.h"

namespace astern::kernels::cpu {
namespace {

// Rough times in nanoseconds, for the interpreter and for the generator. Only their ratios matter.
constexpr double kPerInstruction = 8, kPerMultiplyAdd = 1;
constexpr double kPerNest = 4e6, kPerGemm = 30e6;

struct TimeSpent {
  std::unordered_map<uint64_t, double> by_code;
};

// Work is interpreted only until that has cost as much as generating its code would have.
template <class Generate>
bool can_do_without(uint64_t code, double interpreting, double generating, const Generate& generate) {
  constexpr size_t kMostRemembered = 4096;
  std::unordered_map<uint64_t, double>& spent = per_thread<TimeSpent>().by_code;
  if (spent.size() >= kMostRemembered) spent.clear();
  const auto [entry, is_new] = spent.try_emplace(code);
  if ((entry->second += interpreting) > generating) return false;
  return !is_new || run_in_background([generate] {
    try {
      generate();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the thread that needs the code tries again.
    }
  });
}

// A value that is computed twice must come out the same, and the interpreter's maths functions are the C library's.
bool is_exact(const Instruction& instruction) {
  return instruction.kind != Instruction::Kind::kMap || !is_maths_function(instruction.op);
}

double count_points(IntArrayRef extents) { return static_cast<double>(checked_numel(extents, "a kernel")); }

}  // namespace

bool should_interpret(const LoopNest& nest, const Structure& structure, Target target) {
  if (!std::ranges::all_of(nest.body, is_exact) || has_code_at_hand(nest, structure, target)) return false;
  const double time = kPerInstruction * count_points(nest.extents) * static_cast<double>(nest.body.size());
  return can_do_without(hash_of(nest, structure, target), time, kPerNest, [=] { find_code(nest, structure, target); });
}

bool should_interpret(const Matmul& matmul, Target target) {
  const Dtype dtype = matmul.dtype;
  if (Gemm::is_at_hand(dtype, target)) return false;
  const double time =
      kPerMultiplyAdd * count_points(matmul.batch) * count_points({matmul.m, matmul.n}) * static_cast<double>(matmul.k);
  return can_do_without(static_cast<uint64_t>(dtype), time, kPerGemm, [=] { Gemm::get(dtype, target); });
}

}  // namespace astern::kernels::cpu
