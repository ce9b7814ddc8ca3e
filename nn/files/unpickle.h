// Makes values from a pickle. It knows the few calls by which PyTorch describes tensors and containers, and refuses all
// others by name. Its functions throw an `Error` that holds just the cause.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "astern/engine/ivalue.h"
#include "core/function_ref.h"

namespace astern::files {

/// Where the elements of a pickle's storages are.
struct StorageFiles {
  FunctionRef<std::optional<int64_t>(const std::string& key)> size_of;
  FunctionRef<void(const std::string& key, void* target, int64_t size)> read;
};

/// A module becomes a dictionary of its members. Tensors are on the CPU, and those that shared a storage still do.
IValue unpickle(std::string_view pickle, const StorageFiles& storages);

/// The same for a whole zip archive.
IValue unpickle_archive(std::string_view bytes);

}  // namespace astern::files
