#include "nn/files/mismatch.h"

#include "core/check.h"

namespace astern::files {

void Mismatch::compare_shapes(const std::string& key, IntArrayRef saved, IntArrayRef wanted) {
  if (saved != wanted) misshapen.push_back(fmt::format("{} is {} and should be {}", key, saved, wanted));
}

void Mismatch::throw_if_any(std::string_view source, std::string_view target) const {
  std::string lines;
  const auto add = [&](std::string_view label, const std::vector<std::string>& items) {
    if (!items.empty()) lines += fmt::format("\n  {}: {}", label, list_some(items));
  };
  add("missing", missing);
  add("extra", extra);
  add("misshapen", misshapen);
  add("tied, but saved with different values", untied);
  if (!lines.empty()) fail("cannot load {} into {}, which is unchanged:{}", source, target, lines);
}

std::string list_some(const std::vector<std::string>& items) {
  constexpr size_t kMostListed = 100;
  if (items.empty()) return "none";
  std::string text = items[0];
  for (size_t i = 1; i < items.size() && i < kMostListed; ++i) text += ", " + items[i];
  if (items.size() > kMostListed) text += fmt::format(" and {} more", items.size() - kMostListed);
  return text;
}

}  // namespace astern::files
