#include "cache/signature.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "core/check.h"
#include "core/words.h"

namespace astern::cache {
namespace {

// Appends `name` in parentheses. If the text ends with a remark in parentheses already, the name is added inside those.
std::string named(const std::string& text, const std::string& name) {
  if (name.empty()) return text;
  return text.ends_with(')') && text.find(" (") != std::string::npos
             ? fmt::format("{}, {})", text.substr(0, text.size() - 1), name)
             : fmt::format("{} ({})", text, name);
}

}  // namespace

// Steps through a signature's entries.
class Signature::Reader {
 public:
  explicit Reader(const Signature& signature) : signature_(&signature) {}

  bool done() const { return position_ == signature_->words_.size(); }
  const Field& field() const { return *std::bit_cast<const Field*>(words()[position_]); }
  IntArrayRef values() const { return words().slice(position_ + 2, words()[position_ + 1]); }
  bool is(FieldRole role) const { return !done() && field().role == role; }
  bool has_field_of(const Reader& other) const { return !done() && !other.done() && &field() == &other.field(); }
  bool has_entry_of(const Reader& other) const { return has_field_of(other) && values() == other.values(); }

  void advance() { position_ += 2 + values().size(); }
  // Returns the words up to the next heading, and advances to that heading.
  IntArrayRef take_section() {
    const size_t first = position_;
    while (!done() && (position_ == first || !is(FieldRole::kHeading))) advance();
    return words().slice(first, position_ - first);
  }

  std::string name() const {
    const auto found = signature_->names_.find(position_);
    return found != signature_->names_.end() ? found->second : "";
  }
  std::string name_or_that_of(const Reader& other) const { return name().empty() ? other.name() : name(); }
  std::string value_text() const { return field().describe ? field().describe(values()) : to_text(values()); }
  std::string text(const std::string& name) const {
    if (done()) return "the end";
    return named(values().empty() ? std::string(field().name) : fmt::format("{} {}", field().name, value_text()), name);
  }
  std::string text() const { return text(name()); }

 private:
  IntArrayRef words() const { return signature_->words_; }

  const Signature* signature_;
  size_t position_ = 0;
};

void Signature::name(std::string text) {
  if (!text.empty()) names_[open_entry_] = std::move(text);
}

void Signature::append(const Signature& other) {
  for (const auto& [position, text] : other.names_) names_[words_.size() + position] = text;
  words_.append(other.words_);
}

void Signature::clear() {
  words_.clear();
  names_.clear();
}

uint64_t Signature::hash() const { return XXH3_64bits(words_.data(), words_.size() * sizeof(int64_t)); }

bool Signature::operator==(const Signature& other) const {
  return std::equal(words_.begin(), words_.end(), other.words_.begin(), other.words_.end());
}

bool Signature::starts_with(const Signature& other) const {
  return std::ranges::mismatch(words_, other.words_).in2 == other.words_.end();
}

int64_t Signature::distance(const Signature& other, int64_t enough) const {
  constexpr int64_t kOtherHeading = 4;
  Reader ours(*this), theirs(other);
  if (!ours.has_field_of(theirs)) return kUnrelated;
  int64_t total = 0;
  while (total < enough && !(ours.done() && theirs.done())) {
    const int64_t weight = ours.has_entry_of(theirs) || !ours.is(FieldRole::kHeading) ? 1 : kOtherHeading;
    if (ours.take_section() != theirs.take_section()) total += weight;
  }
  return total;
}

Change Signature::change_from(const Signature& old) const {
  Reader was(old), now(*this);
  std::optional<std::pair<Reader, Reader>> headings;
  for (; now.has_entry_of(was); was.advance(), now.advance()) {
    if (now.is(FieldRole::kHeading)) headings = {now, was};
  }
  if (was.done() && now.done()) return {};

  const std::string where =
      headings ? headings->first.text(headings->first.name_or_that_of(headings->second)) + ": " : "";
  if (!now.has_field_of(was)) {
    if (now.is(FieldRole::kOptional))
      return {fmt::format("{}{} has been added", where, now.text()), now.field().remedy};
    if (was.is(FieldRole::kOptional)) return {fmt::format("{}{} is gone", where, was.text()), was.field().remedy};
    return {fmt::format("{}{} in place of {}", where, now.text(), was.text())};
  }
  const Field& field = now.field();
  if (field.describe_change != nullptr)
    return {where + field.describe_change(was.values(), now.values()), field.remedy};
  const std::string before = was.value_text(), after = now.value_text();
  if (field.role == FieldRole::kHeading) {
    return {fmt::format("{} was {}, now {}", field.name, named(before, was.name()), named(after, now.name()))};
  }
  const std::string subject = where + named(std::string(field.name), now.name_or_that_of(was));
  return {before == after ? fmt::format("{} has changed within {}", subject, after)
                          : fmt::format("{} was {}, now {}", subject, before, after),
          field.remedy};
}

std::string describe_integer(IntArrayRef values) { return std::to_string(values[0]); }
std::string describe_on_or_off(IntArrayRef values) { return values[0] != 0 ? "on" : "off"; }
std::string describe_dtype(IntArrayRef values) { return to_text(static_cast<Dtype>(values[0])); }

void add_number(Signature& signature, const Field& field, const Scalar& value) {
  signature.add(field, {value.isFloatingPoint(), bits_of(value)});
}

std::string describe_number(IntArrayRef values) {
  return values[0] != 0 ? to_text(Scalar(std::bit_cast<double>(values[1]))) : to_text(Scalar(values[1]));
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
