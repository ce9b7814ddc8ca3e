#pragma once

#include <cstdint>
#include <memory>

#include "astern/engine/forward.h"

#pragma GCC visibility push(default)
namespace astern {

/// A shared handle to a stream of random bits. The stream is counter-based: its state is just a seed and an offset, and
/// what is drawn does not depend on the number of threads. The numbers differ from LibTorch's. Any thread may call any
/// method.
class Generator {
 public:
  /// Also the default generator's, so a program that never seeds repeats its numbers.
  static constexpr uint64_t kDefaultSeed = 0;

  /// A new stream.
  explicit Generator(uint64_t seed = kDefaultSeed);
  /// A new stream, which will give what this one would.
  Generator clone() const;

  /// The seed that the stream started from; drawing does not change it.
  uint64_t current_seed() const;
  /// Also goes back to the start of the stream.
  void set_current_seed(uint64_t seed) const;
  /// Sets a seed that differs from run to run, and returns it.
  uint64_t seed() const;

  /// How many 64-bit words have been drawn.
  uint64_t get_offset() const;
  /// Moves to that word of the stream, forwards or back.
  void set_offset(uint64_t offset) const;

  /// The seed and the offset together, as a uint8 tensor.
  Tensor get_state() const;
  /// Throws unless `state` has the dtype and length that `get_state` gives.
  void set_state(const Tensor& state) const;

  /// A place in a stream: its seed, and how many words come before.
  struct Position {
    uint64_t seed;
    uint64_t offset;
  };
  /// Skips `count` words, for the caller alone to use, and says where they start.
  Position reserve(uint64_t count) const;

 private:
  struct Stream;
  std::shared_ptr<Stream> stream_;
};

/// The process-wide stream, used by ops that are given no other.
const Generator& default_generator();
/// Restarts that stream from `seed`. Other generators are left alone.
void manual_seed(uint64_t seed);

namespace cuda {

/// All devices draw from the default generator, so these are `astern::manual_seed`. With no GPU they do nothing.
void manual_seed(uint64_t seed);
void manual_seed_all(uint64_t seed);

}  // namespace cuda

}  // namespace astern
#pragma GCC visibility pop
