// The models whose time goes to large tensors.
#include "bench/models/models.h"

namespace models {
namespace {

namespace F = torch::nn::functional;

Tensor images(const Tensor& x, Sizes& size) {
  return size("channels_last", 0) != 0 ? x.contiguous(torch::MemoryFormat::ChannelsLast) : x;
}

void lay_out_filters(nn::Module& module, Sizes& size) {
  for (const Tensor& parameter : module.parameters()) {
    if (parameter.dim() == 4) parameter.set_data(images(parameter.detach(), size));
  }
}

nn::Conv2d conv(int64_t in, int64_t out, int64_t kernel, int64_t stride = 1, int64_t groups = 1) {
  return nn::Conv2d(nn::Conv2dOptions(in, out, kernel).stride(stride).padding(kernel / 2).groups(groups).bias(false));
}

// A module whose forward adds or ignores a shortcut.
struct ResidualImpl : nn::Module {
  ResidualImpl(const nn::Sequential& main_path, const nn::Sequential& side_path, bool has_relu)
      : body(register_module("body", main_path)),
        shortcut(register_module("shortcut", side_path)),
        ends_in_relu(has_relu) {}
  Tensor forward(const Tensor& x) {
    Tensor y = body->forward(x);
    Tensor skip = shortcut->is_empty() ? x : shortcut->forward(x);
    if (y.sizes() == skip.sizes()) y += skip;
    return ends_in_relu ? torch::relu(y) : y;
  }
  nn::Sequential body, shortcut;
  bool ends_in_relu;
};
TORCH_MODULE(Residual);

Step classify(nn::Sequential net, int64_t width, Sizes& size) {
  const int64_t batch = size("batch", 8), side = size("side", 128);
  net->push_back(nn::AdaptiveAvgPool2d(1));
  net->push_back(nn::Flatten());
  net->push_back(nn::Linear(width, 10));
  Source source(torch::kCPU);
  initialise(*net, source);
  lay_out_filters(*net, size);
  Tensor x = images(source.uniform({batch, 3, side, side}), size), y = source.labels({batch}, 10);
  return sgd(net->parameters(), [=]() mutable { return F::cross_entropy(net->forward(x), y); });
}

// A decoder with RMS norm, rotary positions and a gated MLP, tied to its embedding.
Step decoder(int64_t tokens, int64_t wide, int64_t layers, int64_t words) {
  const int64_t heads = wide / 64, inner = wide * 8 / 3 / 8 * 8;
  Source source(torch::kCPU);
  Tensors p{source.uniform({words, wide}, 0.05)};
  for (int64_t i = 0; i < layers; ++i) {
    for (const Tensor& t : {1 + source.uniform({wide}, 0.1), source.weight({wide, wide}), source.weight({wide, wide}),
                            source.weight({wide, wide}), source.weight({wide, wide}), 1 + source.uniform({wide}, 0.1),
                            source.weight({inner, wide}), source.weight({inner, wide}), source.weight({wide, inner})})
      p.push_back(t);
  }
  for (const Tensor& t : p) t.requires_grad_();
  Tensor x = source.labels({1, tokens}, words), y = source.labels({tokens}, words);
  Tensor angles = torch::outer(torch::arange(tokens).to(torch::kFloat32),
                               torch::exp(torch::arange(32).to(torch::kFloat32) * -0.29));
  Tensor cos = torch::cat({angles, angles}, -1).cos(), sin = torch::cat({angles, angles}, -1).sin();
  return adam(p, [=] {
    auto norm = [](const Tensor& h, const Tensor& gain) {
      return h * torch::rsqrt(h.pow(2).mean(-1, true) + 1e-5) * gain;
    };
    auto split = [&](const Tensor& h) { return h.view({1, tokens, heads, 64}).transpose(1, 2); };
    auto rotate = [&](const Tensor& h) {
      return h * cos + torch::cat({-h.slice(-1, 32), h.slice(-1, 0, 32)}, -1) * sin;
    };
    Tensor h = torch::embedding(p[0], x);
    for (int64_t i = 0; i < layers; ++i) {
      const Tensor* b = &p[1 + 9 * i];
      Tensor in = norm(h, b[0]);
      Tensor mixed = torch::scaled_dot_product_attention(rotate(split(torch::linear(in, b[1]))),
                                                         rotate(split(torch::linear(in, b[2]))),
                                                         split(torch::linear(in, b[3])), {}, 0.0, true);
      h = h + torch::linear(mixed.transpose(1, 2).reshape({1, tokens, wide}), b[4]);
      in = norm(h, b[5]);
      h = h + torch::linear(torch::silu(torch::linear(in, b[6])) * torch::linear(in, b[7]), b[8]);
    }
    return F::cross_entropy(torch::linear(h, p[0]).view({-1, words}), y);
  });
}

}  // namespace

// ResNet-18.
Step resnet(Sizes& size) {
  int64_t in = 64;
  nn::Sequential net(conv(3, in, 7, 2), nn::BatchNorm2d(in), nn::ReLU(nn::ReLUOptions(true)),
                     nn::MaxPool2d(nn::MaxPool2dOptions(3).stride(2).padding(1)));
  for (int64_t out : {64, 64, 128, 128, 256, 256, 512, 512}) {
    const int64_t stride = out == in ? 1 : 2;
    nn::Sequential body(conv(in, out, 3, stride), nn::BatchNorm2d(out), nn::ReLU(nn::ReLUOptions(true)),
                        conv(out, out, 3), nn::BatchNorm2d(out));
    net->push_back(
        Residual(body, out == in ? nn::Sequential() : nn::Sequential(conv(in, out, 1, 2), nn::BatchNorm2d(out)), true));
    in = out;
  }
  return classify(net, in, size);
}

// Inverted residuals with depthwise convolutions, as in MobileNetV2.
Step mobilenet(Sizes& size) {
  int64_t in = 16;
  nn::Sequential net(conv(3, in, 3, 2), nn::BatchNorm2d(in), nn::ReLU6());
  for (int64_t out : {24, 24, 32, 32, 64, 64, 64}) {
    const int64_t wide = 6 * in;
    nn::Sequential body(conv(in, wide, 1), nn::BatchNorm2d(wide), nn::ReLU6(),
                        conv(wide, wide, 3, out == in ? 1 : 2, wide), nn::BatchNorm2d(wide), nn::ReLU6(),
                        conv(wide, out, 1), nn::BatchNorm2d(out));
    net->push_back(Residual(body, nn::Sequential(), false));
    in = out;
  }
  return classify(net, in, size);
}

// A denoising U-Net with group norm.
Step unet(Sizes& size) {
  const int64_t w = size("width", 32), n = size("batch", 4), side = size("side", 64);
  auto block = [](int64_t in, int64_t out) {
    return nn::Sequential(conv(in, out, 3), nn::GroupNorm(8, out), nn::SiLU(), conv(out, out, 3), nn::GroupNorm(8, out),
                          nn::SiLU());
  };
  auto a = block(3, w), b = block(w, 2 * w), c = block(2 * w, 2 * w), d = block(4 * w, w), e = block(2 * w, w);
  nn::ConvTranspose2d up(nn::ConvTranspose2dOptions(w, w, 4).stride(2).padding(1));
  auto head = conv(w, 3, 1);
  nn::ModuleList all(a, b, c, d, e, up, head);
  Source source(torch::kCPU);
  initialise(*all, source);
  lay_out_filters(*all, size);
  Tensor x = images(source.uniform({n, 3, side, side}), size), noise = images(source.uniform({n, 3, side, side}), size);
  return adam(all->parameters(), [=]() mutable {
    Tensor top = a->forward(x + noise), middle = b->forward(torch::avg_pool2d(top, 2));
    Tensor low = F::interpolate(c->forward(torch::avg_pool2d(middle, 2)), F::InterpolateFuncOptions()
                                                                              .scale_factor(std::vector<double>{2, 2})
                                                                              .mode(torch::kNearest)
                                                                              .recompute_scale_factor(false));
    Tensor high = up(d->forward(torch::cat({low, middle}, 1)));
    return F::mse_loss(head(e->forward(torch::cat({high, top}, 1))), noise);
  });
}

Step llama(Sizes& size) { return decoder(size("tokens", 256), size("width", 768), 2, size("words", 16000)); }
Step context(Sizes& size) { return decoder(size("tokens", 4096), size("width", 128), 2, 256); }

// The LSTM module.
Step sequence(Sizes& size) {
  const int64_t n = size("batch", 32), steps = size("steps", 100), wide = size("width", 256);
  nn::LSTM lstm(nn::LSTMOptions(64, wide).num_layers(2).batch_first(true));
  nn::Linear head(wide, 32);
  nn::ModuleList all(lstm, head);
  Source source(torch::kCPU);
  initialise(*all, source);
  Tensor x = source.uniform({n, steps, 64}), y = source.labels({n * steps}, 32);
  return adam(all->parameters(),
              [=]() mutable { return F::cross_entropy(head(std::get<0>(lstm(x))).reshape({-1, 32}), y); });
}

// Message passing over a graph's edges.
Step graph(Sizes& size) {
  const int64_t nodes = size("nodes", 10000), edges = size("edges", 100000), wide = size("width", 64);
  nn::Linear a(wide, wide), b(wide, wide), c(wide, wide), head(wide, 7);
  nn::ModuleList all(a, b, c, head);
  Source source(torch::kCPU);
  initialise(*all, source);
  Tensor x = source.uniform({nodes, wide}), from = source.labels({edges}, nodes), to = source.labels({edges}, nodes);
  Tensor strength = source.uniform({edges, 1}, 0.3), y = source.labels({nodes}, 7);
  return adam(all->parameters(), [=]() mutable {
    Tensor h = x;
    for (auto* layer : {&a, &b, &c}) {
      Tensor messages = (*layer)(h).index_select(0, from) * strength;
      h = h + torch::zeros_like(h).index_add(0, to, messages).relu();
    }
    return F::cross_entropy(head(h), y);
  });
}

// Large embedding tables, of which a step touches few rows.
Step recommender(Sizes& size) {
  const int64_t rows = size("rows", 100000), n = size("batch", 1024);
  nn::Embedding users(rows, 64), items(rows, 64);
  nn::Sequential top(nn::Linear(128, 128), nn::ReLU(), nn::Linear(128, 1));
  nn::ModuleList all(users, items, top);
  Source source(torch::kCPU);
  initialise(*all, source);
  Tensor u = source.labels({n}, rows), i = source.labels({n}, rows), y = source.labels({n, 1}, 2).to(torch::kFloat32);
  return adam(all->parameters(), [=]() mutable {
    return F::binary_cross_entropy_with_logits(top->forward(torch::cat({users(u), items(i)}, 1)), y);
  });
}

}  // namespace models
