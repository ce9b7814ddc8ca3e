// The workloads build against LibTorch too. This is all that differs between the two.
#pragma once

#include <torch/torch.h>

#include <functional>
#include <memory>
#include <utility>

#if __has_include(<astern/astern.h>)
#define WORKLOADS_USE_ASTERN
#endif

namespace workloads {

using torch::IntArrayRef;
using torch::Tensor;

#ifdef WORKLOADS_USE_ASTERN

using astern::traced;

template <class Hook>
void after_accumulation(const Tensor& leaf, Hook hook) {
  leaf.register_post_accumulate_grad_hook(std::move(hook));
}

#else

template <class Hook>
Hook traced(Hook hook) {
  return hook;
}

inline void after_accumulation(const Tensor& leaf, std::function<void(const Tensor&)> hook) {
  struct Adapter : torch::autograd::PostAccumulateGradHook {
    void operator()(const Tensor& tensor) override { function(tensor); }
    std::function<void(const Tensor&)> function;
  };
  auto adapter = std::make_unique<Adapter>();
  adapter->function = std::move(hook);
  torch::autograd::impl::set_post_acc_grad_hooks(leaf, std::move(adapter));
}

#endif

}  // namespace workloads
