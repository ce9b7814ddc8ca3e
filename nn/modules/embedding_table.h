// What `Embedding` and `EmbeddingBag` share. The options of both have the fields that are used here.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "astern/nn/module.h"
#include "core/check.h"
#include "core/layout.h"

namespace astern::nn::table {

/// The shape of `weight`. Throws, naming `op`, unless it is a matrix.
IntArrayRef sizes_of(std::string_view op, const Tensor& weight);

/// `padding_idx` counted from the start. Throws, naming `op`, if there is no such row.
std::optional<int64_t> padding_row(std::string_view op, std::optional<int64_t> padding_idx, int64_t rows);

/// Fills `weight` with standard normal samples, and the padding row with zeros.
void draw(const Tensor& weight, std::optional<int64_t> padding_idx);

/// Checks the options, and registers the weight that they ask for. `old` is the layer's current weight. In a clone that
/// is still the original's weight, so if it came from the `_weight` option, a copy is registered instead.
template <class Options>
Tensor register_weight(std::string_view layer, Module& module, Options& options, const Tensor& old) {
  const Dims sizes{options.num_embeddings(), options.embedding_dim()};
  if (sizes[0] < 0 || sizes[1] < 0) fail("{}: cannot make a table of shape {}", layer, sizes);
  checked_numel(sizes, layer);
  if (options.sparse()) fail("{}: there are no sparse gradients. Leave `sparse` off", layer);
  options.padding_idx(padding_row(layer, options.padding_idx(), sizes[0]));
  Tensor weight = options._weight();
  if (!weight.defined()) {
    weight = empty(sizes);
    draw(weight, options.padding_idx());
  } else if (weight.sizes() != sizes) {
    fail("{}: _weight has shape {}, but the table has shape {}", layer, weight.sizes(), sizes);
  }
  if (!old.is_same(weight)) return module.register_parameter("weight", weight);
  options._weight(old.detach().clone());
  return module.register_parameter("weight", options._weight(), old.requires_grad());
}

/// `target`, with the fields that decide a look-up taken from `source`.
template <class Target, class Source>
Target with_look_up(Target target, const Source& source) {
  return target.padding_idx(source.padding_idx())
      .max_norm(source.max_norm())
      .norm_type(source.norm_type())
      .scale_grad_by_freq(source.scale_grad_by_freq())
      .sparse(source.sparse());
}

/// Implements `from_pretrained`: makes a layer from `options`, with `embeddings` as its weight, and with the look-up
/// options and `freeze` taken from `given`.
template <class Holder, class Options, class Given>
Holder pretrained(const Options& options, const Tensor& embeddings, const Given& given) {
  Holder layer(with_look_up(options, given)._weight(embeddings));
  layer->weight.set_requires_grad(!given.freeze());
  return layer;
}

inline std::string describe_padding(std::optional<int64_t> padding_idx) {
  return padding_idx ? fmt::format(", padding_idx={}", *padding_idx) : "";
}

/// The text of the options about norms and gradients that are not at their defaults.
template <class Options>
std::string describe_scaling(const Options& options) {
  std::string text;
  if (options.max_norm()) text += fmt::format(", max_norm={:g}", *options.max_norm());
  if (options.norm_type() != 2) text += fmt::format(", norm_type={:g}", options.norm_type());
  if (options.scale_grad_by_freq()) text += ", scale_grad_by_freq=true";
  return text;
}

}  // namespace astern::nn::table
