#pragma once

#include <string_view>

#include "astern/nn/tags.h"

namespace astern::nn {

/// Converts a variant of padding tags to the string that `pad` takes as its `mode`.
template <class Choice>
std::string_view padding_mode_name(const Choice& mode) {
  if (std::holds_alternative<enumtype::kReflect>(mode)) return "reflect";
  if (std::holds_alternative<enumtype::kReplicate>(mode)) return "replicate";
  return std::holds_alternative<enumtype::kCircular>(mode) ? "circular" : "constant";
}

}  // namespace astern::nn
