#include "tracing/lifted.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>
#include <span>
#include <tuple>

#include "core/check.h"
#include "core/function_ref.h"
#include "engine/tensor_impl.h"

namespace astern::tracing {
namespace {

constexpr auto kOptional = cache::FieldRole::kOptional;
constexpr auto kDistance = [](IntArrayRef values) {
  return fmt::format("{} and {} ({} elements apart)", values[0], values[1], values[2]);
};

constexpr cache::Field kOverlap{"overlap of inputs", kDistance, kOptional};
constexpr cache::Field kMixedOverlap{"overlap with another dtype at input", nullptr, kOptional};
constexpr cache::Field kSharedVersion{"aliasing of inputs", nullptr, kOptional};
constexpr cache::Field kSameTensor{"use of one tensor as inputs", nullptr, kOptional};

// A range of addresses. A version counter is treated as a range too, so that one routine groups both.
struct AddressRange {
  uintptr_t space, begin, end;
  int32_t position;
};
using RangeOf = AddressRange (*)(const engine::TensorImpl&, int32_t position);

AddressRange memory_of(const engine::TensorImpl& impl, int32_t position) {
  const Footprint footprint(impl.array);
  return {footprint.space, footprint.begin, footprint.end, position};
}

AddressRange counter_of(const engine::TensorImpl& impl, int32_t position) {
  const auto address = reinterpret_cast<uintptr_t>(impl.version.get());
  return {address, 0, 1, position};
}

using Visit = FunctionRef<void(std::span<const AddressRange>)>;

// Brings the ranges of each space together, lowest first. Sorting them all would be much of the cost of a hit, so they
// are first dealt into buckets, most of which get one space or none.
void gather_spaces(std::vector<AddressRange>& ranges) {
  const auto in_order = [](const AddressRange& range) { return std::tie(range.space, range.begin, range.position); };
  constexpr size_t kFew = 16;
  if (ranges.size() <= kFew) return void(std::ranges::sort(ranges, {}, in_order));
  const auto bits = static_cast<int>(std::bit_width(ranges.size()));
  const auto bucket_of = [&](const AddressRange& range) { return range.space * 0x9E3779B97F4A7C15 >> (64 - bits); };
  std::vector<uint32_t> starts((size_t{1} << bits) + 1);
  for (const AddressRange& range : ranges) ++starts[bucket_of(range)];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<AddressRange> dealt(ranges.size());
  for (const AddressRange& range : std::views::reverse(ranges)) dealt[--starts[bucket_of(range)]] = range;
  for (size_t i = 0; i + 1 < starts.size(); ++i) {
    if (starts[i + 1] - starts[i] > 1)
      std::ranges::sort(dealt.begin() + starts[i], dealt.begin() + starts[i + 1], {}, in_order);
  }
  ranges = std::move(dealt);
}

// Calls `visit` with each set of two or more ranges that are linked by overlaps, lowest first.
void for_each_group(std::vector<AddressRange>& ranges, Visit visit) {
  gather_spaces(ranges);
  for (auto first = ranges.begin(), last = first; first != ranges.end(); first = last) {
    uintptr_t end = first->end;
    for (++last; last != ranges.end() && last->space == first->space && last->begin < end; ++last) {
      end = std::max(end, last->end);
    }
    if (last - first > 1) visit({first, last});
  }
}

// The same for tensors, whose positions count through `list` and on through `others`.
void for_each_group(const LiftedList& list, TensorList others, RangeOf range_of, Visit visit) {
  std::vector<AddressRange> ranges;
  ranges.reserve(list.size() + others.size());
  int32_t position = 0;
  const auto add = [&](const Tensor& tensor) {
    if (tensor.defined() && !tensor.impl()->is_number) {
      if (const AddressRange range = range_of(*tensor.impl(), position); range.begin < range.end)
        ranges.push_back(range);
    }
    ++position;
  };
  for (const Lifted& lifted : list) add(lifted.tensor);
  for (const Tensor& other : others) add(other);
  for_each_group(ranges, visit);
}

bool has_writable(const LiftedList& list, std::span<const AddressRange> group) {
  return std::ranges::any_of(group, [&](const AddressRange& range) { return list[range.position].is_writable; });
}

}  // namespace

int64_t offset_in_input(const LiftedList& list, int64_t position) {
  const Array& array = engine::array_of(list[position].tensor);
  const Array& first = engine::array_of(list[list[position].memory].tensor);
  return static_cast<int64_t>(Footprint(array).begin - Footprint(first).begin) / array.element_size();
}

std::vector<int64_t> input_sizes(const LiftedList& list) {
  std::vector<int64_t> sizes(list.size());
  for (int64_t i = 0; i < std::ssize(list); ++i) {
    if (!list[i].tensor.defined()) continue;
    int64_t& size = sizes[list[i].memory];
    size = std::max(size, offset_in_input(list, i) + engine::array_of(list[i].tensor).layout().span());
  }
  return sizes;
}

void find_aliases(LiftedList& list, cache::Signature& signature) {
  if (std::ranges::none_of(list, &Lifted::is_writable)) return;

  std::vector<AddressRange> tensors;
  for_each_group(list, {}, counter_of, [&](std::span<const AddressRange> group) {
    if (!has_writable(list, group)) return;
    for (const AddressRange& range : group) list[range.position].version = group[0].position;
    // A tensor that is there twice has one counter.
    tensors.clear();
    for (const AddressRange& range : group) {
      const auto address = reinterpret_cast<uintptr_t>(list[range.position].tensor.impl().get());
      tensors.push_back({address, 0, 1, range.position});
    }
    for_each_group(tensors, [&](std::span<const AddressRange> same) {
      if (!has_writable(list, same)) return;
      for (const AddressRange& range : same) list[range.position].identity = same[0].position;
    });
  });
  std::vector<bool> is_mixed(list.size());
  for_each_group(list, {}, memory_of, [&](std::span<const AddressRange> group) {
    if (!has_writable(list, group)) return;
    const Dtype dtype = list[group[0].position].tensor.dtype();
    const bool is_uniform = std::ranges::all_of(group, [&](const AddressRange& range) {
      return list[range.position].tensor.dtype() == dtype && (range.begin - group[0].begin) % elementSize(dtype) == 0;
    });
    for (const AddressRange& range : group) {
      list[range.position].is_writable = is_uniform;
      is_mixed[range.position] = !is_uniform;
      if (is_uniform) list[range.position].memory = group[0].position;
    }
  });

  // The entries are added in the list's order, since the order of the groups depends on addresses.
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
  const auto is_lifted = [&](const AddressRange& range) { return range.position < std::ssize(list); };
  for (const RangeOf range_of : {memory_of, counter_of}) {
    for_each_group(list, others, range_of, [&](std::span<const AddressRange> group) {
      if (std::ranges::none_of(group, is_lifted)) return;
      for (const AddressRange& range : group) {
        if (!is_lifted(range)) is_shared[range.position - list.size()] = true;
      }
    });
  }
  return is_shared;
}

}  // namespace astern::tracing
