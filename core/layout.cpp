#include "core/layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/check.h"

namespace astern {
namespace {

// The dimensions that have more than one element, by rising stride.
Dims dims_by_stride(const Layout& layout) {
  Dims order;
  for (int64_t d = 0; d < layout.dim(); ++d) {
    if (layout.sizes[d] > 1) order.push_back(d);
  }
  std::ranges::sort(order, {}, [&](int64_t d) { return layout.strides[d]; });
  return order;
}

enum class Placing { kInside, kOutside, kUnknown };

// Whether dimension `a` lies inside or outside dimension `b` in memory, according to the first model that orders the
// two.
Placing place(int64_t a, int64_t b, IntArrayRef sizes, ArrayRef<IntArrayRef> models) {
  for (const IntArrayRef strides : models) {
    if (strides[a] == 0 || strides[b] == 0) continue;
    if (strides[a] != strides[b]) return strides[a] < strides[b] ? Placing::kInside : Placing::kOutside;
    if (sizes[a] > sizes[b]) return Placing::kOutside;
  }
  return Placing::kUnknown;
}

}  // namespace

Layout Layout::contiguous(IntArrayRef sizes) {
  checked_numel(sizes, "tensor");
  Layout layout{sizes, Dims(sizes.size())};
  int64_t stride = 1;
  for (size_t d = sizes.size(); d-- > 0;) {
    layout.strides[d] = stride;
    stride *= std::max<int64_t>(sizes[d], 1);
  }
  return layout;
}

Layout Layout::ordered_like(IntArrayRef sizes, ArrayRef<IntArrayRef> models) {
  Layout layout = contiguous(sizes);
  if (sizes.size() < 2 || (!models.empty() && models[0] == layout.strides)) return layout;

  // An insertion sort of the dimensions, innermost first. The order is partial, so a dimension may move past those with
  // which it cannot be compared.
  Dims order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::reverse(order);
  for (size_t next = 1; next < order.size(); ++next) {
    size_t at = next;
    for (size_t before = next; before-- > 0;) {
      const Placing placing = place(order[before], order[at], sizes, models);
      if (placing == Placing::kInside) break;
      if (placing == Placing::kOutside) std::swap(order[before], order[std::exchange(at, before)]);
    }
  }
  int64_t stride = 1;
  for (const int64_t d : order) {
    layout.strides[d] = stride;
    stride *= std::max<int64_t>(sizes[d], 1);
  }
  return layout;
}

bool Layout::is_contiguous() const {
  int64_t expected = 1;
  for (size_t d = sizes.size(); d-- > 0;) {
    if (sizes[d] != 1 && strides[d] != expected) return numel() == 0;
    expected *= sizes[d];
  }
  return true;
}

bool Layout::is_dense() const { return is_contiguous() || (span() == numel() && !may_overlap_itself()); }

bool Layout::may_overlap_itself() const {
  if (is_contiguous()) return false;
  int64_t reach = 0;
  for (const int64_t d : dims_by_stride(*this)) {
    if (strides[d] <= reach) return true;
    reach += (sizes[d] - 1) * strides[d];
  }
  return false;
}

Layout Layout::densified() const {
  return is_dense() ? Layout{sizes, strides} : ordered_like(sizes, {IntArrayRef(strides)});
}

int64_t checked_numel(IntArrayRef sizes, std::string_view op) {
  if (sizes.size() > kMostDimensions) {
    fail("{}: {} dimensions are too many; the limit is {}", op, sizes.size(), kMostDimensions);
  }
  int64_t room = 1;  // Strides count an empty dimension as 1, and must not overflow either.
  bool is_empty = false;
  for (const int64_t size : sizes) {
    if (size < 0) fail("{}: the shape {} has a negative size", op, sizes);
    is_empty |= size == 0;
    if (__builtin_mul_overflow(room, std::max<int64_t>(size, 1), &room) || room > kMostElements) {
      fail("{}: the shape {} has too many elements; the limit is 2^56", op, sizes);
    }
  }
  return is_empty ? 0 : room;
}

Dims broadcast_sizes(IntArrayRef a, IntArrayRef b, std::string_view op) {
  const IntArrayRef shorter = a.size() < b.size() ? a : b;
  Dims sizes = a.size() < b.size() ? b : a;
  const size_t lead = sizes.size() - shorter.size();
  for (size_t d = 0; d < shorter.size(); ++d) {
    int64_t& size = sizes[lead + d];
    if (size == 1) size = shorter[d];
    if (shorter[d] != size && shorter[d] != 1) {
      fail("{}: cannot broadcast {} with {}: the sizes at dimension {} differ, and neither is 1", op, a, b, lead + d);
    }
  }
  checked_numel(sizes, op);
  return sizes;
}

bool broadcasts_to(IntArrayRef from, IntArrayRef to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(), [](int64_t a, int64_t b) { return a == b || a == 1; });
}

Dims broadcast_strides(const Layout& layout, IntArrayRef sizes) {
  Dims strides(sizes.size());
  const size_t lead = sizes.size() - layout.sizes.size();
  for (size_t d = 0; d < layout.sizes.size(); ++d) {
    if (layout.sizes[d] == sizes[lead + d]) strides[lead + d] = layout.strides[d];
  }
  return strides;
}

int64_t wrap_dim(int64_t dim, IntArrayRef sizes, std::string_view op) {
  const int64_t rank = std::max<int64_t>(static_cast<int64_t>(sizes.size()), 1);
  if (dim < -rank || dim >= rank) {
    fail("{}: dimension {} is out of range for shape {}; expected {} to {}", op, dim, sizes, -rank, rank - 1);
  }
  return dim < 0 ? dim + rank : dim;
}

}  // namespace astern
