// What the optimisers' options share.
#pragma once

#include <string_view>
#include <vector>

#include "astern/nn/optim/optimizer.h"
#include "nn/optim/field.h"

namespace astern::optim {

void check_not_negative(std::string_view optimizer, std::string_view option, double value);
void check_same_kind(const OptimizerOptions& options, const OptimizerOptions& defaults);

/// Sets each of a group's `own` options that is not yet set to its value in `defaults`, which are of the same class.
void inherit_options(const std::vector<Field>& own, const std::vector<Field>& defaults);

}  // namespace astern::optim
