#include "kernels/cpu/target.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/environment.h"

namespace astern::kernels::cpu {
namespace {

struct Level {
  const char *name, *processor, *features;
  int lanes, registers, cache_kib;
  bool multiplies_pairs = false;
};

#if defined(__x86_64__)

// A processor that cannot prefetch for writing ignores the instruction.
constexpr std::array kLevels{
    Level{"x86-64", "x86-64", "", 4, 16, 256},
    Level{"x86-64-v2", "x86-64-v2", "", 4, 16, 256},
    Level{"x86-64-v3", "x86-64-v3", "+prfchw", 8, 16, 512},
    Level{"x86-64-v4", "x86-64-v4", "+prfchw", 16, 32, 1024},
    Level{"x86-64-v4-bf16", "x86-64-v4", "+prfchw,+avx512bf16", 16, 32, 1024, true},
};

int highest_level() {
  __builtin_cpu_init();  // A static's constructor may come here before the runtime has.
  if (!__builtin_cpu_supports("x86-64-v2")) return 0;
  if (!__builtin_cpu_supports("x86-64-v3")) return 1;
  if (!__builtin_cpu_supports("x86-64-v4")) return 2;
  return __builtin_cpu_supports("avx512bf16") ? 4 : 3;
}

#elif defined(__aarch64__)

constexpr std::array kLevels{Level{"armv8-a", "generic", "+neon", 4, 32, 512}};

int highest_level() { return 0; }

#else
#error "astern runs on x86-64 and aarch64"
#endif

static_assert(kLevels.size() <= Target::kMostLevels);

}  // namespace

std::vector<Target> Target::all() {
  std::vector<Target> targets;
  for (int level = 0; level < std::ssize(kLevels); ++level) targets.push_back(Target(level));
  return targets;
}

Target Target::host() {
  const bool is_capped = environment::choice("ASTERN_MAX_ISA", {"avx2", "avx512"}) == "avx2";
  Target target(highest_level());
  while (is_capped && target.lanes() > 8) --target.level_;
  return target;
}

std::string_view Target::name() const { return kLevels[level_].name; }
const char* Target::processor() const { return kLevels[level_].processor; }
const char* Target::features() const { return kLevels[level_].features; }
int Target::lanes() const { return kLevels[level_].lanes; }
int Target::registers() const { return kLevels[level_].registers; }
bool Target::multiplies_pairs(Dtype dtype) const { return dtype == kBFloat16 && kLevels[level_].multiplies_pairs; }

int64_t Target::cache_bytes() const {
  static const int64_t kReported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return kReported > 0 ? kReported : int64_t{kLevels[level_].cache_kib} << 10;
}

}  // namespace astern::kernels::cpu
