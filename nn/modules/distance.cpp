#include "astern/nn/modules/distance.h"

#include <ostream>

#include "astern/engine/ops/distances.h"
#include "astern/engine/ops/out.h"
#include "core/check.h"
#include "nn/modules/forward_by.h"

namespace astern::nn {

namespace F = functional;

Tensor F::cosine_similarity(const Tensor& x1, const Tensor& x2, const CosineSimilarityOptions& options) {
  return astern::cosine_similarity(x1, x2, options.dim(), options.eps());
}

Tensor F::pairwise_distance(const Tensor& x1, const Tensor& x2, const PairwiseDistanceOptions& options) {
  return astern::pairwise_distance(x1, x2, options.p(), options.eps(), options.keepdim());
}

Tensor F::normalize(const Tensor& input, const NormalizeFuncOptions& options) {
  const Tensor lengths = input.norm(options.p(), options.dim(), true).clamp_min(options.eps());
  return options.out() ? div_out(*options.out(), input, lengths) : input / lengths;
}

Tensor CosineSimilarityImpl::forward(const Tensor& input1, const Tensor& input2) {
  return forward_by(F::cosine_similarity, *this, input1, input2);
}

Tensor PairwiseDistanceImpl::forward(const Tensor& input1, const Tensor& input2) {
  return forward_by(F::pairwise_distance, *this, input1, input2);
}

void CosineSimilarityImpl::pretty_print(std::ostream& out) const {
  out << fmt::format("torch::nn::CosineSimilarity(dim={}, eps={:g})", options.dim(), options.eps());
}

void PairwiseDistanceImpl::pretty_print(std::ostream& out) const {
  out << fmt::format("torch::nn::PairwiseDistance(p={:g}, eps={:g}, keepdim={})", options.p(), options.eps(),
                     options.keepdim());
}

}  // namespace astern::nn
