// What an archive holds, and how that is laid out in a safetensors file. docs/files.md has the format.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "astern/engine/ivalue.h"
#include "nn/files/safetensors.h"

namespace astern::files {

/// An archive's values, by their full dotted keys. An entry with no value marks a nested archive, whose entries are
/// those under its key and a dot.
using Entries = std::map<std::string, std::optional<IValue>>;

/// The tensor under `key`, or null unless `key` holds a defined tensor.
const Tensor* find_tensor(const Entries& entries, const std::string& key);

void write_entries(const Entries& entries, Output output);
Entries read_entries(Input& input, Device device);

}  // namespace astern::files
