// Standard containers, printed as LibTorch prints them. Only <torch/torch.h> brings these operators into view.
#pragma once

#include <map>
#include <ostream>
#include <set>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace astern::container_printing {

/// Prints as `(first, second)`.
template <class First, class Second>
std::ostream& operator<<(std::ostream& out, const std::pair<First, Second>& pair) {
  return out << '(' << pair.first << ", " << pair.second << ')';
}

/// The first 100 items, with spaces between them.
template <class Items>
std::ostream& print_items(std::ostream& out, const Items& items) {
  int count = 0;
  for (const auto& item : items) {
    if (count == 100) return out << " ...";
    out << (count++ == 0 ? "" : " ") << item;
  }
  return out;
}

/// These print as `print_items` does. They take a pack, so that a program's own operator for one of them is preferred.
template <class... Parameters>
std::ostream& operator<<(std::ostream& out, const std::vector<Parameters...>& items) {
  return print_items(out, items);
}
template <class... Parameters>
std::ostream& operator<<(std::ostream& out, const std::set<Parameters...>& items) {
  return print_items(out, items);
}
template <class... Parameters>
std::ostream& operator<<(std::ostream& out, const std::map<Parameters...>& items) {
  return print_items(out, items);
}

}  // namespace astern::container_printing
#pragma GCC visibility pop
