// The process's kernel pack: the one that it has loaded, or the one that it records.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/cpu/target.h"

namespace astern::kernels::cpu {

/// What tells this build's kernels from any other's. It is empty if the library was linked with no build ID.
const std::string& build_identity();

/// Whether `ASTERN_PACK_ONLY` rules out every other source of machine code.
bool is_pack_only();

/// The target that the process runs: the highest of its pack's that the processor has, or else the processor's own.
/// From the first call on, no pack can be loaded. The functions below may be called only after it.
Target settle_target();

bool has_loaded_pack();
/// The pack's object file for the recipe with that key, or an empty one.
std::string_view find_in_pack(const std::string& key, Target target);
/// The start of a sentence that says why the pack has not given some kernel.
std::string describe_gap_in_pack(Target target);

/// The levels of the pack that is being recorded, if there is one.
const std::vector<Target>& recorded_targets();
/// Adds an object file to that pack, if the target is one of those.
void record_in_pack(const std::string& key, Target target, std::string_view object);

}  // namespace astern::kernels::cpu
