// How an optimiser is saved: its options and its state each list their members in `fields()`, and it overrides
// `make_param_state()`. The rest is generic.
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

/// A member under the name that it has in files, which can therefore never change. A tensor may be undefined.
struct Field {
  const char* name;
  std::variant<bool*, int64_t*, double*, std::tuple<double, double>*, std::optional<int64_t>*,
               std::optional<std::string>*, Tensor*, std::deque<Tensor>*, std::optional<std::vector<Tensor>>*>
      member;
  /// For an option, whether it has been set. Null for a member of a state.
  bool* is_set = nullptr;
};

/// Within a class of options, the `Field` of one that `ASTERN_OPTIMIZER_ARG` has declared.
#define ASTERN_OPTION_FIELD(name) (Field{#name, &name##_, &name##_is_set_})

}  // namespace astern::optim
