#include "core/array.h"

namespace astern {

Array Array::allocate(Dtype dtype, Layout layout, Device device) {
  const int64_t bytes = (layout.offset + layout.span()) * static_cast<int64_t>(elementSize(dtype));
  return {std::make_shared<Storage>(bytes, device), dtype, std::move(layout)};
}

Array Array::outline(Dtype dtype, Layout layout, Device device) {
  const int64_t bytes = (layout.offset + layout.span()) * static_cast<int64_t>(elementSize(dtype));
  return {std::make_shared<Storage>(Placeholder(), bytes, device), dtype, std::move(layout)};
}

Array Array::number(const Scalar& value) { return {std::make_shared<Storage>(value), value.type(), Layout()}; }

Footprint::Footprint(const Array& array)
    : space(array.is_fake() ? reinterpret_cast<uintptr_t>(array.storage().get()) : 0),
      begin(reinterpret_cast<uintptr_t>(array.storage()->data()) + array.layout().offset * array.element_size()),
      end(begin + array.layout().span() * array.element_size()) {}

}  // namespace astern
