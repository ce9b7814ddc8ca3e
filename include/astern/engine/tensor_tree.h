#pragma once

#include <concepts>
#include <optional>
#include <tuple>
#include <vector>

#include "astern/engine/tensor.h"

#pragma GCC visibility push(default)
namespace astern::detail {

/// Whether `T` is `Template<...>`, with no `const` or reference.
template <class T, template <class...> class Template>
inline constexpr bool kIsInstanceOf = false;
template <template <class...> class Template, class... Args>
inline constexpr bool kIsInstanceOf<Template<Args...>, Template> = true;

/// Calls `visit` with each `Tensor&` in a tensor, or in nested optionals, vectors, tuples, pairs and arrays, in order.
/// Anything else holds none.
template <class T, class Visit>
void for_each_tensor(T& value, const Visit& visit) {
  if constexpr (std::same_as<T, Tensor>) {
    visit(value);
  } else if constexpr (kIsInstanceOf<T, std::optional>) {
    if (value) for_each_tensor(*value, visit);
  } else if constexpr (kIsInstanceOf<T, std::vector>) {
    for (auto&& item : value) for_each_tensor(item, visit);
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    std::apply([&](auto&... items) { (for_each_tensor(items, visit), ...); }, value);
  }
}

}  // namespace astern::detail
#pragma GCC visibility pop
