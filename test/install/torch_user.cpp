// A LibTorch program, which knows nothing of astern.
#include <ATen/ATen.h>
#include <torch/torch.h>

struct NetOptions {
  TORCH_ARG(int64_t, width) = 1;
};

struct NetImpl : torch::nn::Module {
  explicit NetImpl(const NetOptions& options)
      : weight(register_parameter("weight", torch::full({options.width()}, 3.0))) {}
  at::Tensor forward() { return (weight * weight).sum(); }

  torch::Tensor weight;
};
TORCH_MODULE(Net);

int main() {
  Net net(NetOptions().width(2));
  net->to(torch::cuda::is_available() ? torch::kCUDA : torch::kCPU);
  for (const auto pass : c10::irange(1, 3)) net().mul(pass).backward();
  AT_ASSERT(TORCH_VERSION_MAJOR == 2);
  const std::map<int, std::vector<int>> others = {{1, {2, 3}}};
  try {
    TORCH_CHECK(net->weight.dim() == 2, "shape ", net->weight.sizes(), " or ", others, ", gradient ",
                net->weight.grad()[0].item<int>());
  } catch (const c10::Error& error) {
    std::cout << error.what_without_backtrace() << '\n';
  }
}
