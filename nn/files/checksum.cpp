#include "nn/files/checksum.h"

#include <xxhash.h>

#include <algorithm>
#include <new>
#include <sstream>
#include <vector>

#include "core/check.h"

namespace astern::files {
namespace {

// There are two keys so that damage to one key's name cannot make the file look as if it had no checksums.
constexpr const char* kHeaderKey = "astern.checksum.header";
constexpr const char* kTensorsKey = "astern.checksum.tensors";

std::vector<Header::Item*> items_by_name(Header& header) {
  std::vector<Header::Item*> items;
  items.reserve(header.items.size());
  for (Header::Item& item : header.items) items.push_back(&item);
  std::ranges::sort(items, {}, &Header::Item::name);
  return items;
}

std::string checksum_of(const std::vector<Header::Item*>& items, const safetensors::Metadata& metadata) {
  Checksum checksum;
  const auto add_line = [&](std::string_view line) {
    checksum.add(line);
    checksum.add("\n");
  };
  for (const Header::Item* item : items) {
    add_line(item->name);
    add_line(item->type->name);
    for (const int64_t size : item->shape) add_line(std::to_string(size));
  }
  for (const auto& [key, value] : metadata) {
    if (key == kHeaderKey) continue;
    add_line(key);
    add_line(value);
  }
  return checksum.text();
}

}  // namespace

Checksum::Checksum() : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

void Checksum::add(std::string_view bytes) { XXH3_64bits_update(state_.get(), bytes.data(), bytes.size()); }

std::string Checksum::text() const { return fmt::format("{:016x}", XXH3_64bits_digest(state_.get())); }

Header with_checksums(Header header) {
  const std::vector<Header::Item*> items = items_by_name(header);
  std::string list;
  for (const Header::Item* item : items) list.append(list.empty() ? "" : " ").append(item->checksum);
  header.metadata[kTensorsKey] = std::move(list);
  header.metadata[kHeaderKey] = checksum_of(items, header.metadata);
  return header;
}

void take_checksums(Header& header) {
  safetensors::Metadata& metadata = header.metadata;
  if (!metadata.contains(kHeaderKey) && !metadata.contains(kTensorsKey)) return;
  const std::vector<Header::Item*> items = items_by_name(header);
  if (metadata[kHeaderKey] != checksum_of(items, metadata)) fail("{}", describe_damage("its header"));
  std::istringstream list(metadata[kTensorsKey]);
  for (Header::Item* item : items) {
    if (!(list >> item->checksum)) fail("{} has no checksum in {}", item->name, kTensorsKey);
  }
  metadata.erase(kHeaderKey);
  metadata.erase(kTensorsKey);
}

std::string describe_damage(std::string_view part) {
  return fmt::format(
      "it is damaged: {} does not match its checksum. If a program has changed the file on purpose, have it leave {} "
      "and {} out of the metadata",
      part, kHeaderKey, kTensorsKey);
}

}  // namespace astern::files
