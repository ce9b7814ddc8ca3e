// What the optimisers' options share.
#pragma once

#include <string_view>
#include <vector>

#include "astern/nn/optim/optimizer.h"
#include "nn/optim/field.h"

namespace astern::optim {

void check_not_negative(std::string_view optimizer, std::string_view option, double value);
void check_same_kind(const OptimizerOptions& options, const OptimizerOptions& defaults);

/// Gives each option in `own`, a group's options, its value from `defaults` unless it has been set. Both lists must
/// come from the same options class.
void inherit_options(const std::vector<Field>& own, const std::vector<Field>& defaults);

}  // namespace astern::optim
