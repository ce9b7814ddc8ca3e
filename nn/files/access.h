#pragma once

#include <string>

#include "astern/nn/files/archive.h"
#include "nn/files/entries.h"

namespace astern::serialize {

/// Gives the library access to the private members of archives.
struct Access {
  static const files::Entries& entries(const OutputArchive& archive) { return archive.entries_; }
  static const files::Entries& entries(const InputArchive& archive) { return archive.entries_; }
  static files::Entries& entries(InputArchive& archive) { return archive.entries_; }

  /// The archive's name in error messages.
  static std::string name(const InputArchive& archive);
  /// An archive of the entries whose keys start with `key` and a dot. It is empty if there are none.
  static InputArchive nested(const InputArchive& archive, const std::string& key);
  static void load(InputArchive& archive, files::Input input, std::optional<Device> device);
};

}  // namespace astern::serialize
