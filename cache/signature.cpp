#include "cache/signature.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>

#include "core/check.h"

namespace astern::cache {
namespace {

// Steps through a signature's entries.
class Reader {
 public:
  explicit Reader(IntArrayRef words) : rest_(words) {}

  bool done() const { return rest_.empty(); }
  const Field& field() const { return *std::bit_cast<const Field*>(rest_[0]); }
  IntArrayRef values() const { return rest_.slice(2, rest_[1]); }
  void advance() { rest_ = rest_.slice(2 + rest_[1]); }

  std::string value_text() const { return field().describe ? field().describe(values()) : to_text(values()); }
  std::string text() const {
    if (done()) return "the end";
    return values().empty() ? std::string(field().name) : fmt::format("{} {}", field().name, value_text());
  }

 private:
  IntArrayRef rest_;
};

}  // namespace

uint64_t Signature::hash() const { return XXH3_64bits(words_.data(), words_.size() * sizeof(int64_t)); }

size_t Signature::likeness(const Signature& other) const {
  return std::ranges::mismatch(words_, other.words_).in1 - words_.begin();
}

std::string Signature::change_from(const Signature& old) const {
  Reader was(old.words_), now(words_), heading({});
  const auto same_field = [&] { return !was.done() && !now.done() && &was.field() == &now.field(); };
  for (; same_field() && was.values() == now.values(); was.advance(), now.advance()) {
    if (now.field().is_heading) heading = now;
  }
  if (was.done() && now.done()) return "";

  const std::string where = heading.done() ? "" : heading.text() + ": ";
  if (!same_field()) return fmt::format("{}{} in place of {}", where, now.text(), was.text());
  return fmt::format("{}{} was {}, now {}", now.field().is_heading ? "" : where, now.field().name, was.value_text(),
                     now.value_text());
}

std::vector<int64_t> pack(std::string_view text) {
  std::vector<int64_t> values(1 + (text.size() + sizeof(int64_t) - 1) / sizeof(int64_t));
  values[0] = static_cast<int64_t>(text.size());
  std::ranges::copy(text, reinterpret_cast<char*>(values.data() + 1));
  return values;
}

std::string unpack(IntArrayRef values) {
  return {reinterpret_cast<const char*>(values.data() + 1), static_cast<size_t>(values[0])};
}

}  // namespace astern::cache
