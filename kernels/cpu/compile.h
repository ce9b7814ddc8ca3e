// From a listing to an object file, by the generator. All of it is thread-safe, and works in a forked child.
#pragma once

#include <optional>
#include <string>

#include "kernels/cpu/listing.h"
#include "kernels/cpu/target.h"

namespace astern::kernels::cpu {

/// Loads the generator on the first call. Returns why that failed, or an empty string.
const std::string& load_generator();

/// The generator must be loaded. Several threads compile side by side. There is no result once `exit` may have
/// destroyed the statics of LLVM.
std::optional<std::string> compile(const ir::Listing& listing, Target target);

}  // namespace astern::kernels::cpu
