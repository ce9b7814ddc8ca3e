#pragma once

#include <string_view>

#include "astern/nn/tags.h"

namespace astern::nn {

/// The `mode` of `pad`, for a choice among padding tags.
template <class Choice>
std::string_view padding_mode_name(const Choice& mode) {
  if (std::holds_alternative<enumtype::kReflect>(mode)) return "reflect";
  if (std::holds_alternative<enumtype::kReplicate>(mode)) return "replicate";
  return std::holds_alternative<enumtype::kCircular>(mode) ? "circular" : "constant";
}

}  // namespace astern::nn
