#include "bench/models/models.h"

#include <ATen/autocast_mode.h>

#include <chrono>
#include <memory>
#include <stdexcept>

namespace models {
namespace {

Tensor autocast(const std::function<Tensor()>& loss_of) {
  at::autocast::set_autocast_enabled(torch::kCPU, true);
  Tensor loss = loss_of();
  at::autocast::set_autocast_enabled(torch::kCPU, false);
  at::autocast::clear_cache();
  return loss;
}

Step train(const std::shared_ptr<torch::optim::Optimizer>& optimizer, std::function<Tensor()> loss_of) {
  return [optimizer, loss_of = std::move(loss_of)] {
    optimizer->zero_grad();
    const Tensor loss = uses_bfloat16 ? autocast(loss_of) : loss_of();
    backward(loss);
    optimizer->step();
    return loss.detach();
  };
}

}  // namespace

void Sizes::set(const std::string& setting) {
  const size_t equals = setting.find('=');
  if (equals == std::string::npos || equals + 1 == setting.size() ||
      setting.find_first_not_of("0123456789", equals + 1) != std::string::npos) {
    throw std::invalid_argument("expected a size such as steps=5000, but got " + setting);
  }
  given_[setting.substr(0, equals)] = {std::stoll(setting.substr(equals + 1))};
}

int64_t Sizes::operator()(const std::string& name, int64_t usual) {
  const auto found = given_.find(name);
  if (found == given_.end()) return usual;
  found->second.is_used = true;
  return found->second.value;
}

void Sizes::check_all_used() const {
  for (const auto& [name, given] : given_) {
    if (!given.is_used) throw std::invalid_argument("the model has no size named " + name);
  }
}

Maker find(std::string_view name) {
  const std::map<std::string_view, Maker> all{{"resnet", resnet}, {"mobilenet", mobilenet},     {"unet", unet},
                                              {"llama", llama},   {"context", context},         {"sequence", sequence},
                                              {"graph", graph},   {"recommender", recommender}, {"pinn", pinn},
                                              {"cloth", cloth},   {"rollout", rollout},         {"sac", sac},
                                              {"tree", tree},     {"process", process}};
  const auto found = all.find(name);
  return found != all.end() ? found->second : nullptr;
}

void initialise(nn::Module& module, Source& source) {
  const torch::NoGradGuard no_grad;
  for (const auto& named : module.named_parameters()) {
    const Tensor& parameter = named.value();
    const bool is_gain = parameter.dim() == 1 && named.key().find("weight") != std::string::npos;
    parameter.copy_(parameter.dim() > 1 ? source.weight(parameter.sizes())
                                        : source.uniform(parameter.sizes(), 0.1) + (is_gain ? 1 : 0));
  }
}

void backward(const Tensor& loss) {
  const auto start = std::chrono::steady_clock::now();
  loss.backward();
  backward_seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Step adam(const Tensors& parameters, std::function<Tensor()> loss_of) {
  return train(std::make_shared<torch::optim::AdamW>(parameters, torch::optim::AdamWOptions(1e-4)), std::move(loss_of));
}

Step sgd(const Tensors& parameters, std::function<Tensor()> loss_of) {
  return train(std::make_shared<torch::optim::SGD>(parameters, torch::optim::SGDOptions(1e-4).momentum(0.9)),
               std::move(loss_of));
}

}  // namespace models
