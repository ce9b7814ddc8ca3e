#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <variant>

#include "astern/nn/arg.h"
#include "astern/nn/module.h"
#include "astern/nn/tags.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// How a bag's rows become one, column by column.
using EmbeddingBagMode = std::variant<enumtype::kSum, enumtype::kMean, enumtype::kMax>;

/// See `EmbeddingOptions` too.
struct EmbeddingBagOptions {
  EmbeddingBagOptions(int64_t num_embeddings, int64_t embedding_dim)
      : num_embeddings_(num_embeddings), embedding_dim_(embedding_dim) {}

  ASTERN_ARG(int64_t, num_embeddings);
  ASTERN_ARG(int64_t, embedding_dim);
  ASTERN_ARG(std::optional<double>, max_norm);
  ASTERN_ARG(double, norm_type) = 2;
  ASTERN_ARG(bool, scale_grad_by_freq) = false;
  ASTERN_ARG(EmbeddingBagMode, mode) = kMean;
  ASTERN_ARG(bool, sparse) = false;
  ASTERN_ARG(Tensor, _weight);
  /// Whether the offsets end with the end of the last bag.
  ASTERN_ARG(bool, include_last_offset) = false;
  /// An index that counts as absent from its bag.
  ASTERN_ARG(std::optional<int64_t>, padding_idx);
};

/// For `EmbeddingBag::from_pretrained`, which takes the sizes from its matrix.
struct EmbeddingBagFromPretrainedOptions {
  /// Whether the weight is left out of training.
  ASTERN_ARG(bool, freeze) = true;
  /// As in `EmbeddingBagOptions`.
  ASTERN_ARG(std::optional<double>, max_norm);
  ASTERN_ARG(double, norm_type) = 2;
  ASTERN_ARG(bool, scale_grad_by_freq) = false;
  ASTERN_ARG(EmbeddingBagMode, mode) = kMean;
  ASTERN_ARG(bool, sparse) = false;
  ASTERN_ARG(bool, include_last_offset) = false;
  ASTERN_ARG(std::optional<int64_t>, padding_idx);
};

/// Looks up bags of indices, and reduces each to one row. An empty bag gives zeros.
class EmbeddingBagImpl : public Cloneable<EmbeddingBagImpl> {
 public:
  EmbeddingBagImpl(int64_t num_embeddings, int64_t embedding_dim)
      : EmbeddingBagImpl(EmbeddingBagOptions(num_embeddings, embedding_dim)) {}
  explicit EmbeddingBagImpl(EmbeddingBagOptions options);

  /// `input` is a matrix with a row for each bag, or a vector in which bags start at `offsets`, the first at 0. With
  /// `kSum`, there may be a weight for each index.
  Tensor forward(const Tensor& input, const Tensor& offsets = {}, const Tensor& per_sample_weights = {});

  /// Draws the weight anew, from the standard normal distribution.
  void reset_parameters();
  void reset() override;
  void pretty_print(std::ostream& out) const override;

  EmbeddingBagOptions options;
  Tensor weight;  ///< `[num_embeddings, embedding_dim]`.
};

/// The holder of an `EmbeddingBagImpl`.
class EmbeddingBag : public ModuleHolder<EmbeddingBagImpl> {
 public:
  using ModuleHolder::ModuleHolder;
  using Impl = EmbeddingBagImpl;

  /// A table whose weight is the matrix `embeddings` itself.
  static EmbeddingBag from_pretrained(const Tensor& embeddings, const EmbeddingBagFromPretrainedOptions& options = {});
};

namespace functional {

/// As `EmbeddingBagOptions`, with the `offsets` and `per_sample_weights` that the layer's `forward` takes.
struct EmbeddingBagFuncOptions {
  ASTERN_ARG(Tensor, offsets);
  ASTERN_ARG(std::optional<double>, max_norm);
  ASTERN_ARG(double, norm_type) = 2;
  ASTERN_ARG(bool, scale_grad_by_freq) = false;
  ASTERN_ARG(EmbeddingBagMode, mode) = kMean;
  ASTERN_ARG(bool, sparse) = false;
  ASTERN_ARG(Tensor, per_sample_weights);
  ASTERN_ARG(bool, include_last_offset) = false;
  ASTERN_ARG(std::optional<int64_t>, padding_idx);
};

/// What `EmbeddingBag` computes. It reads the offsets on the host, so code that passes some cannot be compiled, though
/// its backward can.
Tensor embedding_bag(const Tensor& input, const Tensor& weight, const EmbeddingBagFuncOptions& options = {});

}  // namespace functional
}  // namespace astern::nn
#pragma GCC visibility pop
