// Kernels whose text is written out, rather than generated. Sizes are arguments, so each is compiled once a dtype.
#pragma once

#include <initializer_list>
#include <string_view>

#include "kernels/cuda/queue.h"

namespace astern::kernels::cuda {

/// The threads in a block, for every kernel.
inline constexpr int kBlockThreads = 256;

/// Returns the kernel whose source is the `parts`, joined. They must be static, since their addresses are the cache's
/// key. The source is preceded by definitions of `i64`, `u64`, `kThreads`, `kIsFloating`, and `Element`, the type for
/// `dtype`. `name` is for the log, and must be static too.
std::shared_ptr<const Function> find_fixed_function(const Gpu& gpu, std::string_view name, Dtype dtype,
                                                    std::initializer_list<const char*> parts);

/// Throws an `Error` if no grid has so many blocks.
void launch_blocks(Queue& queue, const std::shared_ptr<const Function>& function, int64_t blocks,
                   const void* arguments);

}  // namespace astern::kernels::cuda
