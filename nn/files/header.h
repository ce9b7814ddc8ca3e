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
    /// The checksum of the elements as they are stored. It is empty if the file has no checksums.
    std::string checksum = {};

    int64_t bytes() const;
  };

  /// The tensors, in the order in which their data follows the header. There are no gaps between them.
  std::vector<Item> items;
  safetensors::Metadata metadata;
};

/// Reads the header, and moves its checksums out of the metadata. Throws unless the header is valid and the rest of the
/// input holds all the data that it describes.
Header read_header(Input& input);

/// Says what a file is that starts so, and is not the `wanted` kind.
std::string describe_other_format(std::string_view start, std::string_view wanted);

std::string encode(const Header& header);

}  // namespace astern::files
