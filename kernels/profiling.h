// How launches reach the profilers.
#pragma once

#include <atomic>

#include "core/function_ref.h"
#include "kernels/summary.h"

namespace astern::kernels {

inline std::atomic<int> num_profilers = 0;

inline bool is_profiling() { return num_profilers.load(std::memory_order_relaxed) > 0; }

/// Counts a loop that this thread shares out among that many threads, as part of the launch that is being recorded.
void note_parallel_loop(int64_t threads);

void launch_and_record(FunctionRef<void()> launch, FunctionRef<Summary()> summary);

/// Calls `launch`. If a profiler is active, this also times the call, and records it under what `summary` returns.
template <class LaunchFn, class SummarizeFn>
void profiled(const LaunchFn& launch, const SummarizeFn& summary) {
  is_profiling() ? launch_and_record(launch, summary) : launch();
}

}  // namespace astern::kernels
