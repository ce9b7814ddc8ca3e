// Tensors made of several others.
#include <utility>

#include "dispatch/prim.h"
#include "engine/differentiable.h"
#include "ops/common/shapes.h"
#include "ops/complex/on_complex.h"

namespace astern {

using namespace ops;

namespace {

Dtype joined_dtype(TensorList tensors, std::string_view op) {
  if (tensors.empty()) fail("{}: the list of tensors is empty", op);
  Dtype dtype = kBool;
  for (const Tensor& x : tensors) dtype = promote_types(dtype, array_of(x, op).dtype());
  return dtype;
}

bool is_skipped(const Tensor& x) { return x.dim() == 1 && x.numel() == 0; }

// The shape of the tensors joined along `dim`. `model` is the first that is not skipped.
Dims joined_sizes(TensorList tensors, const Tensor& model, int64_t dim) {
  Dims sizes = model.sizes();
  int64_t length = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& x = tensors[i];
    if (is_skipped(x)) continue;
    if (x.dim() == model.dim()) sizes[dim] = x.size(dim);
    if (x.sizes() != sizes) {
      fail("cat: cannot join {} and {} (tensor {}) along dimension {}: all other sizes must agree", model.sizes(),
           x.sizes(), i, dim);
    }
    sizes[dim] = length += sizes[dim];
    checked_numel(sizes, "cat");
  }
  return sizes;
}

MemoryFormat joined_format(TensorList tensors) {
  const auto is_channels_last = [](const Tensor& x) {
    return format_of(array_of(x).layout()) == MemoryFormat::ChannelsLast;
  };
  return std::ranges::all_of(tensors, is_channels_last) ? MemoryFormat::ChannelsLast : MemoryFormat::Contiguous;
}

void copy_into(const Array& whole, Layout part, const Tensor& x) {
  prim::map_into(whole.view(std::move(part)), Op::kCopy, whole.dtype(), {&array_of(x)});
}

std::vector<Tensor> each_raised(TensorList tensors, Tensor (*raise)(const Tensor&)) {
  std::vector<Tensor> raised(tensors.size());
  std::ranges::transform(tensors, raised.begin(), raise);
  return raised;
}

// The device of the first tensor that is on a GPU, or else the CPU. The copies then refuse any tensor on another
// device.
Device joined_device(TensorList tensors) {
  const Tensor* found = std::ranges::find_if(tensors, &Tensor::is_cuda);
  return found != tensors.end() ? found->device() : kCPU;
}

Tensor as_columns(const Tensor& x) { return array_of(x, "column_stack").dim() < 2 ? x.reshape({x.numel(), 1}) : x; }

}  // namespace

Tensor cat(TensorList tensors, int64_t dim) {
  if (on_complex::any(tensors)) {
    const Tensor* found = std::ranges::find_if_not(tensors, is_skipped);
    const Tensor& model = found == tensors.end() ? tensors[0] : *found;
    return on_complex::linear(tensors, [&](TensorList given) {
      std::vector<Tensor> parts = given.vec();
      for (size_t i = 0; i < parts.size() && found != tensors.end(); ++i) {
        if (is_skipped(tensors[i])) parts[i] = parts[i].flatten();
      }
      return cat(parts, on_complex::dim(model, dim, "cat"));
    });
  }
  constexpr auto of_part = [](const Tensor& grad, int64_t dim, int64_t start, int64_t length) {
    return grad.narrow(dim, start, length);
  };
  constexpr auto of_skipped = [](const Tensor& grad) { return zeros({0}, grad.options()); };

  const Dtype dtype = joined_dtype(tensors, "cat");
  const Tensor* model = std::ranges::find_if_not(tensors, is_skipped);
  Dims sizes{0};
  if (model != tensors.end()) {
    dim = existing_dim(dim, model->sizes(), "cat");
    sizes = joined_sizes(tensors, *model, dim);
  }
  Array result = prim::empty(dtype, new_layout("cat", sizes, joined_format(tensors)), joined_device(tensors));
  std::vector<Partial> partials;
  partials.reserve(tensors.size());
  int64_t start = 0;
  for (const Tensor& x : tensors) {
    if (is_skipped(x)) {
      partials.push_back(wrt(x, of_skipped));
      continue;
    }
    const int64_t length = x.size(dim);
    copy_into(result, narrowed(result.layout(), dim, start, length), x);
    partials.push_back(wrt<"dim", "start", "length">(x, of_part, dim, start, length));
    start += length;
  }
  return differentiable("CatBackward0", std::move(result), partials);
}

