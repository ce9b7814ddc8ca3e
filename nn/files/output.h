#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/function_ref.h"

namespace astern::files {

/// A function that writes the given bytes, or throws.
using Sink = FunctionRef<void(std::string_view bytes)>;

/// Where a file is written.
struct Output {
  /// Writes the next bytes.
  Sink append;
  /// Overwrites the first bytes, once all have been appended. It is absent for a pipe or a stream, which cannot seek.
  std::optional<Sink> overwrite_start = std::nullopt;
};

/// Atomically replaces the file at `path` with what `write` produces, and flushes it to disk. On failure it throws and
/// leaves the file as it was. A symbolic link is followed, and an existing file's permissions are kept. A pipe or a
/// device is simply written to.
void replace_file(const std::string& path, FunctionRef<void(Output)> write);

}  // namespace astern::files
