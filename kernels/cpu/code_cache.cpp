#include "kernels/cpu/code_cache.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "cache/lru.h"
#include "core/check.h"
#include "core/fork.h"
#include "core/per_thread.h"
#include "kernels/cpu/emit_nest.h"
#include "kernels/cpu/emit_op.h"
#include "kernels/cpu/pack.h"
#include "kernels/summary.h"

namespace astern::kernels::cpu {
namespace {

constexpr int64_t kMostEagerKernels = 4096;

/// Calls `visit` with each word of a key that holds all that the code depends on.
template <class Visit>
void for_each_word(ArrayRef<Instruction> body, const Structure& structure, Target target, const Visit& visit) {
  static_assert(std::has_unique_object_representations_v<Instruction> && sizeof(Instruction) == 12);
  const auto size = static_cast<int64_t>(body.size());
  visit(size << 40 | int64_t{structure.unrolled} << 32 | target.level() << 24 | structure.num_loops << 16 |
        structure.num_kept << 8 | structure.vector_loop);
  for (const Instruction& instruction : body) {
    std::array<int64_t, 2> words{};
    std::memcpy(words.data(), &instruction, sizeof instruction);
    visit(words[0]);
    visit(words[1]);
  }
  for (const AccessPattern& pattern : structure.patterns) visit(std::bit_cast<int64_t>(pattern));
}

int64_t cost_of_instruction(const Instruction& instruction, const Structure& structure) {
  if (instruction.kind == Instruction::Kind::kMap) return cost_of(instruction.op);
  const uint64_t stride_kind = structure.patterns[instruction.access].stride_kind;
  const bool is_uniform = !contains(structure.patterns[instruction.access].loops, structure.vector_loop);
  if (instruction.kind != Instruction::Kind::kGather && !is_scatter(instruction) && is_uniform) return 0;
  if (structure.unrolled != 0) return stride_kind == 0 ? 8 : 2;
  return stride_kind == 0 ? 16 : structure.patterns[instruction.access].is_spaced() ? 4 : 2;
}

int64_t cost_per_point(ArrayRef<Instruction> body, const Structure& structure, const RowSchedule& schedule) {
  int64_t cost = 1;
  const auto add = [&](const InstructionList& instructions) {
    for (const int i : instructions) cost += cost_of_instruction(body[i], structure);
  };
  if (structure.unrolled != 0) {  // It makes one pass, and its maps are mostly those of whole rows.
    for (const Instruction& instruction : body)
      cost += instruction.kind == Instruction::Kind::kReduce ? 2 : cost_of_instruction(instruction, structure);
    return cost / structure.unrolled + 1;
  }
  if (structure.num_kept == structure.num_loops) add(schedule.after);
  for (const RowPass& pass : schedule.passes) {
    add(pass.inside);
    cost += 2 * static_cast<int64_t>(pass.reductions.size());
  }
  return cost;
}

std::string key_of(const CodeRequest& request, Target target) {
  std::string key = "nest ";
  for_each_word(request.nest->body, *request.structure, target,
                [&](int64_t word) { key.append(reinterpret_cast<const char*>(&word), sizeof word); });
  return key;
}

Recipe recipe_for(const CodeRequest& request, std::string key, Target target) {
  validate(*request.nest);
  const ArrayRef<Instruction> body = request.nest->body;
  const Structure& structure = *request.structure;
  return {std::move(key), describe_code(body, structure.num_kept, structure.num_loops),
          [body, &structure, target](const ir::Function& function) { emit_nest(function, body, structure, target); }};
}

bool may_transpose(ArrayRef<Instruction> body, const Structure& structure) {
  using enum Instruction::Kind;
  return body.size() == 2 && body[0].kind == kLoad && body[1].kind == kStore && structure.num_loops > 1 &&
         structure.patterns[body[0].access].stride_kind == 0 &&
         contains(structure.patterns[body[0].access].loops, structure.vector_loop) &&
         structure.patterns[body[1].access].stride_kind == AccessPattern::kDense;
}

std::shared_ptr<const NestCode> make_code(const CodeRequest& request, std::unique_ptr<const LinkedCode> function,
                                          Target target, IfMissing if_missing) {
  const LoopNest& nest = *request.nest;
  const Structure& structure = *request.structure;
  const Instruction* scatter = std::ranges::find_if(nest.body, is_scatter);
  const RowSchedule passes = schedule_row(nest.body, structure);
  return std::make_shared<NestCode>(NestCode{
      .body = nest.body,
      .structure = structure,
      .target = target,
      .function = std::move(function),
      .cost_per_point = cost_per_point(nest.body, structure, passes),
      .num_partial_reductions = num_partial_reductions(passes, structure),
      .scatter_access = scatter != nest.body.end() ? scatter->access : -1,
      .scatters_rows = scatters_rows(nest.body, structure),
      .copier = may_transpose(nest.body, structure)
                    ? Copier::find(nest.body[0].dtype, nest.body[0].dtype, target, if_missing)
                    : nullptr,
  });
}

/// A table of weak pointers to all the code that still has an owner, by key.
class LiveCode {
 public:
  static LiveCode& get() {
    static LiveCode& instance = *new LiveCode;
    return instance;
  }