Tensor concat(TensorList tensors, int64_t dim) { return cat(tensors, dim); }

Tensor stack(TensorList tensors, int64_t dim) {
  if (on_complex::any(tensors))
    return on_complex::linear(
        tensors, [&](TensorList parts) { return stack(parts, new_dim(dim, tensors[0].sizes(), "stack")); });
  constexpr auto gradient = [](const Tensor& grad, int64_t dim, int64_t index) { return grad.select(dim, index); };

  const Dtype dtype = joined_dtype(tensors, "stack");
  const IntArrayRef each = tensors[0].sizes();
  dim = new_dim(dim, each, "stack");
  Dims sizes = each;
  sizes.insert_at(dim, std::ssize(tensors));
  Array result = prim::empty(dtype, new_layout("stack", sizes), joined_device(tensors));
  std::vector<Partial> partials;
  partials.reserve(tensors.size());
  for (int64_t i = 0; i < std::ssize(tensors); ++i) {
    const Tensor& x = tensors[i];
    if (x.sizes() != each) fail("stack: tensor {} has shape {}, but tensor 0 has shape {}", i, x.sizes(), each);
    copy_into(result, selected(result.layout(), dim, i), x);
    partials.push_back(wrt<"dim", "index">(x, gradient, dim, i));
  }
  return differentiable("StackBackward0", std::move(result), partials);
}

Tensor hstack(TensorList tensors) {
  return cat(each_raised(tensors, atleast_1d), !tensors.empty() && tensors[0].dim() > 1 ? 1 : 0);
}

Tensor vstack(TensorList tensors) { return cat(each_raised(tensors, atleast_2d)); }
Tensor dstack(TensorList tensors) { return cat(each_raised(tensors, atleast_3d), 2); }
Tensor column_stack(TensorList tensors) { return cat(each_raised(tensors, as_columns), 1); }

Tensor atleast_1d(const Tensor& x) { return array_of(x, "atleast_1d").dim() == 0 ? x.view({1}) : x; }
Tensor atleast_2d(const Tensor& x) { return array_of(x, "atleast_2d").dim() < 2 ? atleast_1d(x).unsqueeze(0) : x; }
Tensor atleast_3d(const Tensor& x) { return array_of(x, "atleast_3d").dim() < 3 ? atleast_2d(x).unsqueeze(2) : x; }

std::vector<Tensor> meshgrid(TensorList tensors, std::string_view indexing) {
  if (indexing != "ij" && indexing != "xy") fail(R"(meshgrid: indexing must be "ij" or "xy", but is "{}")", indexing);
  const Dtype dtype = joined_dtype(tensors, "meshgrid");
  const int64_t count = std::ssize(tensors);
  const auto axis_of = [&](int64_t i) { return indexing == "xy" && count > 1 && i < 2 ? 1 - i : i; };
  Dims sizes(count);
  for (int64_t i = 0; i < count; ++i) {
    const Tensor& x = tensors[i];
    if (x.dim() > 1 || x.dtype() != dtype) {
      fail("meshgrid: expected vectors of {}, but tensor {} is {} of shape {}", dtype, i, x.dtype(), x.sizes());
    }
    sizes[axis_of(i)] = x.numel();
  }
  std::vector<Tensor> grids;
  grids.reserve(count);
  for (int64_t i = 0; i < count; ++i) grids.push_back(tensors[i].view(sizes_along(sizes, axis_of(i))).expand(sizes));
  return grids;
}

}  // namespace astern
