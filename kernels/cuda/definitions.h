// Putting source text together, with nothing in it that goes unused.
#pragma once

#include <string>
#include <string_view>

#include "astern/core/array_ref.h"

namespace astern::kernels::cuda {

/// Whole lines that declare `name`.
struct Definition {
  std::string name;
  std::string text;
};

/// Returns `text`, preceded by those of the definitions that it needs, directly or not. A definition may name earlier
/// ones.
std::string with_definitions(ArrayRef<Definition> definitions, std::string_view text);

/// Indents each line by the braces that are open.
std::string indented(std::string_view text);

}  // namespace astern::kernels::cuda
