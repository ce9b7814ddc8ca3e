// What the optimisers' options share.
#pragma once

#include <string_view>
#include <vector>

#include "astern/nn/optim/optimizer.h"
#include "nn/optim/field.h"

namespace astern::optim {

void check_not_negative(std::string_view optimizer, std::string_view option, double value);
void check_same_kind(const OptimizerOptions& options, const OptimizerOptions& defaults);

/// Each of a group's `own` options that still has its `initial` value takes the optimiser's.
void inherit_options(const std::vector<Field>& own, const std::vector<Field>& initial,
                     const std::vector<Field>& optimizers);

/// A copy of options that are known to be of this type.
template <class Options>
Options copy_as(const OptimizerOptions& options) {
  return static_cast<const Options&>(options);
}

}  // namespace astern::optim
