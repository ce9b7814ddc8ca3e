#include "tracing/lifted.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "core/check.h"
#include "core/function_ref.h"
#include "engine/tensor_impl.h"

namespace astern::tracing {
namespace {

constexpr auto kOptional = cache::Role::kOptional;
constexpr auto kDistance = [](IntArrayRef values) {
  return fmt::format("{} and {} ({} elements apart)", values[0], values[1], values[2]);
};

constexpr cache::Field kOverlap{"overlap of inputs", kDistance, kOptional};
constexpr cache::Field kMixedOverlap{"overlap with another dtype at input", nullptr, kOptional};
constexpr cache::Field kSharedVersion{"aliasing of inputs", nullptr, kOptional};
constexpr cache::Field kSameTensor{"use of one tensor as inputs", nullptr, kOptional};

// A range of addresses. A version counter is one too, and so is a tensor itself, so that one routine groups all three.
struct Range {
  uintptr_t space, begin, end;
  int32_t position;
};
using RangeOf = Range (*)(const engine::TensorImpl&, int32_t position);

Range memory_of(const engine::TensorImpl& impl, int32_t position) {
  const Footprint footprint(impl.array);
  return {footprint.space, footprint.begin, footprint.end, position};
}

Range point_at(const void* object, int32_t position) {
  const auto address = reinterpret_cast<uintptr_t>(object);
  return {0, address, address + 1, position};
}

Range counter_of(const engine::TensorImpl& impl, int32_t position) { return point_at(impl.version.get(), position); }
Range identity_of(const engine::TensorImpl& impl, int32_t position) { return point_at(&impl, position); }

// Calls `visit` with each set of two or more tensors whose ranges are linked by overlaps, lowest first. Positions count
// through `list` and on through `others`.
void for_each_group(const LiftedList& list, TensorList others, RangeOf range_of,
                    FunctionRef<void(std::span<const Range>)> visit) {
  std::vector<Range> ranges;
  ranges.reserve(list.size() + others.size());
  int32_t position = 0;
  const auto add = [&](const Tensor& tensor) {
    if (tensor.defined() && !tensor.impl()->is_number) {
      if (const Range range = range_of(*tensor.impl(), position); range.begin < range.end) ranges.push_back(range);
    }
    ++position;
  };
  for (const Lifted& lifted : list) add(lifted.tensor);
  for (const Tensor& other : others) add(other);
  std::ranges::sort(ranges, {}, [](const Range& range) { return std::tie(range.space, range.begin, range.position); });

  for (auto first = ranges.begin(), last = first; first != ranges.end(); first = last) {
    uintptr_t end = first->end;
    for (++last; last != ranges.end() && last->space == first->space && last->begin < end; ++last) {
      end = std::max(end, last->end);
    }
    if (last - first > 1) visit({first, last});
  }
}

bool has_writable(const LiftedList& list, std::span<const Range> group) {
  return std::ranges::any_of(group, [&](const Range& range) { return list[range.position].is_writable; });
}

}  // namespace

int64_t offset_in_input(const LiftedList& list, int64_t position) {
  const Array& array = engine::array_of(list[position].tensor);
  const Array& first = engine::array_of(list[list[position].memory].tensor);
  return static_cast<int64_t>(Footprint(array).begin - Footprint(first).begin) / array.element_size();
}

void find_aliases(LiftedList& list, cache::Signature& signature) {
  if (std::ranges::none_of(list, &Lifted::is_writable)) return;

  const auto join = [&](RangeOf range_of, int32_t Lifted::* speaker) {
    bool has_joined = false;
    for_each_group(list, {}, range_of, [&](std::span<const Range> group) {
      if (!has_writable(list, group)) return;
      for (const Range& range : group) list[range.position].*speaker = group[0].position;
      has_joined = true;
    });
    return has_joined;
  };
  if (join(counter_of, &Lifted::version)) join(identity_of, &Lifted::identity);
  std::vector<bool> is_mixed(list.size());
  for_each_group(list, {}, memory_of, [&](std::span<const Range> group) {
    if (!has_writable(list, group)) return;
    const Dtype dtype = list[group[0].position].tensor.dtype();
    const bool is_uniform = std::ranges::all_of(group, [&](const Range& range) {
      return list[range.position].tensor.dtype() == dtype && (range.begin - group[0].begin) % elementSize(dtype) == 0;
    });
    for (const Range& range : group) {
      list[range.position].is_writable = is_uniform;
      is_mixed[range.position] = !is_uniform;
      if (is_uniform) list[range.position].memory = group[0].position;
    }
  });

  // In the list's order, since that of the groups depends on addresses.
  for (int64_t i = 0; i < std::ssize(list); ++i) {
    const Lifted& lifted = list[i];
    if (lifted.memory != i) signature.add(kOverlap, {lifted.memory, i, offset_in_input(list, i)});
    if (is_mixed[i]) signature.add(kMixedOverlap, i);
    if (lifted.version != i) signature.add(kSharedVersion, {lifted.version, i});
    if (lifted.identity != i) signature.add(kSameTensor, {lifted.identity, i});
  }
}

std::vector<bool> find_shared(const LiftedList& list, TensorList others) {
  std::vector<bool> is_shared(others.size());
  const auto is_lifted = [&](const Range& range) { return range.position < std::ssize(list); };
  for (const RangeOf range_of : {memory_of, counter_of}) {
    for_each_group(list, others, range_of, [&](std::span<const Range> group) {
      if (std::ranges::none_of(group, is_lifted)) return;
      for (const Range& range : group) {
        if (!is_lifted(range)) is_shared[range.position - list.size()] = true;
      }
    });
  }
  return is_shared;
}

}  // namespace astern::tracing
