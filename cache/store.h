#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace astern::cache {

/// A map from keys to bytes that lasts in a folder, which any number of threads and processes may share. It is
/// disposable, so nothing here throws: whatever goes wrong is a miss, and at most one warning.
///
/// An entry is a file that is named after its key's hash. It holds a checksum of the rest, the key's length, the key
/// and the value, and appears whole, by a rename. Other files in the folder are left alone.
class Store {
 public:
  /// An empty `folder` stores nothing. The folder is made, private, when it is first needed.
  Store(const std::filesystem::path& folder, int64_t capacity_bytes);

  /// Finds nothing in a folder or a file that another user could have written.
  std::optional<std::string> load(std::string_view key);
  /// Drops the entries that were used longest ago, to stay within the capacity.
  void save(std::string_view key, std::string_view value);

 private:
  void make_room(int folder, int64_t bytes);
  void warn_once(std::string_view what, std::string_view cause);

  std::filesystem::path folder_;
  int64_t capacity_;
  std::atomic<int64_t> allowance_ = 0;  // The bytes that may be written before the folder is measured again.
  std::atomic<bool> has_warned_ = false;
};

/// The process's store, whose folder and capacity come from the environment.
Store& disk();

}  // namespace astern::cache
