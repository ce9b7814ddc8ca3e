#include "compiler/kinds.h"

#include <bit>
#include <cstring>
#include <utility>

#include "core/check.h"

namespace astern::compiler {
namespace {

using AttributeValue = decltype(Attribute::value);

int64_t take(IntArrayRef& words) { return std::exchange(words, words.slice(1)).front(); }

IntArrayRef take(IntArrayRef& words, size_t count) { return std::exchange(words, words.slice(count)).slice(0, count); }

size_t words_for(size_t bytes) { return (bytes + sizeof(int64_t) - 1) / sizeof(int64_t); }

// Each type of attribute value has a `write` and a `read`. The `read` is chosen by the type of its last argument.

template <class Number>
void write(Dims& words, Number number) {
  words.push_back(static_cast<int64_t>(number));
}
template <class Number>
void read(IntArrayRef& words, Number& number) {
  number = static_cast<Number>(take(words));
}

void write(Dims& words, Attribute::Name name) { words.push_back(std::bit_cast<int64_t>(name.text)); }
void read(IntArrayRef& words, Attribute::Name& name) { name.text = std::bit_cast<const char*>(take(words)); }

void write(Dims& words, Attribute::DimList list) { write(words, list.dims); }
void read(IntArrayRef& words, Attribute::DimList& list) { read(words, list.dims); }

void write(Dims& words, IntArrayRef list) {
  words.push_back(std::ssize(list));
  words.append(list);
}
void read(IntArrayRef& words, IntArrayRef& list) { list = take(words, take(words)); }

void write(Dims& words, Attribute::Bytes elements) {
  words.push_back(std::ssize(elements.bytes));
  const size_t first = words.size();
  words.resize(first + words_for(elements.bytes.size()));
  std::memcpy(words.data() + first, elements.bytes.data(), elements.bytes.size());
}
void read(IntArrayRef& words, Attribute::Bytes& elements) {
  const size_t size = take(words);
  elements.bytes = {reinterpret_cast<const char*>(take(words, words_for(size)).data()), size};
}

AttributeValue value_of_type(size_t index) {
  return [&]<class... Types>(std::variant<Types...>*) {
    return std::array{AttributeValue(std::in_place_type<Types>)...}.at(index);
  }(static_cast<AttributeValue*>(nullptr));
}

}  // namespace

const char* name_of(const Kind& kind) {
  return std::visit([](const auto& one) { return one.kName; }, kind);
}

Attributes attributes_of(const Kind& kind) {
  return std::visit(
      []<class One>(const One& one) -> Attributes {
        if constexpr (std::is_empty_v<One>) {
          return {};
        } else {
          return one.attributes();
        }
      },
      kind);
}

void append_words(Dims& words, const Attribute& attribute) {
  words.append({std::bit_cast<int64_t>(attribute.name), static_cast<int64_t>(attribute.value.index())});
  std::visit([&](auto value) { write(words, value); }, attribute.value);
}

Attribute take_attribute(IntArrayRef& words) {
  Attribute attribute{std::bit_cast<const char*>(take(words)), value_of_type(take(words))};
  std::visit([&](auto& value) { read(words, value); }, attribute.value);
  return attribute;
}

}  // namespace astern::compiler
