// GPT-2, without dropout. Its tensors have the names of the published ones.
#pragma once

#include <astern/astern.h>

#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace gpt {

namespace nn = astern::nn;
using astern::Tensor;

constexpr int64_t kHeadWidth = 64;

struct Shape {
  int64_t layers;
  int64_t width;      // A multiple of `kHeadWidth`.
  int64_t positions;  // The most tokens that it can see at once.
  int64_t vocabulary;
};

struct Attention : nn::Module {
  explicit Attention(int64_t width)
      : c_attn(register_module("c_attn", nn::Linear(width, 3 * width))),
        c_proj(register_module("c_proj", nn::Linear(width, width))) {}

  Tensor forward(const Tensor& x) {
    // Queries, keys and values, each of [batch, heads, tokens, kHeadWidth].
    const std::vector<Tensor> qkv = c_attn(x).unflatten(2, {3, -1, kHeadWidth}).permute({2, 0, 3, 1, 4}).unbind();
    const Tensor heads = astern::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {}, 0, /*is_causal=*/true);
    return c_proj(heads.transpose(1, 2).flatten(2));
  }

  nn::Linear c_attn, c_proj;
};

struct Mlp : nn::Module {
  explicit Mlp(int64_t width)
      : c_fc(register_module("c_fc", nn::Linear(width, 4 * width))),
        c_proj(register_module("c_proj", nn::Linear(4 * width, width))) {}

  Tensor forward(const Tensor& x) { return c_proj(astern::gelu(c_fc(x), "tanh")); }

  nn::Linear c_fc, c_proj;
};

struct Block : nn::Module {
  explicit Block(int64_t width)
      : ln_1(register_module("ln_1", nn::LayerNorm(nn::LayerNormOptions({width})))),
        ln_2(register_module("ln_2", nn::LayerNorm(nn::LayerNormOptions({width})))),
        attn(register_module("attn", std::make_shared<Attention>(width))),
        mlp(register_module("mlp", std::make_shared<Mlp>(width))) {}

  Tensor forward(Tensor x) {
    x = x + attn->forward(ln_1(x));
    return x + mlp->forward(ln_2(x));
  }

  nn::LayerNorm ln_1, ln_2;
  std::shared_ptr<Attention> attn;
  std::shared_ptr<Mlp> mlp;
};

struct Model : nn::Module {
  explicit Model(const Shape& shape) : shape(shape) {
    if (shape.width % kHeadWidth != 0) {
      throw std::runtime_error("the width must be a multiple of 64, not " + std::to_string(shape.width));
    }
    for (int64_t i = 0; i < shape.layers; ++i) blocks->push_back(std::make_shared<Block>(shape.width));
    for (const auto& [name, parameter] : named_parameters().pairs()) {
      // Each block adds two terms to one sum, so those start smaller in a deeper model.
      const double deviation = name.ends_with("c_proj.weight") ? 0.02 / std::sqrt(2 * shape.layers) : 0.02;
      if (parameter.dim() == 2) nn::init::normal_(parameter, 0, deviation);
      if (name.ends_with("bias")) nn::init::zeros_(parameter);
    }
  }

  /// From [batch, tokens] to [batch, tokens, width].
  Tensor features(const Tensor& tokens) {
    Tensor x = wte(tokens) + wpe->weight.narrow(0, 0, tokens.size(1));
    for (size_t i = 0; i < blocks->size(); ++i) x = blocks->at<Block>(i).forward(x);
    return ln_f(x);
  }

  /// A score for each token that might come next. The head is tied to the embedding.
  Tensor logits(const Tensor& features) { return astern::linear(features, wte->weight); }

  Shape shape;
  nn::Embedding wte = register_module("wte", nn::Embedding(shape.vocabulary, shape.width));
  nn::Embedding wpe = register_module("wpe", nn::Embedding(shape.positions, shape.width));
  nn::ModuleList blocks{register_module("h", nn::ModuleList())};
  nn::LayerNorm ln_f = register_module("ln_f", nn::LayerNorm(nn::LayerNormOptions({shape.width})));
};

/// Reads a file in Hugging Face's layout, and takes the model's shape from its tensors.
inline std::shared_ptr<Model> load_published(const std::string& path) {
  std::map<std::string, Tensor> state;
  int64_t layers = 0;
  for (const auto& [key, tensor] : astern::safetensors::load_file(path)) {
    std::string name = key.starts_with("transformer.") ? key.substr(key.find('.') + 1) : key;
    if (name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias")) continue;  // Causal masks.
    if (name.ends_with(".ln_1.weight")) ++layers;
    if (name == "lm_head.weight") name = "wte.weight";
    if (state.contains(name) && !state[name].equal(tensor)) {
      throw std::runtime_error(path + ": the head differs from the embedding, but GPT-2 ties the two");
    }
    // Their `Conv1D` is a `Linear` whose weight is transposed.
    state[name] = name.starts_with("h.") && tensor.dim() == 2 ? tensor.t() : tensor;
  }
  const Tensor wte = state["wte.weight"], wpe = state["wpe.weight"];
  const auto is_matrix = [](const Tensor& tensor) { return tensor.defined() && tensor.dim() == 2; };
  if (!is_matrix(wte) || !is_matrix(wpe)) {
    throw std::runtime_error(path + ": these are not GPT-2's weights, which have matrices wte.weight and wpe.weight");
  }
  auto model = std::make_shared<Model>(
      Shape{.layers = layers, .width = wte.size(1), .positions = wpe.size(0), .vocabulary = wte.size(0)});
  model->load_state_dict(state);
  return model;
}

}  // namespace gpt
