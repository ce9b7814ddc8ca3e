#pragma once

#include <cstdint>
#include <string>

#pragma GCC visibility push(default)
namespace astern::cache {

/// Process-wide counts. Each compiled pass, and each program that a compiled function runs, is one hit or one miss.
struct Stats {
  int64_t hits = 0;              ///< Passes and calls that found a cached program.
  int64_t misses = 0;            ///< Passes and calls that found no cached program.
  int64_t fallbacks = 0;         ///< Passes and calls that the eager engine ran or finished though compiling was on.
  int64_t evictions = 0;         ///< Programs dropped to stay within the capacity.
  int64_t entries = 0;           ///< Programs held now.
  int64_t kernels_compiled = 0;  ///< Kernels for which code was generated, eager ops' included.
  int64_t kernels_loaded = 0;    ///< Kernels read from disk.
};

/// Returns the counts, on any thread. They are read one by one, so they may disagree while other threads run passes.
Stats stats();

/// Drops the programs held in memory, and zeroes the counts. Programs that are running finish safely.
void clear();

/// Keeps at most this many programs, dropping the least recently used with the machine code that only they need. The
/// default is 1,024. Throws if it is negative.
void set_capacity(int64_t programs);

/// Why this thread last missed, as the log gave it; empty if it never has.
std::string last_miss();

}  // namespace astern::cache
#pragma GCC visibility pop
