#include "ops/spatial/spatial.h"

#include "ops/common/shapes.h"

namespace astern::ops {

void check_images(std::string_view op, const Tensor& x, int64_t rank) {
  const IntArrayRef sizes = array_of(x, op).sizes();
  if (x.dim() != rank + 1 && x.dim() != rank + 2) {
    fail("{}: expected {} dimensions, or {} with a batch, but got shape {}", op, rank + 1, rank + 2, sizes);
  }
  if (std::ranges::count(spatial_sizes(x, rank + 1), 0) > 0) {
    fail("{}: only the batch may be empty, but the shape is {}", op, sizes);
  }
  for_each_dim(op, "the input's size", spatial_sizes(x, rank), rank, 1);
}

Dims for_each_dim(std::string_view op, std::string_view what, IntArrayRef values, int64_t rank, int64_t least) {
  if (values.size() != 1 && std::ssize(values) != rank) {
    fail("{}: {} needs one number for each of {} spatial dimensions, or one for all, but is {}", op, what, rank,
         values);
  }
  if (std::ranges::any_of(values, [&](int64_t value) { return value < least || value > kMostSpatialSize; })) {
    fail("{}: {} must be from {} to {}, but is {}", op, what, least, kMostSpatialSize, values);
  }
  return values.size() == 1 ? Dims(rank, values[0]) : Dims(values);
}

Dims with_spatial_sizes(const Tensor& x, IntArrayRef sizes) {
  Dims all = x.sizes().slice(0, x.dim() - sizes.size());
  all.append(sizes);
  return all;
}

Dims output_sizes(std::string_view op, const Tensor& x, IntArrayRef sizes, int64_t rank, int64_t least) {
  Dims each = for_each_dim(op, "output_size", sizes, rank, least);
  checked_numel(with_spatial_sizes(x, each), op);
  return each;
}

Tensor counting_along(int64_t count, int64_t d, int64_t rank, Device device) {
  return positions_along(Dims(rank, count), d, device);
}

Tensor laid_out_like(const Tensor& value, const Tensor& model, int64_t rank) {
  const MemoryFormat format = rank == 2 ? format_of(array_of(model).layout()) : MemoryFormat::Contiguous;
  return wrap(copy_as(array_of(value), value.dtype(), new_layout("tensor", value.sizes(), format)));
}

ImageOrder::ImageOrder(const Tensor& x, int64_t rank)
    : rank(rank), trailing(rank == 2 && format_of(array_of(x).layout()) == MemoryFormat::ChannelsLast ? 1 : 0) {}

Tensor ImageOrder::zeros(IntArrayRef sizes, const TensorOptions& options) const {
  return empty(sizes, options, trailing > 0 ? MemoryFormat::ChannelsLast : MemoryFormat::Contiguous).zero_();
}

}  // namespace astern::ops
