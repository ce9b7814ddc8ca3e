// Kernels whose text is written out, rather than generated. Sizes are arguments, so each is compiled once a dtype.
#pragma once

#include <initializer_list>
#include <string_view>

#include "kernels/cuda/queue.h"

namespace astern::kernels::cuda {

/// The threads of a block, in each of them.
inline constexpr int kBlockThreads = 256;

/// Joins the `parts`, which are static, since their addresses identify them. Before them come `i64`, `u64`, `kThreads`,
/// `Element`, which holds a `dtype`, and `kIsFloating`. `name` is for the log, and is static too.
std::shared_ptr<const Function> find_fixed_function(const Gpu& gpu, std::string_view name, Dtype dtype,
                                                    std::initializer_list<const char*> parts);

/// Throws an `Error` if no grid has so many blocks.
void launch_blocks(Queue& queue, const std::shared_ptr<const Function>& function, int64_t blocks,
                   const void* arguments);

}  // namespace astern::kernels::cuda
