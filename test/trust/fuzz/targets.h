// The parsers that the project wrote, as libFuzzer sees them.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace astern::fuzz {

struct Target {
  /// Sound inputs.
  std::vector<std::string> (*seeds)();
  /// Returns whether the parser took the input. Any exception is a fault.
  bool (*run)(std::string_view bytes);
};

extern const Target cache_entry, idx, pickle, safetensors;

inline void expect(bool condition, const char* otherwise) {
  if (!condition) throw std::logic_error(otherwise);
}

}  // namespace astern::fuzz
