#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "astern/core/array_ref.h"

namespace astern::files {

/// Every way in which saved keys fail to fit what they are loaded into, so that one error can list them all.
struct Mismatch {
  std::vector<std::string> missing;
  std::vector<std::string> extra;
  std::vector<std::string> misshapen;
  std::vector<std::string> untied;

  void compare_shapes(const std::string& key, IntArrayRef saved, IntArrayRef wanted);
  void throw_if_any(std::string_view source, std::string_view target) const;
};

/// Joins `items` with commas, and cuts the list short if it is very long.
std::string list_some(const std::vector<std::string>& items);

}  // namespace astern::files
