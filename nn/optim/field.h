// How an optimiser is saved. Its options class and its state class each list their members in `fields()`, and the
// optimiser overrides `make_param_state()`. Generic code does the rest.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "astern/engine/tensor.h"

namespace astern::optim {

/// A pointer to a member, with the key under which the member is saved. Files hold that key, so it can never change. A
/// tensor member may be undefined.
struct Field {
  const char* name;
  std::variant<bool*, int64_t*, double*, std::tuple<double, double>*, std::optional<int64_t>*,
               std::optional<std::string>*, Tensor*, std::deque<Tensor>*, std::optional<std::vector<Tensor>>*>
      member;
  /// For an option, points to the flag that says whether it has been set. It is null for a member of a state.
  bool* is_set = nullptr;
};

/// The `Field` for an option that `ASTERN_OPTIMIZER_ARG` has declared. Use it inside a method of the options class.
#define ASTERN_OPTION_FIELD(name) (Field{#name, &name##_, &name##_is_set_})

}  // namespace astern::optim
