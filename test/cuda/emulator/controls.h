// What the emulator's libcuda exports for tests, beside the driver's functions.
#pragma once

extern "C" {

/// How many there have been in this process of: "kernel launches" (not those captured or run by a graph), "graph
/// launches", "graph instantiations", "allocations", "frees" or "synchronizations" (cuStreamSynchronize,
/// cuEventSynchronize and cuMemcpyDtoH).
long long emulator_count(const char* what);

/// Lets `after_calls` calls of a driver function pass, then makes one do nothing and return `status`. The name may be
/// given with its "_v2" or without. A library's function that queues work takes a driver's status, and reports it in
/// its own way. "cudnnGetAlgorithm" stands for cuDNN's heuristics, and "cudnnRateAlgorithms" for the status that those
/// give every algorithm; both take one of cuDNN's.
void emulator_fail(const char* function, int after_calls, int status);
}
