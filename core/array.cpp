#include "core/array.h"

#include <utility>

namespace astern {

Array Array::allocate(Dtype dtype, Layout layout, Device device) {
  const int64_t bytes = (layout.offset + layout.span()) * static_cast<int64_t>(elementSize(dtype));
  return {make_small<Storage>(bytes, device), dtype, std::move(layout)};
}

Array Array::outline(Dtype dtype, Layout layout, Device device) {
  const int64_t bytes = (layout.offset + layout.span()) * static_cast<int64_t>(elementSize(dtype));
  return {make_small<Storage>(Placeholder(), bytes, device), dtype, std::move(layout)};
}

Array Array::number(const Scalar& value) { return {make_small<Storage>(value), value.type(), Layout()}; }

Footprint::Footprint(const Array& array)
    : space(array.storage()->is_exposed() ? 0 : reinterpret_cast<uintptr_t>(array.storage().get())),
      begin((space == 0 ? reinterpret_cast<uintptr_t>(array.storage()->data()) : 0) +
            array.layout().offset * array.element_size()),
      end(begin + array.layout().span() * array.element_size()) {}

bool writes_shared_memory(std::vector<MemoryUse> uses) {
  std::ranges::sort(uses, {}, [](const MemoryUse& use) { return std::pair(use.footprint.space, use.footprint.begin); });
  uintptr_t space = 0, used_to = 0, written_to = 0;
  for (const auto& [footprint, is_written] : uses) {
    if (std::exchange(space, footprint.space) != footprint.space) used_to = written_to = 0;
    if (footprint.begin < footprint.end && footprint.begin < (is_written ? used_to : written_to)) return true;
    used_to = std::max(used_to, footprint.end);
    if (is_written) written_to = std::max(written_to, footprint.end);
  }
  return false;
}

}  // namespace astern
