// What the library remembers of the user's classes and lambdas. It never identifies such a type by an address in the
// user's code, because a plug-in may be closed, and another opened in the same memory.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <string>
#include <typeinfo>

namespace astern::engine {

/// The user's promise that some code does the same each time, so that a trace may stand for it.
class Promise {
 public:
  bool is_broken() const { return is_broken_.load(std::memory_order_relaxed); }
  /// Returns whether it had held until now, so that only one caller warns.
  bool mark_broken() { return !is_broken_.exchange(true); }

 private:
  std::atomic<bool> is_broken_ = false;
};

/// Counts calls in rounds, which begin at calls 1, 2, 4, 8 and so on. A promise is checked once in each round, so the
/// checks cost a long run next to nothing.
class Rounds {
 public:
  /// Returns the round that the call is in, from 1.
  int count_call() { return static_cast<int>(std::bit_width(calls_.fetch_add(1, std::memory_order_relaxed) + 1)); }

 private:
  std::atomic<uint64_t> calls_ = 0;
};

/// The rounds in which one trace has been checked. Making the trace counts as the check of the first round.
class Checks {
 public:
  /// Returns whether the caller is the first to ask in that round, and so must check.
  bool claim(int round) {
    int latest = latest_.load(std::memory_order_relaxed);
    return latest < round && latest_.compare_exchange_strong(latest, round);
  }

 private:
  std::atomic<int> latest_ = 1;
};

/// The record of one of the user's types. It is never destroyed, so its address stands for the type in a signature.
struct UserType {
  const std::string name;
  Promise promise = {};
  Rounds rounds = {};  // For code that has no longer-lived object to count its calls.
};

/// The one record of that type in that load of its library; see `detail::this_load`.
UserType& user_type(const std::type_info& type, uint64_t load);

}  // namespace astern::engine
