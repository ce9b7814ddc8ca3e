#include "kernels/cpu/code_cache.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "cache/lru.h"
#include "core/check.h"
#include "kernels/cpu/emit_nest.h"
#include "kernels/cpu/emit_op.h"

namespace astern::kernels::cpu {
namespace {

// Each takes two of the 65,530 mappings that Linux allows a process by default.
constexpr int64_t kMostCachedKernels = 8192;

/// Passes on, as words, all that the code depends on.
template <class Visit>
void for_each_word(ArrayRef<Instruction> body, const Structure& structure, Target target, const Visit& visit) {
  static_assert(std::has_unique_object_representations_v<Instruction> && sizeof(Instruction) == 12);
  const auto size = static_cast<int64_t>(body.size());
  visit(size << 32 | target.lanes << 24 | structure.num_loops << 16 | structure.num_kept << 8 | structure.vector_loop);
  for (const Instruction& instruction : body) {
    std::array<int64_t, 2> words{};
    std::memcpy(words.data(), &instruction, sizeof instruction);
    visit(words[0]);
    visit(words[1]);
  }
  for (const Motion& motion : structure.motions) visit(std::bit_cast<int64_t>(motion));
}

int64_t cost_of_step(const Instruction& instruction, const Structure& structure) {
  if (instruction.kind == Instruction::Kind::kMap) return cost_of(instruction.op, instruction.dtype);
  const bool is_dense = structure.motions[instruction.access].is_dense;
  const bool is_uniform = !contains(structure.motions[instruction.access].loops, structure.vector_loop);
  if (instruction.kind != Instruction::Kind::kGather && is_uniform) return 0;
  return is_dense ? 2 : 16;
}

int64_t cost_per_point(ArrayRef<Instruction> body, const Structure& structure, const Schedule& schedule) {
  int64_t cost = 1;
  const auto add = [&](const Steps& steps) {
    for (const int i : steps) cost += cost_of_step(body[i], structure);
  };
  if (structure.num_kept == structure.num_loops) add(schedule.after);
  for (const Pass& pass : schedule.passes) {
    add(pass.inside);
    cost += 2 * static_cast<int64_t>(pass.reductions.size());
  }
  return cost;
}

std::string describe(ArrayRef<Instruction> body, const Structure& structure) {
  constexpr int kMostNames = 8;
  std::string names;
  int count = 0;
  for (const Instruction& instruction : body) {
    const bool is_reduction = instruction.kind == Instruction::Kind::kReduce;
    if ((!is_reduction && instruction.kind != Instruction::Kind::kMap) || ++count > kMostNames) continue;
    names += count > 1 ? " " : ": ";
    names += is_reduction ? name(instruction.reducer) : info(instruction.op).name;
  }
  return fmt::format("a nest ({} instructions, {} kept and {} reduced loops{}{})", body.size(), structure.num_kept,
                     structure.num_loops - structure.num_kept, names, count > kMostNames ? " ..." : "");
}

std::shared_ptr<const NestCode> generate_code(const LoopNest& nest, const Structure& structure, Target target) {
  validate(nest);
  const Schedule passes = schedule(nest.body, structure);
  return std::make_shared<NestCode>(NestCode{
      .body = nest.body,
      .structure = structure,
      .target = target,
      .function = generate(describe(nest.body, structure), target,
                           [&](const ir::Function& function) { emit_nest(function, nest.body, structure, target); }),
      .cost_per_point = cost_per_point(nest.body, structure, passes),
      .num_partial_reductions = num_partial_reductions(passes, structure),
      .scatters = std::ranges::any_of(nest.body, is_scatter),
  });
}

/// One thread's latest code, in sets of two.
class RecentCode {
 public:
  /// Null once the thread's objects are being destroyed, whose destructors may still run ops.
  static RecentCode* of_this_thread() {
    if (is_gone_) return nullptr;
    thread_local RecentCode instance;
    return &instance;
  }
  ~RecentCode() { is_gone_ = true; }

  const NestCode& find(const LoopNest& nest, const Structure& structure, Target target) {
    uint64_t hash = 0;
    for_each_word(nest.body, structure, target, [&](uint64_t word) { hash = std::rotl(hash, 7) + word; });
    Set& set = sets_[hash * 0x9E3779B97F4A7C15 >> (64 - kSetBits)];
    for (const std::shared_ptr<const NestCode>& code : set) {
      if (code && code->target.lanes == target.lanes && code->structure == structure &&
          is_same(code->body, nest.body)) {
        return *code;
      }
    }
    std::shared_ptr<const NestCode> code = find_code(nest, structure, target);
    set = {std::move(code), std::move(set[0])};
    return *set[0];
  }

 private:
  using Set = std::array<std::shared_ptr<const NestCode>, 2>;
  static constexpr int kSetBits = 8;

  static bool is_same(ArrayRef<Instruction> a, ArrayRef<Instruction> b) {
    return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(Instruction)) == 0;
  }

  static inline thread_local bool is_gone_ = false;
  std::vector<Set> sets_{size_t{1} << kSetBits};
};

}  // namespace

std::shared_ptr<const NestCode> find_code(const LoopNest& nest, const Structure& structure, Target target) {
  static cache::Lru& kernels = *new cache::Lru(kMostCachedKernels);
  static constexpr cache::Field kNest{"loop nest"};
  cache::Signature key;
  key.add(kNest);
  for_each_word(nest.body, structure, target, [&](int64_t word) { key.extend(word); });
  cache::Lru::Item code = kernels.find(key);
  if (!code) code = kernels.insert(key, generate_code(nest, structure, target));
  return std::static_pointer_cast<const NestCode>(code);
}

const NestCode* borrow_code(const LoopNest& nest, const Structure& structure, Target target) {
  RecentCode* recent = RecentCode::of_this_thread();
  return recent ? &recent->find(nest, structure, target) : nullptr;
}

}  // namespace astern::kernels::cpu
