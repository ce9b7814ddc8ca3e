// Random models at large, odd sizes, where tiles, threads and layouts come into play. Each must give the same bits on
// any number of threads, and the same values in every mode and in float64.
#include <functional>
#include <random>

#include "test/support/autograd.h"

namespace astern::test {
namespace {

using Sizes = std::vector<int64_t>;
using Tensors = std::vector<Tensor>;

class Model {
 public:
  Model(uint64_t seed, Dtype dtype) : random_(seed), dtype_(dtype) {
    manual_seed(seed);
    constexpr std::array kFamilies{&Model::images, &Model::transformer, &Model::images, &Model::graph,
                                   &Model::recurrent};
    (this->*kFamilies[seed % kFamilies.size()])();
  }

  /// The output, and then the gradients.
  Tensors step() const {
    manual_seed(1);
    Tensor x = parameters_[0];
    for (const Layer& layer : layers_) x = layer(x);
    const Tensor loss = (x * arange(x.numel()).remainder(7).sub(3).to(dtype_).view(x.sizes())).sum();
    Tensors results = autograd::grad({loss}, parameters_);
    results.insert(results.begin(), x.detach());
    return results;
  }

 private:
  using Layer = std::function<Tensor(const Tensor&)>;

  int64_t between(int64_t least, int64_t most) { return least + static_cast<int64_t>(random_() % (most - least + 1)); }
  bool one_in(int64_t count) { return between(1, count) == 1; }

  Tensor parameter(IntArrayRef sizes, int64_t fan_in = 1, MemoryFormat format = MemoryFormat::Contiguous) {
    return parameters_.emplace_back((randn(sizes) / std::sqrt(fan_in)).to(dtype_).contiguous(format).requires_grad_());
  }
  MemoryFormat any_format() { return one_in(3) ? MemoryFormat::ChannelsLast : MemoryFormat::Contiguous; }

  void add_linear(int64_t inputs, int64_t outputs) {
    const Tensor weight = parameter({outputs, inputs}, inputs), bias = parameter({outputs});
    layers_.emplace_back([=](const Tensor& x) { return linear(x, weight, bias).tanh(); });
  }

  // Returns the number of channels afterwards.
  int64_t add_convolution(int64_t inputs) {
    const bool is_depthwise = one_in(5), is_transposed = !is_depthwise && one_in(6);
    const int64_t groups = is_depthwise ? inputs : 1, outputs = is_depthwise ? inputs : 3 * between(3, 27);
    const int64_t taps = one_in(2) ? 3 : between(1, 5), stride = one_in(4) ? 2 : 1, dilation = one_in(6) ? 2 : 1;
    const Sizes sizes =
        is_transposed ? Sizes{inputs, outputs, taps, taps} : Sizes{outputs, inputs / groups, taps, taps};
    const Tensor weight = parameter(sizes, inputs / groups * taps * taps, any_format());
    layers_.emplace_back([=](const Tensor& x) {
      return convolution(x, weight, {}, stride, taps / 2 * dilation, dilation, is_transposed, 0, groups);
    });
    return outputs;
  }

  void images() {
    int64_t channels = 3 * between(1, 12);
    parameter({between(1, 5), channels, between(17, 45), between(17, 70)}, 1, any_format());
    for (int block = 0; block < 3; ++block) {
      channels = add_convolution(channels);
      const Tensor gain = parameter({channels}), bias = parameter({channels});
      const bool is_by_group = one_in(2), pools = one_in(4);
      layers_.emplace_back([=](const Tensor& x) {
        const Tensor y = silu(is_by_group ? group_norm(x, 3, gain, bias)
                                          : batch_norm(x, gain, bias, {}, {}, true, 0.1, 1e-5, false));
        return pools ? avg_pool2d(y, 3, 2, 1) : y;
      });
    }
  }

