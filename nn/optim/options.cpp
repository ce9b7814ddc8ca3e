#include "nn/optim/options.h"

#include <typeinfo>

#include "core/check.h"

namespace astern::optim {
namespace {

template <class T>
constexpr bool kHoldsTensors = std::is_same_v<T, Tensor> || std::is_same_v<T, std::deque<Tensor>> ||
                               std::is_same_v<T, std::optional<std::vector<Tensor>>>;

}  // namespace

void check_not_negative(std::string_view optimizer, std::string_view option, double value) {
  if (!(value >= 0)) fail("{}: {} must be 0 or more, but is {}", optimizer, option, value);
}

void check_same_kind(const OptimizerOptions& options, const OptimizerOptions& defaults) {
  if (typeid(options) != typeid(defaults)) fail("Optimizer: a group's options are those of another kind of optimiser");
}

void inherit_options(const std::vector<Field>& own, const std::vector<Field>& initial,
                     const std::vector<Field>& optimizers) {
  for (size_t i = 0; i < own.size(); ++i) {
    const auto inherit = [&]<class T>(T* option) {
      if constexpr (!kHoldsTensors<T>) {
        if (*option == *std::get<T*>(initial[i].member)) *option = *std::get<T*>(optimizers[i].member);
      }
    };
    std::visit(inherit, own[i].member);
  }
}

}  // namespace astern::optim
