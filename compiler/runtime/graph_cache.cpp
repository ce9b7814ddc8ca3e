#include "compiler/runtime/graph_cache.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "core/check.h"
#include "core/gpu.h"
#include "core/log.h"

namespace astern::compiler {
namespace {

constexpr size_t kMostAddressSets = 8;
constexpr size_t kMostStaged = 16;  // Each copy costs as much as a launch.
// An argument is all the memory that a view spans, which for a slice may be most of a data set.
constexpr int64_t kMostStagedBytes = int64_t{4} << 20;
constexpr size_t kSteadyAddresses = 2;  // A result often takes turns with the last step's.
// A loop's first runs may have addresses that never recur, which must not make every argument seem to wander.
constexpr size_t kUnsettledRuns = 2;

// Recording costs several runs, so beyond the first few it has to have paid.
constexpr int64_t kFreeCaptures = 16, kReplaysToPay = 8;

int64_t in_words(int64_t bytes) { return (bytes + 7) / 8 * 8; }

}  // namespace

GraphCache::GraphCache(Device device, std::vector<Argument> arguments)
    : device_(device), arguments_(std::move(arguments)), staged_at_(arguments_.size()) {
  int64_t bytes = 0;
  for (const Argument& argument : arguments_) bytes += argument.is_on_host ? in_words(argument.bytes) : 0;
  host_values_.resize(bytes);
  host_values_on_gpu_ = memory::Block::fresh(bytes, device);
  auto* next = static_cast<char*>(host_values_on_gpu_.data());
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (arguments_[i].is_on_host) staged_at_[i] = std::exchange(next, next + in_words(arguments_[i].bytes));
  }
}

bool GraphCache::try_to_run(ArrayRef<void*> addresses, Capture capture) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  const kernels::LaunchGraph* graph = nullptr;
  try {
    graph = find_graph(addresses, capture);
  } catch (const Error& error) {
    // Nothing has run yet. Plain launches need less memory, and no other thread can spoil them, as one that waits for
    // the whole device spoils a capture. If the cause is the launches' own, they will meet it again.
    logging::info(logging::Channel::kKernels, fmt::format("launching without a graph: {}", error.what()));
    return false;
  }
  if (graph != nullptr) replay(*graph, addresses);
  return graph != nullptr;
}

const kernels::LaunchGraph* GraphCache::find_graph(ArrayRef<void*> addresses, Capture capture) {
  std::vector<void*> used = addresses.vec();
  for (size_t i = 0; i < used.size(); ++i) {
    if (staged_at_[i] != nullptr || arguments_[i].bytes == 0) used[i] = staged_at_[i];
  }
  const auto seen = std::ranges::find(address_sets_, used, &AddressSet::addresses);
  if (seen == address_sets_.end()) {
    note_new(std::move(used));
    return nullptr;
  }
  new_in_a_row_ = 0;
  std::rotate(address_sets_.begin(), seen, seen + 1);
  std::unique_ptr<const kernels::LaunchGraph>& graph = address_sets_.front().graph;
  if (graph == nullptr && num_captures_ < kFreeCaptures + num_replays_ / kReplaysToPay) {
    ++num_captures_;
    graph = capture(used);
  }
  return graph.get();
}

void GraphCache::note_new(std::vector<void*> addresses) {
  if (address_sets_.size() == kMostAddressSets) address_sets_.pop_back();
  address_sets_.push_front({std::move(addresses)});
  if (++new_in_a_row_ % kMostAddressSets == 0) stage_changing_arguments();
}

void GraphCache::stage_changing_arguments() {
  std::vector<size_t> found;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    std::set<void*> addresses;
    for (size_t age = 0; age < kMostAddressSets - kUnsettledRuns; ++age)
      addresses.insert(address_sets_[age].addresses[i]);
    if (addresses.size() > kSteadyAddresses) found.push_back(i);
  }
  if (staging_buffers_.size() + found.size() > kMostStaged) return;
  if (std::ranges::any_of(found, [&](size_t i) { return arguments_[i].bytes > kMostStagedBytes; })) return;
  for (const size_t i : found) {
    staged_at_[i] = staging_buffers_.emplace_back(memory::Block::fresh(arguments_[i].bytes, device_)).data();
  }
}

void GraphCache::replay(const kernels::LaunchGraph& graph, ArrayRef<void*> addresses) {
  char* next = host_values_.data();
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const Argument& argument = arguments_[i];
    if (staged_at_[i] == nullptr || !argument.is_read) continue;
    if (argument.is_on_host) {
      std::memcpy(std::exchange(next, next + in_words(argument.bytes)), addresses[i], argument.bytes);
    } else {
      gpu::copy(device_, staged_at_[i], device_, addresses[i], argument.bytes);
    }
  }
  gpu::copy(device_, host_values_on_gpu_.data(), kCPU, host_values_.data(), std::ssize(host_values_));
  graph.replay();
  ++num_replays_;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (staged_at_[i] != nullptr && arguments_[i].is_written)
      gpu::copy(device_, addresses[i], device_, staged_at_[i], arguments_[i].bytes);
  }
}

}  // namespace astern::compiler
