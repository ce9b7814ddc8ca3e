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

// Lists all that differs in the first record that does, since one option changes several of its fields.
std::string describe_record_change(ArrayRef<AttributeInfo> fields, IntArrayRef was, IntArrayRef now) {
  const size_t dim = (std::ranges::mismatch(was, now).in1 - was.begin()) / fields.size();
  std::string text = fmt::format("along spatial dimension {}", dim);
  for (size_t i = 0, at = dim * fields.size(); i < fields.size(); ++i, ++at) {
    if (was[at] != now[at]) text += "; " + describe_change(fields[i], was[at], now[at]);
  }
  return text;
}

}  // namespace

std::string describe_change(ArrayRef<AttributeInfo> attributes, IntArrayRef was, IntArrayRef now) {
  for (const auto& [name, type, fields] : attributes) {
    const IntArrayRef before = take(type, was), after = take(type, now);
    if (before == after) continue;
    if (!fields.empty() && before[0] == after[0])
      return describe_record_change(fields, before.slice(1), after.slice(1));
    if (type == kAddress) return fmt::format("{} has changed", name);
    return fmt::format("{} was {}, now {}", name, text_of(type, before), text_of(type, after));
  }
  return {};
}

}  // namespace astern::engine