  void transformer() {
    const int64_t batch = between(1, 2), length = between(130, 600), width = between(9, 70);
    const int64_t shared = between(1, 2), heads = shared * between(1, 3);
    parameter({batch, length, heads * width});
    for (int block = 0; block < 2; ++block) {
      const int64_t all = heads * width, masking = between(0, 3);
      const Tensor weight = parameter({(heads + 2 * shared) * width, all}, all), gain = parameter({all});
      const Tensor mask = masking == 2   ? rand({batch, 1, 1, length}) < 0.7
                          : masking == 3 ? randn({length, length}).to(dtype_)
                                         : Tensor();
      const double dropout = one_in(3) ? 0.2 : 0;
      layers_.emplace_back([=](const Tensor& x) {
        const Tensors parts = linear(layer_norm(x, {all}, gain), weight)
                                  .view({batch, length, -1, width})
                                  .transpose(1, 2)
                                  .split_with_sizes({heads, shared, shared}, 1);
        const Tensor mixed =
            scaled_dot_product_attention(parts[0], parts[1], parts[2], mask, dropout, masking == 1, {}, true);
        return x + mixed.transpose(1, 2).flatten(2);
      });
    }
  }

  void graph() {
    const int64_t nodes = between(1000, 9000), edges = between(20'000, 60'000);
    int64_t width = between(2, 4);
    parameter({nodes, width});
    const Tensor from = randint(nodes, {edges}, kInt64), to = randint(nodes, {edges}, kInt64),
                 strength = parameter({edges, 1}, 20);
    for (int block = 0; block < 3; ++block) {
      layers_.emplace_back([=](const Tensor& x) {
        const Tensor gap = x.index({to}) - x.index_select(0, from);
        return x.index_add(0, to, gap * strength / (1 + gap.square().sum(1, true)).sqrt());
      });
      const int64_t inputs = std::exchange(width, between(2, 90));
      add_linear(inputs, width);
    }
  }

  void recurrent() {
    const int64_t batch = between(1, 53), inputs = between(5, 70), width = between(30, 130);
    parameter({between(9, 40), batch, inputs});
    const Tensors state{parameter({2, batch, width}), parameter({2, batch, width})};
    Tensors weights;
    for (int direction = 0; direction < 2; ++direction) {
      weights.insert(weights.end(), {parameter({4 * width, inputs}, inputs), parameter({4 * width, width}, width),
                                     parameter({4 * width}, 9), parameter({4 * width}, 9)});
    }
    layers_.emplace_back([=](const Tensor& x) {
      const auto [output, h, c] = lstm(x, state, weights, true, 1, 0, true, true, false);
      return output + cat({h[0], c[1]}, 1);
    });
    add_linear(2 * width, between(1, 40));
  }

  std::mt19937_64 random_;
  Dtype dtype_;
  Tensors parameters_;  // The first is the input.
  std::vector<Layer> layers_;
};

Tensors on_threads(int count, const std::function<Tensors()>& step) {
  const std::shared_ptr<void> restore(nullptr, [before = get_num_threads()](void*) { set_num_threads(before); });
  set_num_threads(count);
  return step();
}

/// The largest error of any element, as a share of the largest element of its tensor, or of 1 if that is more.
double worst_error(const Tensors& actual, const Tensors& expected) {
  REQUIRE(actual.size() == expected.size());
  Tensors errors;
  for (size_t i = 0; i < actual.size(); ++i)
    errors.push_back(((actual[i] - expected[i]).abs().max() / expected[i].abs().max().clamp_min(1)).to(kFloat64));
  return stack(errors).max().item<double>();
}

void check_model(uint64_t seed) {
  CAPTURE(seed);
  const Model model(seed, kFloat32), exact(seed, kFloat64);
  const CompileOptions options{.on_miss = OnMiss::kAlwaysCompile, .strict = true};
  const Tensors expected = exact.step();
  const std::function<Tensors()> modes[] = {[&] { return model.step(); },
                                            [&] {
                                              const CompiledAutograd compiled(options);
                                              return model.step();
                                            },
                                            compile([&] { return model.step(); }, options)};
  for (const std::function<Tensors()>& step : modes) {
    CAPTURE(&step - modes);
    const Tensors alone = on_threads(1, step);
    CHECK(worst_error(alone, expected) < 1e-4);
    CHECK(worst_error(on_threads(seed % 2 == 0 ? 3 : 64, step), alone) == 0);
  }
  CHECK(worst_error(compile([&] { return exact.step(); }, options)(), expected) < 1e-11);
}

TEST_CASE("Large random models agree in every mode, and on any number of threads") {
  for (uint64_t seed = 0; seed < 20; ++seed) check_model(seed);
}

TEST_CASE("Many more large random models agree", "[.long]") {
  for (uint64_t seed = 20; seed < 300; ++seed) check_model(seed);
}

}  // namespace
}  // namespace astern::test
