#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/function_ref.h"

namespace astern::files {

/// Takes bytes, or throws.
using Sink = FunctionRef<void(std::string_view bytes)>;

/// Where a file is written.
struct Output {
  /// Takes the next bytes.
  Sink append;
  /// Replaces the first bytes, once all have been appended. A pipe or a stream cannot.
  std::optional<Sink> overwrite_start = std::nullopt;
};

/// Makes `path` hold what `write` gives, on disk, or else throws and leaves it as it was. A symbolic link is followed,
/// and an existing file's permissions are kept. A pipe or a device is simply written to.
void replace_file(const std::string& path, FunctionRef<void(Output)> write);

}  // namespace astern::files
