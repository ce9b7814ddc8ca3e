// Training steps at real sizes, written as LibTorch's users write them. They build against either library.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "bench/workloads/source.h"

namespace models {

namespace nn = torch::nn;
using torch::Tensor;
using workloads::Source;
using Tensors = std::vector<Tensor>;

/// One whole step. It returns the loss, detached.
using Step = std::function<Tensor()>;

/// Sizes other than a model's usual ones, by name.
class Sizes {
 public:
  /// `setting` is such as "steps=5000".
  void set(const std::string& setting);
  /// The size of that name, or else `usual`.
  int64_t operator()(const std::string& name, int64_t usual);
  /// Throws if a size was set that nothing has asked for.
  void check_all_used() const;

 private:
  struct Given {
    int64_t value;
    bool is_used = false;
  };

  std::map<std::string, Given> given_;
};

using Maker = Step (*)(Sizes& size);

/// Null if no model has that name.
Maker find(std::string_view name);

// In networks.cpp.
Step resnet(Sizes& size);
Step mobilenet(Sizes& size);
Step unet(Sizes& size);
Step llama(Sizes& size);
Step context(Sizes& size);
Step sequence(Sizes& size);
Step graph(Sizes& size);
Step recommender(Sizes& size);

// In loops.cpp.
Step pinn(Sizes& size);
Step cloth(Sizes& size);
Step rollout(Sizes& size);
Step sac(Sizes& size);
Step tree(Sizes& size);
Step process(Sizes& size);

/// The libraries' random streams differ, so the weights come from `source`.
void initialise(nn::Module& module, Source& source);

/// Calls `loss.backward()`. The time that all such calls have taken is the sum in `backward_seconds`.
void backward(const Tensor& loss);
inline double backward_seconds = 0;

/// These train the parameters on that loss, which is computed under autocast if `uses_bfloat16`.
inline bool uses_bfloat16 = false;
Step adam(const Tensors& parameters, std::function<Tensor()> loss_of);
Step sgd(const Tensors& parameters, std::function<Tensor()> loss_of);

}  // namespace models
