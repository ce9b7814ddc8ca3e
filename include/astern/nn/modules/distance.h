// Lengths of vectors, and distances between them. astern/engine/ops/distances.h says what the options mean.
#pragma once

#include <cstdint>
#include <optional>

#include "astern/nn/arg.h"
#include "astern/nn/stateless.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// The cosine of the angle between vectors along `dim`. A length below `eps` counts as `eps`.
struct CosineSimilarityOptions {
  ASTERN_ARG(int64_t, dim) = 1;
  ASTERN_ARG(double, eps) = 1e-8;
};
ASTERN_STATELESS_MODULE(CosineSimilarity, CosineSimilarityOptions, const Tensor& input1, const Tensor& input2);

/// The `p`-norm of `input1 - input2 + eps` along the last dimension, which `keepdim` leaves with size 1.
struct PairwiseDistanceOptions {
  ASTERN_ARG(double, p) = 2;
  ASTERN_ARG(double, eps) = 1e-6;
  ASTERN_ARG(bool, keepdim) = false;
};
ASTERN_STATELESS_MODULE(PairwiseDistance, PairwiseDistanceOptions, const Tensor& input1, const Tensor& input2);

namespace functional {

/// What `CosineSimilarity` computes. The two tensors broadcast.
using CosineSimilarityFuncOptions = CosineSimilarityOptions;
Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, const CosineSimilarityFuncOptions& options = {});

/// What `PairwiseDistance` computes. The two tensors broadcast.
using PairwiseDistanceFuncOptions = PairwiseDistanceOptions;
Tensor pairwise_distance(const Tensor& x1, const Tensor& x2, const PairwiseDistanceFuncOptions& options = {});

/// By default, `normalize` gives vectors of Euclidean length 1 along dimension 1.
struct NormalizeFuncOptions {
  ASTERN_ARG(double, p) = 2;
  ASTERN_ARG(int64_t, dim) = 1;
  ASTERN_ARG(double, eps) = 1e-12;
  /// Where to write the result, which then cannot be differentiated.
  ASTERN_ARG(std::optional<Tensor>, out);
};

/// Divides each vector along `dim` by its `p`-norm, or by `eps` if that is larger.
Tensor normalize(const Tensor& input, const NormalizeFuncOptions& options = {});

}  // namespace functional
}  // namespace astern::nn
#pragma GCC visibility pop
