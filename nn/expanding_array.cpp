#include "astern/nn/expanding_array.h"

#include <ostream>

#include "core/check.h"

namespace astern::detail {
namespace {

template <class T>
void print(std::ostream& out, const T& value) {
  out << value;
}

void print(std::ostream& out, const std::optional<int64_t>& value) { value ? out << *value : out << "None"; }

template <class T>
std::ostream& print_all(std::ostream& out, ArrayRef<T> values) {
  if (values.size() != 1) out << '[';
  for (size_t i = 0; i < values.size(); ++i) print(out << (i > 0 ? ", " : ""), values[i]);
  return values.size() != 1 ? out << ']' : out;
}

}  // namespace

void check_expanding_array(size_t expected, size_t given) {
  if (given != expected) fail("ExpandingArray: expected one number or a list of {}, but got {}", expected, given);
}

std::ostream& print_expanding_array(std::ostream& out, ArrayRef<int64_t> values) { return print_all(out, values); }
std::ostream& print_expanding_array(std::ostream& out, ArrayRef<double> values) { return print_all(out, values); }
std::ostream& print_expanding_array(std::ostream& out, ArrayRef<std::optional<int64_t>> values) {
  return print_all(out, values);
}

}  // namespace astern::detail
