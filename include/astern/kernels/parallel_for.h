// Loops of your own on the library's threads.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "astern/core/threads.h"

#pragma GCC visibility push(default)
namespace astern {

/// Calls `body(first, last)` on runs that cover `begin` to just before `end`, each on a thread of its own, and waits. A
/// run has at least `grain_size` items unless it is the only one. If runs throw, the earliest one's exception is passed
/// on. Within a run, ops and further loops use that thread alone. The other threads do not get the caller's grad mode.
void parallel_for(int64_t begin, int64_t end, int64_t grain_size, const std::function<void(int64_t, int64_t)>& body);

/// Within such a run, its number, which is below `get_num_threads()`; and otherwise 0.
int get_thread_num();
bool in_parallel_region();

/// Folds `body(first, last, identity)` of the runs by `combine`, in their order. Like LibTorch's, the runs depend on
/// the number of threads.
template <class T, class Body, class Combine>
T parallel_reduce(int64_t begin, int64_t end, int64_t grain_size, T identity, const Body& body,
                  const Combine& combine) {
  struct Part {  // Bools in a vector would share bytes.
    T value;
  };
  if (in_parallel_region()) return begin < end ? body(begin, end, identity) : identity;
  std::vector<Part> parts(get_num_threads(), Part{identity});
  parallel_for(begin, end, grain_size,
               [&](int64_t first, int64_t last) { parts.at(get_thread_num()).value = body(first, last, identity); });
  T result = identity;
  for (const Part& part : parts) result = combine(result, part.value);
  return result;
}

namespace internal {
/// A `grain_size` that suits cheap work on each item.
inline constexpr int64_t GRAIN_SIZE = 32768;
}  // namespace internal

}  // namespace astern
#pragma GCC visibility pop
