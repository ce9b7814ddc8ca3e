#pragma once

#include <string>

#include "astern/nn/files/archive.h"
#include "nn/files/entries.h"

namespace astern::serialize {

/// The library's own view of archives.
struct Access {
  static const files::Entries& entries(const OutputArchive& archive) { return archive.entries_; }
  static const files::Entries& entries(const InputArchive& archive) { return archive.entries_; }
  static files::Entries& entries(InputArchive& archive) { return archive.entries_; }

  /// What errors call it.
  static std::string name(const InputArchive& archive);
  /// What is under `key` and a dot, which may be nothing.
  static InputArchive nested(const InputArchive& archive, const std::string& key);
  static void load(InputArchive& archive, files::Input input, std::optional<Device> device);
};

}  // namespace astern::serialize
