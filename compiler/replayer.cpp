#include "compiler/replayer.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "core/check.h"
#include "core/gpu.h"
#include "core/log.h"

namespace astern::compiler {
namespace {

constexpr size_t kMostSightings = 8;
constexpr size_t kMostWanderers = 16;  // Each copy costs as much as a launch.
// A place is all the memory that a view spans, which for a slice may be most of a data set.
constexpr int64_t kMostWanderingBytes = int64_t{4} << 20;
constexpr size_t kSteadyAddresses = 2;  // A result often takes turns with the last step's.
// A loop's first runs may have addresses that never recur, which must not make every place seem to wander.
constexpr size_t kUnsettledRuns = 2;

// Recording costs several runs, so beyond the first few it has to have paid.
constexpr int64_t kFreeRecordings = 16, kReplaysToPay = 8;

int64_t in_words(int64_t bytes) { return (bytes + 7) / 8 * 8; }

}  // namespace

Replayer::Replayer(Device device, std::vector<Place> places)
    : device_(device), places_(std::move(places)), stand_ins_(places_.size()) {
  int64_t bytes = 0;
  for (const Place& place : places_) bytes += place.is_on_host ? in_words(place.bytes) : 0;
  host_values_.resize(bytes);
  host_values_on_gpu_ = memory::Block::fresh(bytes, device);
  auto* next = static_cast<char*>(host_values_on_gpu_.data());
  for (size_t i = 0; i < places_.size(); ++i) {
    if (places_[i].is_on_host) stand_ins_[i] = std::exchange(next, next + in_words(places_[i].bytes));
  }
}

bool Replayer::try_to_run(ArrayRef<void*> addresses, Record record) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  const kernels::Recording* recording = nullptr;
  try {
    recording = find_recording(addresses, record);
  } catch (const Error& error) {
    // Nothing has run yet. Plain launches need less memory, and no other thread can spoil them, as one that waits for
    // the whole device spoils a capture. If the cause is the launches' own, they will meet it again.
    logging::info(logging::Channel::kKernels, fmt::format("launching without a graph: {}", error.what()));
    return false;
  }
  if (recording != nullptr) replay(*recording, addresses);
  return recording != nullptr;
}

const kernels::Recording* Replayer::find_recording(ArrayRef<void*> addresses, Record record) {
  std::vector<void*> used = addresses.vec();
  for (size_t i = 0; i < used.size(); ++i) {
    if (stand_ins_[i] != nullptr || places_[i].bytes == 0) used[i] = stand_ins_[i];
  }
  const auto seen = std::ranges::find(sightings_, used, &Sighting::addresses);
  if (seen == sightings_.end()) {
    note_new(std::move(used));
    return nullptr;
  }
  new_in_a_row_ = 0;
  std::rotate(sightings_.begin(), seen, seen + 1);
  std::unique_ptr<const kernels::Recording>& recording = sightings_.front().recording;
  if (recording == nullptr && num_recordings_ < kFreeRecordings + num_replays_ / kReplaysToPay) {
    ++num_recordings_;
    recording = record(used);
  }
  return recording.get();
}

void Replayer::note_new(std::vector<void*> addresses) {
  if (sightings_.size() == kMostSightings) sightings_.pop_back();
  sightings_.push_front({std::move(addresses)});
  if (++new_in_a_row_ % kMostSightings == 0) stage_wanderers();
}

void Replayer::stage_wanderers() {
  std::vector<size_t> found;
  for (size_t i = 0; i < places_.size(); ++i) {
    std::set<void*> addresses;
    for (size_t age = 0; age < kMostSightings - kUnsettledRuns; ++age) addresses.insert(sightings_[age].addresses[i]);
    if (addresses.size() > kSteadyAddresses) found.push_back(i);
  }
  if (wanderers_.size() + found.size() > kMostWanderers) return;
  if (std::ranges::any_of(found, [&](size_t i) { return places_[i].bytes > kMostWanderingBytes; })) return;
  for (const size_t i : found) {
    stand_ins_[i] = wanderers_.emplace_back(memory::Block::fresh(places_[i].bytes, device_)).data();
  }
}

void Replayer::replay(const kernels::Recording& recording, ArrayRef<void*> addresses) {
  char* next = host_values_.data();
  for (size_t i = 0; i < places_.size(); ++i) {
    const Place& place = places_[i];
    if (stand_ins_[i] == nullptr || !place.is_read) continue;
    if (place.is_on_host) {
      std::memcpy(std::exchange(next, next + in_words(place.bytes)), addresses[i], place.bytes);
    } else {
      gpu::copy(device_, stand_ins_[i], device_, addresses[i], place.bytes);
    }
  }
  gpu::copy(device_, host_values_on_gpu_.data(), kCPU, host_values_.data(), std::ssize(host_values_));
  recording.replay();
  ++num_replays_;
  for (size_t i = 0; i < places_.size(); ++i) {
    if (stand_ins_[i] != nullptr && places_[i].is_written)
      gpu::copy(device_, addresses[i], device_, stand_ins_[i], places_[i].bytes);
  }
}

}  // namespace astern::compiler
