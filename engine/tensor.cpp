// A tensor's shape and type.
#include "astern/engine/tensor.h"

#include "core/check.h"
#include "dispatch/recorder.h"
#include "engine/tensor_impl.h"

namespace astern {
namespace {

using engine::array_of, engine::outline_of;

size_t existing_dim(const Array& array, int64_t dim, std::string_view op) {
  if (array.dim() == 0) fail("{}: dimension {} was asked for, but the tensor has no dimensions", op, dim);
  return wrap_dim(dim, array.sizes(), op);
}

}  // namespace

Tensor& Tensor::operator=(const Tensor& source) && {
  copy_(source);
  return *this;
}

Tensor& Tensor::operator=(const Scalar& value) && {
  fill_(value);
  return *this;
}

int64_t Tensor::dim() const { return outline_of(*this, "dim").dim(); }
int64_t Tensor::numel() const { return defined() ? outline_of(*this).numel() : 0; }
IntArrayRef Tensor::sizes() const { return outline_of(*this, "sizes").sizes(); }
IntArrayRef Tensor::strides() const { return outline_of(*this, "strides").strides(); }
int64_t Tensor::size(int64_t dim) const { return sizes()[existing_dim(outline_of(*this, "size"), dim, "size")]; }
int64_t Tensor::stride(int64_t dim) const {
  return strides()[existing_dim(outline_of(*this, "stride"), dim, "stride")];
}
Dtype Tensor::scalar_type() const { return outline_of(*this, "scalar_type").dtype(); }
bool Tensor::is_complex() const { return defined() && impl_->parts.defined(); }
Device Tensor::device() const { return outline_of(*this, "device").device(); }

int64_t Tensor::storage_offset() const {
  dispatch::forbid_repeating("reads a storage offset");
  return array_of(*this, "storage_offset").layout().offset;
}

bool Tensor::is_contiguous(MemoryFormat format) const {
  const Layout& layout = outline_of(*this, "is_contiguous").layout();
  if (format != MemoryFormat::ChannelsLast) return layout.is_contiguous();
  const auto channels_last = [](const Dims& d) { return Dims{d[0], d[2], d[3], d[1]}; };
  return layout.dim() == 4 && Layout{channels_last(layout.sizes), channels_last(layout.strides)}.is_contiguous();
}

bool Tensor::is_alias_of(const Tensor& other) const {
  dispatch::forbid_repeating("asks whether two tensors share a storage");
  return array_of(*this, "is_alias_of").storage() == array_of(other, "is_alias_of").storage();
}

}  // namespace astern
