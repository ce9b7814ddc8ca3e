// The start of a safetensors file: the length of a JSON object, and that object.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "astern/nn/files/safetensors.h"
#include "nn/files/input.h"
#include "nn/files/stored_type.h"

namespace astern::files {

struct Header {
  struct Item {
    std::string name;
    const StoredType* type;
    std::vector<int64_t> shape;
    /// Of the elements as they are stored. Empty if the file has none.
    std::string checksum = {};

    int64_t bytes() const;
  };

  /// In the order of their elements, which follow the header with no gaps.
  std::vector<Item> items;
  safetensors::Metadata metadata;
};

/// Throws unless the header is sound, and the rest of the input holds all that it describes. The checksums
/// are taken out of the metadata.
Header read_header(Input& input);

std::string encode(const Header& header);

}  // namespace astern::files
