#pragma once

#include <ostream>

#include "nn/modules/forward_by.h"

/// Defines how `NameImpl` prints, given a `print(out, options)` that writes what goes in the brackets.
#define ASTERN_DEFINE_PRINTING(Name)                       \
  void Name##Impl::pretty_print(std::ostream& out) const { \
    print(out << "torch::nn::" #Name "(", options);        \
    out << ')';                                            \
  }

/// Defines how `NameImpl` prints, and a `forward` that returns `function(input, options)`.
#define ASTERN_DEFINE_SPATIAL_MODULE(Name, function) \
  ASTERN_DEFINE_PRINTING(Name)                       \
  Tensor Name##Impl::forward(const Tensor& input) { return forward_by(function, *this, input); }
