#include "nn/files/entries.h"

#include <algorithm>
#include <charconv>
#include <string_view>

#include "core/check.h"

namespace astern::files {
namespace {

// The file format's version. Raise it for any change that an earlier release would misread. Every earlier version must
// stay readable.
constexpr int64_t kVersion = 1;
constexpr const char* kVersionKey = "astern.version";
constexpr std::string_view kValuePrefix = "astern.value.";

// Each overload gives the text that follows a value's kind in the metadata, starting with a space. A double is written
// so that it reads back exactly.

std::string words_of(std::monostate) { return ""; }
std::string words_of(const std::string& text) { return " " + text; }
std::string words_of(Device device) { return " " + device.str(); }
std::string words_of(bool value) { return value ? " 1" : " 0"; }
std::string words_of(int64_t value) { return fmt::format(" {}", value); }
std::string words_of(double value) { return fmt::format(" {}", value); }
std::string words_of(const Tensor& tensor) { return tensor.defined() ? " requires_grad" : " undefined"; }
std::string words_of(const List<Tensor>& list) { return words_of(static_cast<int64_t>(list.size())); }

[[noreturn]] void refuse_container() {
  fail(
      "save: an archive cannot hold a tuple, a dictionary or a mixed list. Write its items under keys of their own, or "
      "use pickle_save");
}
std::string words_of(const List<IValue>&) { refuse_container(); }
template <class T>
std::string words_of(const std::shared_ptr<T>&) {
  refuse_container();
}

template <class T>
std::string words_of(const List<T>& list) {
  std::string words;
  for (const T item : list) words += words_of(item);
  return words;
}

std::string item_key(const std::string& key, int64_t index) { return fmt::format("{}.{}", key, index); }

void store(Contents& contents, const std::string& key, const std::optional<IValue>& value) {
  const std::string value_key = std::string(kValuePrefix) + key;
  if (contents.tensors.contains(key) || contents.metadata.contains(value_key)) {
    fail("save: {} is both a key and an item of a list of tensors", key);
  }
  if (!value) {
    contents.metadata[value_key] = "Archive";
    return;
  }
  if (value->isTensor() && value->toTensor().defined()) {
    contents.tensors[key] = value->toTensor();
    if (!value->toTensor().requires_grad()) return;
  }
  const auto words = [](const auto& held) { return words_of(held); };
  contents.metadata[value_key] = value->tagKind() + std::visit(words, value->value());
  if (value->isTensorList()) {
    int64_t index = 0;
    for (const Tensor& item : value->toTensorList()) store(contents, item_key(key, index++), item);
  }
}

// The reading functions throw an `Error` that holds just the cause.

template <class T>
T parse_number(std::string_view word) {
  std::conditional_t<std::is_same_v<T, bool>, int64_t, T> value{};
  const char* end = std::to_address(word.end());
  const auto [stop, error] = std::from_chars(std::to_address(word.begin()), end, value);
  if (error != std::errc() || stop != end) fail("\"{}\" is not a number of that kind", word);
  return static_cast<T>(value);
}

// Removes the first word and the space after it.
std::string_view take_word(std::string_view& words) {
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(word.size() + 1, words.size()));
  return word;
}

template <class T>
List<T> parse_list(std::string_view words) {
  List<T> list;
  while (!words.empty()) list.push_back(parse_number<T>(take_word(words)));
  return list;
}

List<Tensor> take_items(Entries& entries, const std::string& key, int64_t count) {
  List<Tensor> list;
  for (int64_t index = 0; index < count; ++index) {
    const auto item = entries.extract(item_key(key, index));
    if (!item || !item.mapped() || !item.mapped()->isTensor()) fail("its item {} is missing", index);
    list.push_back(item.mapped()->toTensor());
  }
  return list;
}

std::optional<IValue> parse_value(Entries& entries, const std::string& key, std::string_view words) {
  const std::string_view kind = take_word(words);
  if (kind == "Archive") return std::nullopt;
  if (kind == "None") return IValue();
  if (kind == "Bool") return IValue(parse_number<bool>(words));
  if (kind == "Int") return IValue(parse_number<int64_t>(words));
  if (kind == "Double") return IValue(parse_number<double>(words));
  if (kind == "String") return IValue(words);
  if (kind == "Device") return IValue(Device(std::string(words)));
  if (kind == "BoolList") return IValue(parse_list<bool>(words));
  if (kind == "IntList") return IValue(parse_list<int64_t>(words));
  if (kind == "DoubleList") return IValue(parse_list<double>(words));
  if (kind == "TensorList") return IValue(take_items(entries, key, parse_number<int64_t>(words)));
  if (kind == "Tensor" && words == "undefined") return IValue(Tensor());
  if (kind == "Tensor" && words == "requires_grad") {
    const Tensor* tensor = find_tensor(entries, key);
    if (tensor == nullptr) fail("its tensor is missing");
    return IValue(tensor->requires_grad_());
  }
  fail("\"{}\" is no known kind of value", kind);
}

void check_version(const safetensors::Metadata& metadata, const Input& input) {
  const auto found = metadata.find(kVersionKey);
  if (found == metadata.end()) return;  // Another program wrote it.
  for (int64_t known = 1; known <= kVersion; ++known) {
    if (found->second == std::to_string(known)) return;
  }
  input.refuse(fmt::format("its format is version {}, and this release reads up to version {}; use a newer astern",
                           found->second, kVersion));
}

}  // namespace

const Tensor* find_tensor(const Entries& entries, const std::string& key) {
  const auto found = entries.find(key);
  if (found == entries.end() || !found->second || !found->second->isTensor()) return nullptr;
  const Tensor& tensor = found->second->toTensor();
  return tensor.defined() ? &tensor : nullptr;
}

void write_entries(const Entries& entries, Output output) {
  // Python's loaders of whole models look for "format".
  Contents contents{.tensors = {}, .metadata = {{"format", "pt"}, {kVersionKey, std::to_string(kVersion)}}};
  for (const auto& [key, value] : entries) store(contents, key, value);
  write_contents(contents, output);
}

Entries read_entries(Input& input, Device device) {
  const Header header = read_header(input);
  check_version(header.metadata, input);
  Entries entries;
  for (const auto& [name, tensor] : read_tensors(header, input)) entries.emplace(name, tensor.to(device));

  // Go through the keys in reverse order, so that a list's items are restored before the list.
  for (auto value = header.metadata.rbegin(); value != header.metadata.rend(); ++value) {
    if (!value->first.starts_with(kValuePrefix)) continue;
    const std::string key = value->first.substr(kValuePrefix.size());
    try {
      entries.insert_or_assign(key, parse_value(entries, key, value->second));
    } catch (const Error& error) {
      input.refuse(fmt::format("the value of {} is damaged: {}", key, error.what()));
    }
  }
  return entries;
}

}  // namespace astern::files
