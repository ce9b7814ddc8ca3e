#include "nn/optim/options.h"

#include <typeinfo>
#include <utility>

#include "core/check.h"

namespace astern::optim {

void check_not_negative(std::string_view optimizer, std::string_view option, double value) {
  if (!(value >= 0)) fail("{}: {} must be 0 or more, but is {}", optimizer, option, value);
}

void check_same_kind(const OptimizerOptions& options, const OptimizerOptions& defaults) {
  if (typeid(options) != typeid(defaults)) fail("Optimizer: a group's options are those of another kind of optimiser");
}

void inherit_options(const std::vector<Field>& own, const std::vector<Field>& defaults) {
  for (size_t i = 0; i < own.size(); ++i) {
    if (std::exchange(*own[i].is_set, true)) continue;
    std::visit([&]<class T>(T* option) { *option = *std::get<T*>(defaults[i].member); }, own[i].member);
  }
}

}  // namespace astern::optim
