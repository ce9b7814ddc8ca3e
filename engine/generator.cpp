#include "astern/engine/generator.h"

#include <cstring>
#include <mutex>
#include <random>

#include "astern/core/cuda.h"
#include "core/check.h"
#include "core/fork.h"
#include "dispatch/prim.h"
#include "dispatch/recorder.h"
#include "dispatch/side_effects.h"
#include "engine/access.h"

namespace astern {

struct Generator::Stream {
  Position position;
};

namespace {

constexpr int64_t kStateBytes = sizeof(Generator::Position);

// One mutex guards every stream's position: it is held for a few instructions, and `fork` has to know it.
std::unique_lock<std::mutex> lock_streams() {
  static ProcessMutex mutex;
  return std::unique_lock<std::mutex>(mutex);
}

Generator::Position read(const Generator::Position& position) {
  dispatch::forbid_repeating("reads the state of a random generator");
  const auto lock = lock_streams();
  return position;
}

std::unique_lock<std::mutex> lock_to_set() {
  dispatch::forbid_repeating("sets the state of a random generator");
  return lock_streams();
}

}  // namespace

Generator::Generator(uint64_t seed) : stream_(std::make_shared<Stream>(Stream{{seed, 0}})) {
  dispatch::forbid_repeating("makes a random generator");
}

Generator Generator::clone() const {
  Generator copy;
  copy.stream_->position = read(stream_->position);
  return copy;
}

uint64_t Generator::current_seed() const { return read(stream_->position).seed; }
uint64_t Generator::get_offset() const { return read(stream_->position).offset; }

void Generator::set_current_seed(uint64_t seed) const {
  const auto lock = lock_to_set();
  stream_->position = {seed, 0};
}

void Generator::set_offset(uint64_t offset) const {
  const auto lock = lock_to_set();
  stream_->position.offset = offset;
}

uint64_t Generator::seed() const {
  std::random_device device;
  const uint64_t seed = std::uniform_int_distribution<uint64_t>()(device);
  set_current_seed(seed);
  return seed;
}

Tensor Generator::get_state() const {
  const Position position = read(stream_->position);
  return engine::wrap(prim::from_host(&position, kUInt8, {kStateBytes}, kCPU));
}

void Generator::set_state(const Tensor& state) const {
  const Array& array = engine::array_of(state, "set_state");
  if (array.dtype() != kUInt8 || array.numel() != kStateBytes) {
    fail("set_state: needs the {} bytes that get_state gives, but got {} of shape {}", kStateBytes, array.dtype(),
         array.sizes());
  }
  Position position{};
  std::memcpy(&position, prim::read_data(engine::array_of(state.cpu().contiguous()), "set_state"), kStateBytes);
  const auto lock = lock_to_set();
  stream_->position = position;
}

Generator::Position Generator::reserve(uint64_t count) const {
  dispatch::forbid_repeating("draws random numbers");
  const auto lock = lock_streams();
  const Position start = stream_->position;
  stream_->position.offset += count;
  return start;
}

const Generator& default_generator() {
  // Never destroyed, so that threads may draw from it while the process exits.
  static const auto* generator = [] {
    const dispatch::Recorder::Pause no_recorder;
    const dispatch::SideEffectWatch::Pause no_watch;
    return new Generator;
  }();
  return *generator;
}

void manual_seed(uint64_t seed) { default_generator().set_current_seed(seed); }

void cuda::manual_seed(uint64_t seed) {
  if (cuda::is_available()) astern::manual_seed(seed);
}

void cuda::manual_seed_all(uint64_t seed) { cuda::manual_seed(seed); }

}  // namespace astern
