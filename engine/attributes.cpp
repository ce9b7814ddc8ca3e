#include "engine/attributes.h"

#include <bit>
#include <utility>

#include "core/check.h"

namespace astern::engine {
namespace {

using enum AttributeType;

// Drops the attribute's words from the front of `words`, and returns them.
IntArrayRef take(AttributeType type, IntArrayRef& words) {
  const size_t count = type == kList ? 1 + words[0] : type == kScalar ? 2 : 1;
  return std::exchange(words, words.slice(count)).slice(0, count);
}

std::string text_of(AttributeType type, IntArrayRef words) {
  switch (type) {
    case kFlag: return words[0] != 0 ? "true" : "false";
    case kReal: return to_text(Scalar(std::bit_cast<double>(words[0])));
    case kDtype: return to_text(static_cast<Dtype>(words[0]));
    case kDevice: return device_in(words[0]).str();
    case kScalar: return text_of(static_cast<Dtype>(words[0]) == kFloat64 ? kReal : kInteger, words.slice(1));
    case kList: return to_text(words.slice(1));
    default: return std::to_string(words[0]);
  }
}

}  // namespace

std::string describe_change(ArrayRef<AttributeInfo> attributes, IntArrayRef was, IntArrayRef now) {
  for (const auto& [name, type] : attributes) {
    const IntArrayRef before = take(type, was), after = take(type, now);
    if (before == after) continue;
    if (type == kAddress) return fmt::format("{} has changed", name);
    return fmt::format("{} was {}, now {}", name, text_of(type, before), text_of(type, after));
  }
  return {};
}

}  // namespace astern::engine
