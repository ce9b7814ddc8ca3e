#include "core/segment_heap.h"

#include <algorithm>
#include <iterator>

namespace astern::memory {
namespace {

// The use of memory counts as rising for this many requests after a new peak.
constexpr int64_t kRisingRequests = 4;

// The largest segment from which a block of `bytes` may be cut, since a small tensor that lives long must not hold on
// to a huge segment. The smallest blocks take only segments of their own size: a loop often keeps one small tensor from
// each step, such as the loss, and cutting that from a larger block would give other tensors new addresses in each
// step.
int64_t largest_segment_for(int64_t bytes) { return bytes <= 4096 ? bytes : 32 * bytes; }

}  // namespace

void* SegmentHeap::reuse(int64_t bytes) {
  const int64_t size = system_.block_bytes(bytes), most_segment = largest_segment_for(size);
  const Entry* exact = find_fit(unmerged_, size, size, most_segment);
  const Entry* other = find_fit(merged_, size, size, most_segment);
  if (exact == nullptr || (other != nullptr && *other < *exact)) exact = other;
  if (exact != nullptr) return hand_out(blocks_.find(exact->second), bytes);
  if (most_segment == size || (has_slack_for(bytes) && !is_system_full_)) return nullptr;
  return carve(bytes, most_segment);
}

void* SegmentHeap::allocate(int64_t bytes) {
  const int64_t size = system_.block_bytes(bytes);
  auto* data = static_cast<char*>(system_.allocate(size));
  if (data != nullptr) return hand_out(add_block(data, size, data, size), bytes);
  is_system_full_ = true;
  return nullptr;
}

int64_t SegmentHeap::give_back(void* data, int64_t bytes, int64_t most_cached) {
  const auto block = blocks_.find(static_cast<char*>(data));
  live_bytes_ -= bytes;
  list(block, unmerged_);
  return cached_bytes_ > most_cached ? release(block) : 0;
}

void SegmentHeap::release_if_outgrown_by(int64_t bytes) {
  const bool is_rising = live_bytes_ + bytes > peak_bytes_ || requests_since_peak_ < kRisingRequests;
  if (!is_rising || has_slack_for(bytes)) return;
  const int64_t peak = peak_bytes_;
  release_all();
  peak_bytes_ = peak;  // Otherwise a loop would reach a new peak, and release its blocks, in every round.
}

void SegmentHeap::release_all() {
  merge_free_blocks();
  mark_idle();
  release_idle();
}

void SegmentHeap::mark_idle() {
  for (const FreeSet* set : {&merged_, &unmerged_}) {
    for (const auto& [bytes, data] : *set) blocks_.at(data).is_idle = true;
  }
}

int64_t SegmentHeap::idle_bytes() const {
  int64_t total = 0;
  for (const FreeSet* set : {&merged_, &unmerged_}) {
    for (const auto& [bytes, data] : *set) total += blocks_.at(data).is_idle ? bytes : 0;
  }
  return total;
}

void SegmentHeap::release_idle() {
  for (const FreeSet* set : {&merged_, &unmerged_}) {
    for (auto entry = set->begin(); entry != set->end();) {
      const auto block = blocks_.find((entry++)->second);
      if (block->second.is_idle) release(block);
    }
  }
}

// Whether, with a new segment, the heap would hold at most a quarter more than its peak.
bool SegmentHeap::has_slack_for(int64_t bytes) const {
  const int64_t wanted = live_bytes_ + bytes, peak = std::max(peak_bytes_, wanted);
  return wanted + cached_bytes_ <= peak + peak / 4;
}

// The first block in the set whose size is from `least` to `most`, and whose segment is not too large; or null.
const SegmentHeap::Entry* SegmentHeap::find_fit(const FreeSet& set, int64_t least, int64_t most,
                                                int64_t most_segment) const {
  for (auto entry = set.lower_bound({least, nullptr}); entry != set.end() && entry->first <= most; ++entry) {
    if (blocks_.at(entry->second).segment_bytes <= most_segment) return &*entry;
  }
  return nullptr;
}

void* SegmentHeap::carve(int64_t bytes, int64_t most_segment) {
  merge_free_blocks();
  const int64_t size = system_.block_bytes(bytes);
  const Entry* fit = find_fit(merged_, size, most_segment, most_segment);
  if (fit == nullptr) return nullptr;
  const auto found = blocks_.find(fit->second);
  auto& [data, block] = *found;
  if (block.bytes > size) list(add_block(data + size, block.bytes - size, block.segment, block.segment_bytes), merged_);
  unlist(found);
  block.bytes = size;
  return hand_out(found, bytes);
}

void* SegmentHeap::hand_out(Blocks::iterator block, int64_t bytes) {
  if (block->second.set != nullptr) unlist(block);
  block->second.is_idle = false;
  live_bytes_ += bytes;
  requests_since_peak_ = live_bytes_ > peak_bytes_ ? 0 : requests_since_peak_ + 1;
  peak_bytes_ = std::max(peak_bytes_, live_bytes_);
  return block->first;
}

void SegmentHeap::merge_free_blocks() {
  const auto merges_with_next = [&](Blocks::iterator block) {
    const auto next = std::next(block);
    return next != blocks_.end() && block->second.set != nullptr && next->second.set != nullptr &&
           next->second.segment == block->second.segment && next->first == block->first + block->second.bytes;
  };
  while (!unmerged_.empty()) {
    auto first = blocks_.find(unmerged_.begin()->second);
    while (first != blocks_.begin() && merges_with_next(std::prev(first))) --first;
    auto last = first;
    while (merges_with_next(last)) ++last;
    const auto end = std::next(last);
    for (auto block = first; block != end; ++block) unlist(block);
    first->second.bytes = last->first + last->second.bytes - first->first;
    first->second.is_idle &= first == last;
    blocks_.erase(std::next(first), end);
    list(first, merged_);
  }
}

// Releases a free block, and returns its size. Returns 0 if the system cannot take the block.
int64_t SegmentHeap::release(Blocks::iterator block) {
  const int64_t bytes = block->second.bytes;
  if (!system_.releases_parts && bytes != block->second.segment_bytes) return 0;
  system_.release(block->first, bytes);
  unlist(block);
  blocks_.erase(block);
  peak_bytes_ = std::min(peak_bytes_, live_bytes_ + cached_bytes_);
  is_system_full_ = false;
  return bytes;
}

SegmentHeap::Blocks::iterator SegmentHeap::add_block(char* data, int64_t bytes, const char* segment,
                                                     int64_t segment_bytes) {
  FreeSet one{{bytes, data}};
  return blocks_.emplace(data, Block{bytes, segment, segment_bytes, one.extract(one.begin())}).first;
}

void SegmentHeap::list(Blocks::iterator block, FreeSet& set) {
  auto& [data, state] = *block;
  state.entry.value() = {state.bytes, data};
  set.insert(std::move(state.entry));
  state.set = &set;
  cached_bytes_ += state.bytes;
}

void SegmentHeap::unlist(Blocks::iterator block) {
  auto& [data, state] = *block;
  state.entry = std::exchange(state.set, nullptr)->extract({state.bytes, data});
  cached_bytes_ -= state.bytes;
}

}  // namespace astern::memory
