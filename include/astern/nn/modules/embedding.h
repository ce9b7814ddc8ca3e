#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <utility>

#include "astern/nn/arg.h"
#include "astern/nn/module.h"

#pragma GCC visibility push(default)
namespace astern::nn {

/// A table of `num_embeddings` rows, each `embedding_dim` wide.
struct EmbeddingOptions {
  EmbeddingOptions(int64_t num_embeddings, int64_t embedding_dim)
      : num_embeddings_(num_embeddings), embedding_dim_(embedding_dim) {}

  ASTERN_ARG(int64_t, num_embeddings);
  ASTERN_ARG(int64_t, embedding_dim);
  /// A row that starts as zeros, and gets no gradient. A negative one counts from the end.
  ASTERN_ARG(std::optional<int64_t>, padding_idx);
  /// A row that is looked up is first scaled down, in the weight itself, until its `norm_type`-norm is at most this.
  ASTERN_ARG(std::optional<double>, max_norm);
  ASTERN_ARG(double, norm_type) = 2;
  /// Whether a row's gradient is divided by the number of its uses.
  ASTERN_ARG(bool, scale_grad_by_freq) = false;
  /// There are no sparse gradients, so this throws if it is set.
  ASTERN_ARG(bool, sparse) = false;
  /// The tensor to use as the weight, in place of a random one.
  ASTERN_ARG(Tensor, _weight);
};

/// For `Embedding::from_pretrained`, which takes the sizes from its matrix.
struct EmbeddingFromPretrainedOptions {
  /// Whether the weight is left out of training.
  ASTERN_ARG(bool, freeze) = true;
  /// As in `EmbeddingOptions`, but the padding row keeps its values.
  ASTERN_ARG(std::optional<int64_t>, padding_idx);
  ASTERN_ARG(std::optional<double>, max_norm);
  ASTERN_ARG(double, norm_type) = 2;
  ASTERN_ARG(bool, scale_grad_by_freq) = false;
  ASTERN_ARG(bool, sparse) = false;
};

/// A table that maps integers of any shape to `[..., embedding_dim]`.
class EmbeddingImpl : public Cloneable<EmbeddingImpl> {
 public:
  EmbeddingImpl(int64_t num_embeddings, int64_t embedding_dim)
      : EmbeddingImpl(EmbeddingOptions(num_embeddings, embedding_dim)) {}
  explicit EmbeddingImpl(EmbeddingOptions options);

  Tensor forward(const Tensor& indices);

  /// Draws the weight anew, from the standard normal distribution.
  void reset_parameters();
  void reset() override;
  void pretty_print(std::ostream& out) const override;

  EmbeddingOptions options;
  Tensor weight;  ///< `[num_embeddings, embedding_dim]`.
};

/// The holder of an `EmbeddingImpl`.
class Embedding : public ModuleHolder<EmbeddingImpl> {
 public:
  using ModuleHolder::ModuleHolder;
  using Impl = EmbeddingImpl;

  /// A table whose weight is the matrix `embeddings` itself.
  static Embedding from_pretrained(const Tensor& embeddings, const EmbeddingFromPretrainedOptions& options = {});
};

namespace functional {

/// See `EmbeddingOptions`.
struct EmbeddingFuncOptions {
  ASTERN_ARG(std::optional<int64_t>, padding_idx);
  ASTERN_ARG(std::optional<double>, max_norm);
  ASTERN_ARG(double, norm_type) = 2;
  ASTERN_ARG(bool, scale_grad_by_freq) = false;
  ASTERN_ARG(bool, sparse) = false;
};

/// The op `astern::embedding` takes these two tensors in the other order.
Tensor embedding(const Tensor& input, const Tensor& weight, const EmbeddingFuncOptions& options = {});

}  // namespace functional
}  // namespace astern::nn
#pragma GCC visibility pop
