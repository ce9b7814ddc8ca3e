#include "dispatch/windows.h"

#include "dispatch/prim.h"

namespace astern::dispatch {

// What the region repeats is copied once.
Window::Window(Array whole, const Array& offset, IntArrayRef sizes, const compiler::Region& region)
    : whole_(std::move(whole)),
      offset_(prim::moved(offset, whole_.device())),
      origin_{sizes, region.strides, region.offset} {
  for (size_t d = 0; d < sizes.size(); ++d) origin_.sizes[d] = region.strides[d] == 0 ? 1 : sizes[d];
  copy_ = prim::gather(whole_, origin_, offset_);
}

compiler::Region Window::region() const {
  compiler::Region region{0, copy_.strides()};
  for (size_t d = 0; d < region.strides.size(); ++d) region.strides[d] *= origin_.strides[d] == 0 ? 0 : 1;
  return region;
}

void Window::close() const { prim::scatter_into(whole_, origin_, offset_, copy_, prim::Scatter::kAssign); }

}  // namespace astern::dispatch
