// A Llama-style decoder with published weights that stay as they are, and low-rank adapters (LoRA) that learn.
#pragma once

#include <astern/astern.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "text_file.h"

namespace llama {

namespace fs = std::filesystem;
using astern::Tensor;

/// Calls `read` with the file's JSON. An error in either names the file.
template <class Read>
auto read_json(const fs::path& path, const Read& read) try {
  return read(nlohmann::json::parse(text_file::read(path)));
} catch (const nlohmann::json::exception& error) {
  throw std::runtime_error(path.string() + ": " + error.what());
}

struct Config {
  static Config of(const fs::path& folder) {
    const fs::path path = folder / "config.json";
    return read_json(path, [&](const nlohmann::json& json) {
      const auto expect = [&](const char* key, const nlohmann::json& wanted) {
        if (json.value(key, wanted) != wanted)
          throw std::runtime_error(path.string() + ": " + key + " is " + json[key].dump() + ", but only " +
                                   wanted.dump() + " is supported");
      };
      expect("model_type", "llama");
      expect("hidden_act", "silu");
      expect("rope_scaling", nullptr);
      expect("attention_bias", false);
      expect("mlp_bias", false);
      const nlohmann::json& rope = json.contains("rope_parameters") ? json["rope_parameters"] : json;
      if (rope.value("rope_type", "default") != "default") expect("rope_parameters", nullptr);
      const int64_t heads = json.at("num_attention_heads");
      if (heads < 1) throw std::runtime_error(path.string() + ": num_attention_heads must be at least 1");
      return Config{json.at("num_hidden_layers"), heads, json.value("num_key_value_heads", heads),
                    json.at("rms_norm_eps"), rope.value("rope_theta", 1e4)};
    });
  }

  int64_t layers, heads, key_heads;
  double eps, theta;
};

/// Only the adapters are parameters, so only they are trained and saved. They are float32, whatever the weights are.
class Model : public astern::nn::Module {
 public:
  Model(const fs::path& folder, int64_t rank, const astern::TensorOptions& options) : config_(Config::of(folder)) {
    const fs::path index = folder / "model.safetensors.index.json";
    source_ = fs::exists(index) ? index : folder / "model.safetensors";
    weights_ = astern::safetensors::load_file(source_);
    for (auto& [name, weight] : weights_) weight = weight.to(options);
    for (int64_t layer = 0; layer < config_.layers; ++layer) {
      for (const std::string projection : {"q_proj", "v_proj"}) {
        const std::string name = prefix_of(layer) + "self_attn." + projection, own = projection + std::to_string(layer);
        const Tensor& frozen = weight(name);
        // The second factor starts as zero, so the model starts as the published one.
        const Tensor down = astern::randn({rank, frozen.size(1)}, options.device()) / std::sqrt(frozen.size(1));
        adapters_[name] = {register_parameter(own + "_down", down),
                           register_parameter(own + "_up", astern::zeros({frozen.size(0), rank}, options.device()))};
      }
    }
  }

  /// `[batch, length]` tokens to `[batch, length, width]` features. With narrow weights it needs autocast.
  Tensor features(const Tensor& tokens) const {
    Tensor h = astern::embedding(weight("model.embed_tokens"), tokens);
    const Rotation rotation = rotation_for(h);
    for (int64_t layer = 0; layer < config_.layers; ++layer) {
      const std::string prefix = prefix_of(layer);
      h = h + attention(prefix + "self_attn.", normalize(prefix + "input_layernorm", h), rotation);
      const Tensor x = normalize(prefix + "post_attention_layernorm", h);
      const Tensor gated = astern::silu(project(prefix + "mlp.gate_proj", x)) * project(prefix + "mlp.up_proj", x);
      h = h + project(prefix + "mlp.down_proj", gated);
    }
    return normalize("model.norm", h);
  }

  Tensor logits(const Tensor& features) const {
    return project(weights_.contains("lm_head.weight") ? "lm_head" : "model.embed_tokens", features);
  }

 private:
  struct Adapter {
    Tensor down, up;
  };
  struct Rotation {
    Tensor operator()(const Tensor& x) const {
      const std::vector<Tensor> halves = x.chunk(2, -1);
      return x * cos + astern::cat({-halves[1], halves[0]}, -1) * sin;
    }

    Tensor cos, sin;
  };

  static std::string prefix_of(int64_t layer) { return "model.layers." + std::to_string(layer) + "."; }

  const Tensor& weight(const std::string& name) const {
    const auto found = weights_.find(name + ".weight");
    if (found == weights_.end()) throw std::runtime_error(source_.string() + ": there is no " + name + ".weight");
    return found->second;
  }

  Tensor project(const std::string& name, const Tensor& x) const {
    const Tensor y = astern::linear(x, weight(name));
    const auto adapter = adapters_.find(name);
    return adapter == adapters_.end() ? y
                                      : y + astern::linear(astern::linear(x, adapter->second.down), adapter->second.up);
  }

  Tensor normalize(const std::string& name, const Tensor& x) const {
    return weight(name) * astern::rms_norm(x, {x.size(-1)}, astern::nullopt, config_.eps).to(x.dtype());
  }

  // The angles need float32.
  Rotation rotation_for(const Tensor& h) const {
    const int64_t width = weight(prefix_of(0) + "self_attn.q_proj").size(0) / config_.heads;
    const astern::TensorOptions floats = h.options().dtype(astern::kFloat32);
    const Tensor rates = astern::pow(config_.theta, astern::arange(0, width, 2, floats) / width).reciprocal();
    const Tensor angles = astern::outer(astern::arange(h.size(1), floats), rates).repeat({1, 2});
    return {angles.cos().to(h.dtype()), angles.sin().to(h.dtype())};
  }

  Tensor attention(const std::string& prefix, const Tensor& x, const Rotation& rotate) const {
    const auto heads = [&](const char* name, int64_t count) {
      return project(prefix + name, x).view({x.size(0), x.size(1), count, -1}).transpose(1, 2);
    };
    const Tensor query = rotate(heads("q_proj", config_.heads)), key = rotate(heads("k_proj", config_.key_heads));
    const Tensor mixed = astern::scaled_dot_product_attention(query, key, heads("v_proj", config_.key_heads), {}, 0,
                                                              /*is_causal=*/true, {}, /*enable_gqa=*/true);
    return project(prefix + "o_proj", mixed.transpose(1, 2).flatten(2));
  }

  Config config_;
  fs::path source_;
  std::map<std::string, Tensor> weights_;
  std::map<std::string, Adapter> adapters_;
};

}  // namespace llama
