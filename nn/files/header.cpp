#include "nn/files/header.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

#include "core/check.h"
#include "core/layout.h"
#include "core/printable.h"
#include "nn/files/checksum.h"
#include "nn/files/zip.h"

namespace astern::files {
namespace {

using nlohmann::json;

constexpr int64_t kLengthBytes = 8;
constexpr auto kLongestHeader = static_cast<uint64_t>(kMostHeaderBytes);
constexpr const char* kMetadataKey = "__metadata__";

std::string read_text(Input& input) {
  std::string text(std::min(input.remaining(), kLengthBytes + 1), '\0');
  input.read(text.data(), std::ssize(text));
  if (std::ssize(text) <= kLengthBytes || text.back() != '{')
    input.refuse(describe_other_format(text, "a safetensors file"));

  uint64_t length = 0;
  std::memcpy(&length, text.data(), kLengthBytes);
  if (length == 0 || length > kLongestHeader)
    input.refuse(fmt::format("its header claims {} bytes, and may have 1 to {}", length, kLongestHeader));
  const auto rest = static_cast<int64_t>(length - 1);
  if (rest > input.remaining()) input.refuse("it is cut off inside its header");
  text.assign(length, '{');
  input.read(text.data() + 1, rest);
  return text;
}

// The parsing functions throw an `Error` that holds just the cause.

// Once parsed, a bracket or a list item takes many times its size as text. So nesting and lists beyond what any valid
// header needs are refused before parsing.
void check_outline(std::string_view text) {
  int64_t depth = 0, items = 0;  // `items` counts the commas since the last key, and so measures a list.
  bool is_in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') is_in_string = !is_in_string;
    if (is_in_string) {
      if (c == '\\') ++i;
      continue;
    }
    if (c == ']' || c == '}') --depth;
    if (c == ':') items = 0;
    if ((c == '[' || c == '{') && ++depth > kMostHeaderNesting) {
      fail("its header is nested more than {} deep", kMostHeaderNesting);
    }
    if (c == ',' && ++items > kMostDimensions)
      fail("a list in its header has more than {} dimensions", kMostDimensions);
  }
}

std::vector<int64_t> parse_counts(const json& entry, const std::string& name, const char* key) {
  const auto is_count = [](const json& value) {
    return value.is_number_unsigned() && value.get<uint64_t>() <= uint64_t{std::numeric_limits<int64_t>::max()};
  };
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_count)) {
    fail("{} has no valid {}", name, key);
  }
  return list->get<std::vector<int64_t>>();
}

struct PlacedItem {
  std::pair<int64_t, int64_t> offsets;
  Header::Item item;
};

PlacedItem parse_item(const std::string& name, const json& entry) {
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string()) fail("{} has no valid dtype", name);
  const auto& type_name = dtype->get_ref<const std::string&>();
  Header::Item item{name, find_stored_type(type_name), parse_counts(entry, name, "shape")};
  if (item.type == nullptr) fail("{} is of the type {}, which astern lacks; convert it first", name, type_name);

  const std::vector<int64_t> offsets = parse_counts(entry, name, "data_offsets");
  if (offsets.size() != 2 || offsets[1] - offsets[0] != item.bytes()) {
    fail("{} is {} {}, or {} bytes, but its data_offsets are {}", name, type_name, IntArrayRef(item.shape),
         item.bytes(), IntArrayRef(offsets));
  }
  return {{offsets[0], offsets[1]}, std::move(item)};
}

safetensors::Metadata parse_metadata(const json& entry) {
  if (entry.is_null()) return {};
  const auto is_string = [](const json& value) { return value.is_string(); };
  if (!entry.is_object() || !std::all_of(entry.begin(), entry.end(), is_string)) {
    fail("its metadata is not a map of strings");
  }
  return entry.get<safetensors::Metadata>();
}

Header parse(const std::string& text, const Input& input) {
  check_outline(text);
  const json root = json::parse(text, nullptr, /*allow_exceptions=*/false);
  // The parser takes a zero byte for the end of the text, and would overlook whatever follows.
  if (!root.is_object() || text.find('\0') != std::string::npos) fail("its header is not valid JSON");

  Header header;
  std::vector<PlacedItem> placed;
  for (const auto& [name, entry] : root.get_ref<const json::object_t&>()) {
    if (name == kMetadataKey) {
      header.metadata = parse_metadata(entry);
    } else {
      placed.push_back(parse_item(name, entry));
    }
  }
  std::ranges::sort(placed, {}, &PlacedItem::offsets);
  int64_t end = 0;
  for (auto& [offsets, item] : placed) {
    if (offsets.first != end)
      fail("{} starts at byte {}, but what is before it ends at {}", item.name, offsets.first, end);
    end = offsets.second;
    header.items.push_back(std::move(item));
  }
  if (end > input.remaining())
    fail("it is cut off: its tensors take {} bytes, and {} are there", end, input.remaining());
  if (end < input.remaining() && !input.is_stream()) fail("{} bytes follow its last tensor", input.remaining() - end);
  take_checksums(header);
  return header;
}

}  // namespace

std::string describe_other_format(std::string_view start, std::string_view wanted) {
  if (start.starts_with(kZipSignature))
    return "it is a zip archive, such as PyTorch writes. Read it with load or pickle_load";
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5)
    return "it is a bare pickle, as PyTorch wrote before 1.6. In Python, load it and save it again with torch.save";
  if (start.starts_with("version h")) return "it is a Git LFS pointer, not the file itself; run git lfs pull";
  return start.empty() ? "it is empty" : fmt::format("it is not {}", wanted);
}

int64_t Header::Item::bytes() const { return checked_numel(shape, name) * type->bytes; }

Header read_header(Input& input) {
  const std::string text = read_text(input);
  try {
    return parse(text, input);
  } catch (const Error& error) {
    input.refuse(printable(error.what()));
  }
}

std::string encode(const Header& header) {
  json root = json::object();
  if (!header.metadata.empty()) root[kMetadataKey] = header.metadata;
  int64_t begin = 0;
  for (const Header::Item& item : header.items) {
    if (item.name == kMetadataKey) fail("save: safetensors reserves the name {}", item.name);
    const int64_t end = begin + item.bytes();
    root[item.name] = {{"dtype", item.type->name}, {"shape", item.shape}, {"data_offsets", {begin, end}}};
    begin = end;
  }

  std::string text;
  try {
    text = root.dump();
  } catch (const json::type_error&) {
    fail("save: a name or a string is not UTF-8; keep binary data in a uint8 tensor");
  }
  text.append(-text.size() % kLengthBytes, ' ');  // The padding aligns the elements.
  if (text.size() > kLongestHeader)
    fail("save: the header would take {} bytes; keep large data in tensors", text.size());
  const auto length = std::bit_cast<std::array<char, kLengthBytes>>(uint64_t{text.size()});
  return text.insert(0, length.data(), length.size());
}

}  // namespace astern::files
