// What the optimisers' options share.
#pragma once

#include <string_view>

#include "core/check.h"

namespace astern::optim {

inline void check_not_negative(std::string_view optimizer, std::string_view option, double value) {
  if (!(value >= 0)) fail("{}: {} must be 0 or more, but is {}", optimizer, option, value);
}

/// Gives an option the optimiser's value if it still has its `initial` one.
template <class T>
void inherit_option(T& option, const T& initial, const T& optimizers) {
  if (option == initial) option = optimizers;
}

}  // namespace astern::optim
