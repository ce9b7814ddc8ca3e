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
constexpr size_t kMostStaged = 16;  // Copying a staged argument costs as much as a launch.
// An argument is all the memory that a view spans, which for a slice may be most of a data set.
constexpr int64_t kMostStagedBytes = int64_t{4} << 20;
constexpr size_t kSteadyAddresses = 2;  // A result often alternates between two addresses from step to step.
// A loop's first runs may have addresses that never recur, which must not make every argument seem to need staging.
constexpr size_t kWarmUpRuns = 2;

// A capture costs as much as several runs, so after the first few, each must be paid for by earlier replays.
constexpr int64_t kFreeCaptures = 16, kReplaysPerCapture = 8;

int64_t round_up_to_words(int64_t bytes) { return (bytes + 7) / 8 * 8; }

}  // namespace

GraphCache::GraphCache(Device device, std::vector<Argument> arguments)
    : device_(device), arguments_(std::move(arguments)), staged_at_(arguments_.size()) {
  int64_t bytes = 0;
  for (const Argument& argument : arguments_) bytes += argument.is_on_host ? round_up_to_words(argument.bytes) : 0;
  host_values_.resize(bytes);
  host_values_on_gpu_ = memory::Block::fresh(bytes, device);
  auto* next = static_cast<char*>(host_values_on_gpu_.data());
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (arguments_[i].is_on_host) staged_at_[i] = std::exchange(next, next + round_up_to_words(arguments_[i].bytes));
  }
}

bool GraphCache::try_to_run(ArrayRef<void*> addresses, CaptureFunction capture) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  const kernels::LaunchGraph* graph = nullptr;
  try {
    graph = find_graph(addresses, capture);
  } catch (const Error& error) {
    // Nothing has run yet, so the caller can launch the kernels one by one. That needs less memory, and is safe from
    // other threads, whereas a capture fails if another thread waits for the whole device. If the launches themselves
    // caused the error, they will raise it again.
    logging::info(logging::Channel::kKernels, fmt::format("launching without a graph: {}", error.what()));
    return false;
  }
  if (graph != nullptr) replay(*graph, addresses);
  return graph != nullptr;
}

const kernels::LaunchGraph* GraphCache::find_graph(ArrayRef<void*> addresses, CaptureFunction capture) {
  // A graph keeps the precision with which it was captured.
  const std::pair<bool, bool> tf32{gpu::tf32_in_products, gpu::tf32_in_convolutions};
  if (std::exchange(tf32_, tf32) != tf32) {
    for (AddressSet& set : address_sets_) set.graph = nullptr;
  }
  std::vector<void*> used = addresses.vec();
  for (size_t i = 0; i < used.size(); ++i) {
    if (staged_at_[i] != nullptr || arguments_[i].bytes == 0) used[i] = staged_at_[i];
  }
  const auto seen = std::ranges::find(address_sets_, used, &AddressSet::addresses);
  if (seen == address_sets_.end()) {
    note_new_addresses(std::move(used));
    return nullptr;
  }
  new_sets_in_a_row_ = 0;
  std::rotate(address_sets_.begin(), seen, seen + 1);
  std::unique_ptr<const kernels::LaunchGraph>& graph = address_sets_.front().graph;
  if (graph == nullptr && num_captures_ < kFreeCaptures + num_replays_ / kReplaysPerCapture) {
    ++num_captures_;
    graph = capture(used);
  }
  return graph.get();
}

void GraphCache::note_new_addresses(std::vector<void*> addresses) {
  if (address_sets_.size() == kMostAddressSets) address_sets_.pop_back();
  address_sets_.push_front({std::move(addresses)});
  if (++new_sets_in_a_row_ % kMostAddressSets == 0) stage_changing_arguments();
}

void GraphCache::stage_changing_arguments() {
  std::vector<size_t> changing;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    std::set<void*> addresses;
    for (size_t age = 0; age < kMostAddressSets - kWarmUpRuns; ++age) addresses.insert(address_sets_[age].addresses[i]);
    if (addresses.size() > kSteadyAddresses) changing.push_back(i);
  }
  if (staging_buffers_.size() + changing.size() > kMostStaged) return;
  if (std::ranges::any_of(changing, [&](size_t i) { return arguments_[i].bytes > kMostStagedBytes; })) return;
  for (const size_t i : changing) {
    staged_at_[i] = staging_buffers_.emplace_back(memory::Block::fresh(arguments_[i].bytes, device_)).data();
  }
}

void GraphCache::replay(const kernels::LaunchGraph& graph, ArrayRef<void*> addresses) {
  char* next = host_values_.data();
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const Argument& argument = arguments_[i];
    if (staged_at_[i] == nullptr || !argument.is_read) continue;
    if (argument.is_on_host) {
      std::memcpy(std::exchange(next, next + round_up_to_words(argument.bytes)), addresses[i], argument.bytes);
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
