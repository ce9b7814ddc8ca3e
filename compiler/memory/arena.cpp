#include "compiler/memory/arena.h"

#include <algorithm>

#include "core/allocator.h"
#include "core/check.h"

namespace astern::compiler {
namespace {

int64_t aligned(int64_t bytes) { return (bytes + memory::kAlignment - 1) / memory::kAlignment * memory::kAlignment; }

}  // namespace

int64_t Arena::take(int64_t bytes) {
  bytes = aligned(bytes);
  const auto fit = by_size_.lower_bound({bytes, 0});
  if (fit == by_size_.end()) {
    if (__builtin_add_overflow(top_, bytes, &top_)) fail("compile: the intermediate results do not fit in memory");
    peak_ = std::max(peak_, top_);
    return top_ - bytes;
  }
  const auto [size, offset] = *fit;
  remove_gap(gaps_.find(offset));
  if (size > bytes) add_gap(offset + bytes, size - bytes);
  return offset;
}

void Arena::give_back(int64_t offset, int64_t bytes) {
  int64_t end = offset + aligned(bytes);
  if (const auto next = gaps_.find(end); next != gaps_.end()) {
    end += next->second;
    remove_gap(next);
  }
  if (auto gap = gaps_.lower_bound(offset); gap != gaps_.begin()) {
    --gap;
    if (gap->first + gap->second == offset) {
      offset = gap->first;
      remove_gap(gap);
    }
  }
  if (end == top_) {
    top_ = offset;
  } else {
    add_gap(offset, end - offset);
  }
}

void Arena::add_gap(int64_t offset, int64_t bytes) {
  gaps_.emplace(offset, bytes);
  by_size_.emplace(bytes, offset);
}

void Arena::remove_gap(Gaps::iterator gap) {
  by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

}  // namespace astern::compiler
