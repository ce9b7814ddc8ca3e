// The methods of views, reductions, products, rearrangements and indexing that only call the function of their name.
#include "engine/access.h"

namespace astern {

using engine::self;

Tensor ViewMethods::reshape(IntArrayRef shape) const { return astern::reshape(self(this), shape); }
Tensor ViewMethods::flatten(int64_t start_dim, int64_t end_dim) const {
  return astern::flatten(self(this), start_dim, end_dim);
}
Tensor ViewMethods::unflatten(int64_t dim, IntArrayRef sizes) const {
  return astern::unflatten(self(this), dim, sizes);
}
Tensor ViewMethods::ravel() const { return astern::ravel(self(this)); }
Tensor ViewMethods::t() const { return astern::t(self(this)); }
Tensor ViewMethods::transpose(int64_t dim0, int64_t dim1) const { return astern::transpose(self(this), dim0, dim1); }
Tensor ViewMethods::swapaxes(int64_t dim0, int64_t dim1) const { return astern::swapaxes(self(this), dim0, dim1); }
Tensor ViewMethods::swapdims(int64_t dim0, int64_t dim1) const { return astern::swapdims(self(this), dim0, dim1); }
Tensor ViewMethods::permute(IntArrayRef dims) const { return astern::permute(self(this), dims); }
Tensor ViewMethods::movedim(int64_t source, int64_t destination) const {
  return astern::movedim(self(this), source, destination);
}
Tensor ViewMethods::movedim(IntArrayRef source, IntArrayRef destination) const {
  return astern::movedim(self(this), source, destination);
}
Tensor ViewMethods::squeeze() const { return astern::squeeze(self(this)); }
Tensor ViewMethods::squeeze(int64_t dim) const { return astern::squeeze(self(this), dim); }
Tensor ViewMethods::squeeze(IntArrayRef dims) const { return astern::squeeze(self(this), dims); }
Tensor ViewMethods::unsqueeze(int64_t dim) const { return astern::unsqueeze(self(this), dim); }
Tensor ViewMethods::broadcast_to(IntArrayRef sizes) const { return astern::broadcast_to(self(this), sizes); }
Tensor ViewMethods::slice(int64_t dim, optional<int64_t> start, optional<int64_t> end, int64_t step) const {
  return astern::slice(self(this), dim, start, end, step);
}
Tensor ViewMethods::narrow(int64_t dim, int64_t start, int64_t length) const {
  return astern::narrow(self(this), dim, start, length);
}
Tensor ViewMethods::select(int64_t dim, int64_t index) const { return astern::select(self(this), dim, index); }
Tensor ViewMethods::diagonal(int64_t offset, int64_t dim1, int64_t dim2) const {
  return astern::diagonal(self(this), offset, dim1, dim2);
}
std::vector<Tensor> ViewMethods::split(int64_t split_size, int64_t dim) const {
  return astern::split(self(this), split_size, dim);
}
std::vector<Tensor> ViewMethods::split(IntArrayRef split_sizes, int64_t dim) const {
  return astern::split(self(this), split_sizes, dim);
}
std::vector<Tensor> ViewMethods::split_with_sizes(IntArrayRef split_sizes, int64_t dim) const {
  return astern::split_with_sizes(self(this), split_sizes, dim);
}
std::vector<Tensor> ViewMethods::chunk(int64_t chunks, int64_t dim) const {
  return astern::chunk(self(this), chunks, dim);
}
std::vector<Tensor> ViewMethods::unbind(int64_t dim) const { return astern::unbind(self(this), dim); }
Tensor ViewMethods::as_strided(IntArrayRef sizes, IntArrayRef strides, optional<int64_t> storage_offset) const {
  return astern::as_strided(self(this), sizes, strides, storage_offset);
}
Tensor ViewMethods::alias() const { return astern::alias(self(this)); }
std::vector<Tensor> ViewMethods::tensor_split(int64_t sections, int64_t dim) const {
  return astern::tensor_split(self(this), sections, dim);
}
std::vector<Tensor> ViewMethods::tensor_split(IntArrayRef indices, int64_t dim) const {
  return astern::tensor_split(self(this), indices, dim);
}

Tensor ReductionMethods::sum(optional<Dtype> dtype) const { return astern::sum(self(this), dtype); }
Tensor ReductionMethods::sum(OptionalIntArrayRef dims, bool keepdim, optional<Dtype> dtype) const {
  return astern::sum(self(this), dims, keepdim, dtype);
}
Tensor ReductionMethods::prod(optional<Dtype> dtype) const { return astern::prod(self(this), dtype); }
Tensor ReductionMethods::prod(int64_t dim, bool keepdim, optional<Dtype> dtype) const {
  return astern::prod(self(this), dim, keepdim, dtype);
}
Tensor ReductionMethods::mean(optional<Dtype> dtype) const { return astern::mean(self(this), dtype); }
Tensor ReductionMethods::mean(OptionalIntArrayRef dims, bool keepdim, optional<Dtype> dtype) const {
  return astern::mean(self(this), dims, keepdim, dtype);
}
Tensor ReductionMethods::trace() const { return astern::trace(self(this)); }
Tensor ReductionMethods::max() const { return astern::max(self(this)); }
Tensor ReductionMethods::min() const { return astern::min(self(this)); }
Tensor ReductionMethods::amax(IntArrayRef dims, bool keepdim) const { return astern::amax(self(this), dims, keepdim); }
Tensor ReductionMethods::amin(IntArrayRef dims, bool keepdim) const { return astern::amin(self(this), dims, keepdim); }
std::tuple<Tensor, Tensor> ReductionMethods::max(int64_t dim, bool keepdim) const {
  return astern::max(self(this), dim, keepdim);
}
std::tuple<Tensor, Tensor> ReductionMethods::min(int64_t dim, bool keepdim) const {
  return astern::min(self(this), dim, keepdim);
}
Tensor ReductionMethods::argmax(optional<int64_t> dim, bool keepdim) const {
  return astern::argmax(self(this), dim, keepdim);
}
Tensor ReductionMethods::argmin(optional<int64_t> dim, bool keepdim) const {
  return astern::argmin(self(this), dim, keepdim);
}
Tensor ReductionMethods::max(const Tensor& other) const { return astern::max(self(this), other); }
Tensor ReductionMethods::min(const Tensor& other) const { return astern::min(self(this), other); }
Tensor ReductionMethods::any() const { return astern::any(self(this)); }
Tensor ReductionMethods::any(int64_t dim, bool keepdim) const { return astern::any(self(this), dim, keepdim); }
Tensor ReductionMethods::any(OptionalIntArrayRef dims, bool keepdim) const {
  return astern::any(self(this), dims, keepdim);
}
Tensor ReductionMethods::all() const { return astern::all(self(this)); }
Tensor ReductionMethods::all(int64_t dim, bool keepdim) const { return astern::all(self(this), dim, keepdim); }
Tensor ReductionMethods::all(OptionalIntArrayRef dims, bool keepdim) const {
  return astern::all(self(this), dims, keepdim);
}
Tensor ReductionMethods::count_nonzero(OptionalIntArrayRef dims) const {
  return astern::count_nonzero(self(this), dims);
}
Tensor ReductionMethods::var(OptionalIntArrayRef dims, const optional<Scalar>& correction, bool keepdim) const {
  return astern::var(self(this), dims, correction, keepdim);
}
Tensor ReductionMethods::var(OptionalIntArrayRef dims, bool unbiased, bool keepdim) const {
  return astern::var(self(this), dims, unbiased, keepdim);
}
Tensor ReductionMethods::var(bool unbiased) const { return astern::var(self(this), unbiased); }
Tensor ReductionMethods::var(int dim) const { return astern::var(self(this), dim); }
Tensor ReductionMethods::std(OptionalIntArrayRef dims, const optional<Scalar>& correction, bool keepdim) const {
  return astern::std(self(this), dims, correction, keepdim);
}
Tensor ReductionMethods::std(OptionalIntArrayRef dims, bool unbiased, bool keepdim) const {
  return astern::std(self(this), dims, unbiased, keepdim);
}
Tensor ReductionMethods::std(bool unbiased) const { return astern::std(self(this), unbiased); }
Tensor ReductionMethods::std(int dim) const { return astern::std(self(this), dim); }
Tensor ReductionMethods::norm(const Scalar& p) const { return astern::norm(self(this), p); }
Tensor ReductionMethods::norm(const optional<Scalar>& p, Dtype dtype) const {
  return astern::norm(self(this), p, dtype);
}
Tensor ReductionMethods::norm(const optional<Scalar>& p, IntArrayRef dims, bool keepdim) const {
  return astern::norm(self(this), p, dims, keepdim);
}
Tensor ReductionMethods::norm(const optional<Scalar>& p, IntArrayRef dims, bool keepdim, Dtype dtype) const {
  return astern::norm(self(this), p, dims, keepdim, dtype);
}
Tensor ReductionMethods::dist(const Tensor& other, const Scalar& p) const { return astern::dist(self(this), other, p); }
Tensor ReductionMethods::logsumexp(IntArrayRef dims, bool keepdim) const {
  return astern::logsumexp(self(this), dims, keepdim);
}
Tensor ReductionMethods::softmax(int64_t dim, optional<Dtype> dtype) const {
  return astern::softmax(self(this), dim, dtype);
}
Tensor ReductionMethods::log_softmax(int64_t dim, optional<Dtype> dtype) const {
  return astern::log_softmax(self(this), dim, dtype);
}
Tensor ReductionMethods::nansum(OptionalIntArrayRef dims, bool keepdim, optional<Dtype> dtype) const {
  return astern::nansum(self(this), dims, keepdim, dtype);
}
Tensor ReductionMethods::nanmean(OptionalIntArrayRef dims, bool keepdim, optional<Dtype> dtype) const {
  return astern::nanmean(self(this), dims, keepdim, dtype);
}
std::tuple<Tensor, Tensor> ReductionMethods::aminmax(optional<int64_t> dim, bool keepdim) const {
  return astern::aminmax(self(this), dim, keepdim);
}

Tensor ProductMethods::mm(const Tensor& b) const { return astern::mm(self(this), b); }
Tensor ProductMethods::bmm(const Tensor& b) const { return astern::bmm(self(this), b); }
Tensor ProductMethods::mv(const Tensor& b) const { return astern::mv(self(this), b); }
Tensor ProductMethods::dot(const Tensor& b) const { return astern::dot(self(this), b); }
Tensor ProductMethods::outer(const Tensor& b) const { return astern::outer(self(this), b); }
Tensor ProductMethods::addmm(const Tensor& a, const Tensor& b, const Scalar& beta, const Scalar& alpha) const {
  return astern::addmm(self(this), a, b, beta, alpha);
}
Tensor ProductMethods::baddbmm(const Tensor& a, const Tensor& b, const Scalar& beta, const Scalar& alpha) const {
  return astern::baddbmm(self(this), a, b, beta, alpha);
}
Tensor ProductMethods::addmv(const Tensor& a, const Tensor& b, const Scalar& beta, const Scalar& alpha) const {
  return astern::addmv(self(this), a, b, beta, alpha);
}
Tensor ProductMethods::matmul(const Tensor& b) const { return astern::matmul(self(this), b); }
Tensor ProductMethods::inner(const Tensor& b) const { return astern::inner(self(this), b); }
Tensor ProductMethods::kron(const Tensor& b) const { return astern::kron(self(this), b); }
Tensor ProductMethods::cross(const Tensor& b, optional<int64_t> dim) const { return astern::cross(self(this), b, dim); }

Tensor RearrangementMethods::tile(IntArrayRef repeats) const { return astern::tile(self(this), repeats); }
Tensor RearrangementMethods::repeat_interleave(int64_t repeats, optional<int64_t> dim) const {
  return astern::repeat_interleave(self(this), repeats, dim);
}
Tensor RearrangementMethods::flip(IntArrayRef dims) const { return astern::flip(self(this), dims); }
Tensor RearrangementMethods::roll(IntArrayRef shifts, IntArrayRef dims) const {
  return astern::roll(self(this), shifts, dims);
}
Tensor RearrangementMethods::tril(int64_t diagonal) const { return astern::tril(self(this), diagonal); }
Tensor RearrangementMethods::triu(int64_t diagonal) const { return astern::triu(self(this), diagonal); }
Tensor RearrangementMethods::diag(int64_t diagonal) const { return astern::diag(self(this), diagonal); }
Tensor RearrangementMethods::diag_embed(int64_t offset, int64_t dim1, int64_t dim2) const {
  return astern::diag_embed(self(this), offset, dim1, dim2);
}
Tensor RearrangementMethods::repeat_interleave(const Tensor& repeats, optional<int64_t> dim,
                                               optional<int64_t> output_size) const {
  return astern::repeat_interleave(self(this), repeats, dim, output_size);
}
Tensor RearrangementMethods::fliplr() const { return astern::fliplr(self(this)); }
Tensor RearrangementMethods::flipud() const { return astern::flipud(self(this)); }
Tensor RearrangementMethods::rot90(int64_t k, IntArrayRef dims) const { return astern::rot90(self(this), k, dims); }

Tensor IndexingMethods::index(ArrayRef<indexing::TensorIndex> indices) const {
  return astern::index(self(this), indices);
}
Tensor IndexingMethods::index_put(ArrayRef<indexing::TensorIndex> indices, const Tensor& values,
                                  bool accumulate) const {
  return astern::index_put(self(this), indices, values, accumulate);
}
Tensor IndexingMethods::index_select(int64_t dim, const Tensor& index) const {
  return astern::index_select(self(this), dim, index);
}
Tensor IndexingMethods::index_add(int64_t dim, const Tensor& index, const Tensor& source, const Scalar& alpha) const {
  return astern::index_add(self(this), dim, index, source, alpha);
}
Tensor IndexingMethods::index_copy(int64_t dim, const Tensor& index, const Tensor& source) const {
  return astern::index_copy(self(this), dim, index, source);
}
Tensor IndexingMethods::index_fill(int64_t dim, const Tensor& index, const Scalar& value) const {
  return astern::index_fill(self(this), dim, index, value);
}
Tensor IndexingMethods::index_fill(int64_t dim, const Tensor& index, const Tensor& value) const {
  return astern::index_fill(self(this), dim, index, value);
}
Tensor IndexingMethods::gather(int64_t dim, const Tensor& index, bool sparse_grad) const {
  return astern::gather(self(this), dim, index, sparse_grad);
}
Tensor IndexingMethods::scatter(int64_t dim, const Tensor& index, const Tensor& source) const {
  return astern::scatter(self(this), dim, index, source);
}
Tensor IndexingMethods::scatter(int64_t dim, const Tensor& index, const Scalar& value) const {
  return astern::scatter(self(this), dim, index, value);
}
Tensor IndexingMethods::scatter_add(int64_t dim, const Tensor& index, const Tensor& source) const {
  return astern::scatter_add(self(this), dim, index, source);
}
Tensor IndexingMethods::take_along_dim(const Tensor& index, optional<int64_t> dim) const {
  return astern::take_along_dim(self(this), index, dim);
}
Tensor IndexingMethods::masked_select(const Tensor& mask) const { return astern::masked_select(self(this), mask); }
Tensor IndexingMethods::nonzero() const { return astern::nonzero(self(this)); }
Tensor IndexingMethods::scatter_reduce(int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce,
                                       bool include_self) const {
  return astern::scatter_reduce(self(this), dim, index, source, reduce, include_self);
}
Tensor IndexingMethods::take(const Tensor& index) const { return astern::take(self(this), index); }
Tensor IndexingMethods::masked_scatter(const Tensor& mask, const Tensor& source) const {
  return astern::masked_scatter(self(this), mask, source);
}

}  // namespace astern
