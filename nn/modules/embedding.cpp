#include "astern/nn/modules/embedding.h"

#include <ostream>

#include "astern/engine/ops/tensor_index.h"
#include "astern/nn/init.h"
#include "engine/fused.h"
#include "nn/modules/embedding_table.h"

namespace astern::nn {
namespace {

// Scales down the indexed rows whose norm exceeds `max_norm`. A row that is indexed twice is written twice, with the
// same value.
void limit_norms(const Tensor& weight, const Tensor& indices, double max_norm, double norm_type) {
  constexpr auto limited = [](const Tensor& rows, const Tensor& max_norm, double norm_type) {
    const Tensor norms = rows.norm(norm_type, -1, true);
    return where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows);
  };
  const NoGradGuard no_grad;
  const Tensor rows = engine::fused(limited, embedding(weight, indices), Scalar(max_norm), norm_type);
  weight.index_put_({indices.to(kInt64)}, rows);
}

}  // namespace

IntArrayRef table::sizes_of(std::string_view op, const Tensor& weight) {
  const IntArrayRef sizes = engine::array_of(weight, op).sizes();
  if (sizes.size() != 2) fail("{}: the weight must be a matrix, but has shape {}", op, sizes);
  return sizes;
}

std::optional<int64_t> table::padding_row(std::string_view op, std::optional<int64_t> padding_idx, int64_t rows) {
  if (!padding_idx) return std::nullopt;
  if (*padding_idx < -rows || *padding_idx >= rows) {
    fail("{}: padding_idx {} is no row of a table with {}", op, *padding_idx, rows);
  }
  return *padding_idx < 0 ? *padding_idx + rows : *padding_idx;
}

void table::draw(const Tensor& weight, std::optional<int64_t> padding_idx) {
  init::normal_(weight);
  if (padding_idx) weight.detach()[*padding_idx].zero_();
}

EmbeddingImpl::EmbeddingImpl(EmbeddingOptions options) : options(std::move(options)) { EmbeddingImpl::reset(); }

void EmbeddingImpl::reset() { weight = table::register_weight("Embedding", *this, options, weight); }

void EmbeddingImpl::reset_parameters() { table::draw(weight, options.padding_idx()); }

Tensor EmbeddingImpl::forward(const Tensor& indices) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, indices);
  return functional::embedding(indices, weight, table::with_look_up(functional::EmbeddingFuncOptions(), options));
}

void EmbeddingImpl::pretty_print(std::ostream& out) const {
  out << fmt::format("torch::nn::Embedding(num_embeddings={}, embedding_dim={}{}{})", options.num_embeddings(),
                     options.embedding_dim(), table::describe_padding(options.padding_idx()),
                     table::describe_scaling(options));
}

Embedding Embedding::from_pretrained(const Tensor& embeddings, const EmbeddingFromPretrainedOptions& options) {
  const IntArrayRef sizes = table::sizes_of("Embedding::from_pretrained", embeddings);
  return table::pretrained<Embedding>(EmbeddingOptions(sizes[0], sizes[1]), embeddings, options);
}

Tensor functional::embedding(const Tensor& input, const Tensor& weight, const EmbeddingFuncOptions& options) {
  const int64_t rows = table::sizes_of("embedding", weight)[0];
  const int64_t padding = table::padding_row("embedding", options.padding_idx(), rows).value_or(-1);
  if (options.max_norm() && !options.sparse()) limit_norms(weight, input, *options.max_norm(), options.norm_type());
  return astern::embedding(weight, input, padding, options.scale_grad_by_freq(), options.sparse());
}

}  // namespace astern::nn