  std::shared_ptr<const NestCode> find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto found = table_.find(key);
    return found != table_.end() ? found->second.lock() : nullptr;
  }

  /// Returns `code`, unless another thread came first.
  std::shared_ptr<const NestCode> add(const std::string& key, const std::shared_ptr<const NestCode>& code) {
    const std::lock_guard lock(mutex_);
    if (table_.size() >= 2 * size_after_sweep_) {
      std::erase_if(table_, [](const auto& entry) { return entry.second.expired(); });
      size_after_sweep_ = table_.size();
    }
    std::weak_ptr<const NestCode>& known = table_[key];
    if (std::shared_ptr<const NestCode> earlier = known.lock()) return earlier;
    known = code;
    return code;
  }

 private:
  LiveCode() { hold_across_fork(mutex_); }

  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<const NestCode>> table_;
  size_t size_after_sweep_ = 0;
};

/// A two-way set-associative cache of the code that one thread has used lately.
class RecentCode {
 public:
  const NestCode* find(const LoopNest& nest, const Structure& structure, Target target, IfMissing if_missing) {
    Set& set = sets_[hash_of(nest, structure, target) >> (64 - kSetBits)];
    for (const std::shared_ptr<const NestCode>& code : set) {
      if (code && code->target == target && code->structure == structure && is_same(code->body, nest.body)) {
        return code.get();
      }
    }
    std::shared_ptr<const NestCode> code = find_code(nest, structure, target, if_missing);
    if (!code) return nullptr;
    set = {std::move(code), std::move(set[0])};
    return set[0].get();
  }

 private:
  using Set = std::array<std::shared_ptr<const NestCode>, 2>;
  static constexpr int kSetBits = 8;

  static bool is_same(ArrayRef<Instruction> a, ArrayRef<Instruction> b) {
    return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(Instruction)) == 0;
  }

  std::vector<Set> sets_{size_t{1} << kSetBits};
};

std::vector<std::shared_ptr<const NestCode>> obtain_code(ArrayRef<CodeRequest> requests, Target target,
                                                         IfMissing if_missing) {
  std::vector<std::shared_ptr<const NestCode>> codes;
  std::unordered_map<std::string, std::vector<size_t>> wanting;  // The requests for each key that has no code.
  std::vector<Recipe> recipes;
  for (const CodeRequest& request : requests) {
    std::string key = key_of(request, target);
    if (codes.emplace_back(LiveCode::get().find(key)) && !must_recheck_code()) continue;
    std::vector<size_t>& users = wanting[key];
    if (users.empty()) recipes.push_back(recipe_for(request, std::move(key), target));
    users.push_back(codes.size() - 1);
  }

  std::vector<std::unique_ptr<const LinkedCode>> functions = generate(recipes, target, if_missing);
  for (size_t i = 0; i < recipes.size(); ++i) {
    if (!functions[i]) continue;
    const std::vector<size_t>& users = wanting[recipes[i].key];
    const std::shared_ptr<const NestCode> code =
        LiveCode::get().add(recipes[i].key, make_code(requests[users[0]], std::move(functions[i]), target, if_missing));
    for (const size_t user : users) codes[user] = code;
  }
  return codes;
}

}  // namespace

std::vector<std::shared_ptr<const NestCode>> share_code(ArrayRef<CodeRequest> requests, Target target,
                                                        IfMissing if_missing) {
  for (const Target level : recorded_targets()) {
    if (level != target) obtain_code(requests, level, IfMissing::kCompile);
  }
  return obtain_code(requests, target, if_missing);
}

std::shared_ptr<const NestCode> find_code(const LoopNest& nest, const Structure& structure, Target target,
                                          IfMissing if_missing) {
  static cache::Lru& kernels = *new cache::Lru(kMostEagerKernels);
  static constexpr cache::Field kNest{"loop nest"};
  cache::Signature key;
  key.add(kNest);
  for_each_word(nest.body, structure, target, [&](int64_t word) { key.extend(word); });
  if (const cache::Lru::Item known = kernels.find(key)) return std::static_pointer_cast<const NestCode>(known);
  const std::shared_ptr<const NestCode> code = share_code(CodeRequest{&nest, &structure}, target, if_missing)[0];
  return code ? std::static_pointer_cast<const NestCode>(kernels.insert(key, code)) : nullptr;
}

const NestCode& borrow_code(const LoopNest& nest, const Structure& structure, Target target) {
  return *per_thread<RecentCode>().find(nest, structure, target, IfMissing::kCompile);
}

bool has_code_at_hand(const LoopNest& nest, const Structure& structure, Target target) {
  return per_thread<RecentCode>().find(nest, structure, target, IfMissing::kGiveNull) != nullptr;
}

uint64_t hash_of(const LoopNest& nest, const Structure& structure, Target target) {
  uint64_t hash = 0;
  for_each_word(nest.body, structure, target, [&](uint64_t word) { hash = std::rotl(hash, 7) + word; });
  return hash * 0x9E3779B97F4A7C15;
}

}  // namespace astern::kernels::cpu
