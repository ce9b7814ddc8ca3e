#include "cache/store.h"

#include <dirent.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <random>
#include <vector>

#include "core/descriptor.h"
#include "core/environment.h"
#include "core/log.h"

namespace astern::cache {
namespace {

namespace fs = std::filesystem;
using std::chrono::nanoseconds;
using namespace std::chrono_literals;

constexpr int kDefaultMebibytes = 64, kMostMebibytes = 1 << 20;
constexpr int64_t kLargestEntry = int64_t{64} << 20;
constexpr int64_t kBlockBytes = 4096;

constexpr size_t kNameDigits = 32;
constexpr std::string_view kEntrySuffix = ".kernel", kDraftSuffix = ".draft";
// A draft is the temporary file that is renamed to an entry. One that is older than this was left by a killed process.
constexpr auto kLongestWrite = 1min;

std::string name_of(uint64_t high, uint64_t low, std::string_view suffix) {
  return fmt::format("{:016x}{:016x}{}", high, low, suffix);
}

std::string entry_name(std::string_view key) {
  const XXH128_hash_t hash = XXH3_128bits(key.data(), key.size());
  return name_of(hash.high64, hash.low64, kEntrySuffix);
}

// The name is random, since process ids are not unique among containers that share a folder.
std::string draft_name() {
  std::random_device device;
  std::uniform_int_distribution<uint64_t> any;
  return name_of(any(device), any(device), kDraftSuffix);
}

bool is_named(std::string_view name, std::string_view suffix) {
  return name.find_first_not_of("0123456789abcdef") == kNameDigits && name.substr(kNameDigits) == suffix;
}

std::string bytes_of(uint64_t word) { return {reinterpret_cast<const char*>(&word), sizeof word}; }
std::string checksum_of(std::string_view bytes) { return bytes_of(XXH3_64bits(bytes.data(), bytes.size())); }

std::string encode(std::string_view key, std::string_view value) {
  const std::string rest = bytes_of(key.size()).append(key).append(value);
  return checksum_of(rest) + rest;
}

std::optional<std::string> decode(std::string_view key, std::string_view entry) {
  const size_t header = 2 * sizeof(uint64_t) + key.size();
  if (entry.size() < header || entry != encode(key, entry.substr(header))) return std::nullopt;
  return std::string(entry.substr(header));
}

// Entries are machine code that will be run, so no other user may be able to write them. Root may own them, as in a
// container's image, since root could change them anyway.
bool is_trusted(const struct stat& status) {
  return (status.st_uid == geteuid() || status.st_uid == 0) && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// The folder is checked through the descriptor that is then used, so that nobody can put another folder at the path in
// between.
void check_is_private(const Descriptor& folder) {
  struct stat status{};
  checked(fstat(checked(folder.number()), &status));
  if (!is_trusted(status)) throw std::runtime_error("another user can write to it");
}

void make_private_folders(const fs::path& path) {
  if (mkdir(path.c_str(), S_IRWXU) == 0 || errno == EEXIST) return;
  if (errno != ENOENT || !path.has_relative_path()) checked(-1);
  make_private_folders(path.parent_path());
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) checked(-1);
}

// Returns an empty string unless the file is a regular file that can be trusted.
std::string contents_of(const Descriptor& file) {
  struct stat status{};
  if (fstat(file.number(), &status) != 0 || !S_ISREG(status.st_mode) || !is_trusted(status)) return {};
  std::string bytes(status.st_size <= kLargestEntry ? status.st_size : 0, '\0');
  return read(file.number(), bytes.data(), bytes.size()) == std::ssize(bytes) ? bytes : std::string();
}

// Writes a draft, and renames it to `name`. There is no `fsync`, since the checksum detects a file that a power cut has
// damaged.
void publish(int folder, const std::string& name, std::string_view bytes) {
  // Writing past this limit would end the process with a signal.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes.size() > limit.rlim_cur) {
    throw std::system_error(EFBIG, std::generic_category());
  }
  const std::string draft = draft_name();
  const Descriptor file(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR, folder);
  checked(file.number());
  try {
    file.write(bytes);
    // Another process may have tidied the draft away.
    if (renameat(folder, draft.c_str(), folder, name.c_str()) != 0 && errno != ENOENT) checked(-1);
  } catch (...) {
    unlinkat(folder, draft.c_str(), 0);
    throw;
  }
}

int64_t room_for(int64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes; }

struct StoredEntry {
  std::string name;
  int64_t bytes;
  nanoseconds last_use;
};

// Lists the folder's entries, and removes any abandoned drafts that it finds.
std::vector<StoredEntry> list_entries(int folder) {
  const auto close_listing = [](DIR* listing) { closedir(listing); };
  const std::unique_ptr<DIR, decltype(close_listing)> listing(
      fdopendir(checked(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC))));
  if (!listing) checked(-1);
  const nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  std::vector<StoredEntry> entries;
  while (const dirent* file = readdir(listing.get())) {
    const bool is_entry = is_named(file->d_name, kEntrySuffix);
    struct stat status{};
    if (!is_entry && !is_named(file->d_name, kDraftSuffix)) continue;
    if (fstatat(folder, file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    const nanoseconds time = std::chrono::seconds(status.st_mtim.tv_sec) + nanoseconds(status.st_mtim.tv_nsec);
    if (is_entry) {
      entries.push_back({file->d_name, room_for(status.st_size), time});
    } else if (now - time > kLongestWrite) {
      unlinkat(folder, file->d_name, 0);
    }
  }
  return entries;
}

// It uses `secure_getenv`, so that a setuid program does not let its caller choose the folder.
fs::path chosen_folder() {
  if (const char* chosen = secure_getenv("ASTERN_CACHE_DIR")) return environment::trimmed(chosen);
  for (const auto& [name, rest] : {std::pair("XDG_CACHE_HOME", "astern"), std::pair("HOME", ".cache/astern")}) {
    if (const char* base = secure_getenv(name); base != nullptr && base[0] == '/') return fs::path(base) / rest;
  }
  return {};
}

}  // namespace

Store::Store(const fs::path& folder, int64_t capacity_bytes) : capacity_(capacity_bytes) {
  std::error_code ignored;
  if (!folder.empty()) folder_ = fs::absolute(folder, ignored);
}

std::optional<std::string> Store::load(std::string_view key) {
  const Descriptor folder(folder_.c_str(), O_RDONLY | O_DIRECTORY);
  if (folder.number() < 0) return std::nullopt;
  try {
    check_is_private(folder);
  } catch (const std::runtime_error& error) {
    warn_once("is not used", error.what());
    return std::nullopt;
  }
  const Descriptor file(entry_name(key).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0, folder.number());
  std::optional<std::string> value = decode(key, contents_of(file));
  if (value) futimens(file.number(), nullptr);
  return value;
}

void Store::save(std::string_view key, std::string_view value) {
  if (folder_.empty() || has_warned_) return;
  const std::string entry = encode(key, value);
  if (room_for(std::ssize(entry)) > std::min(capacity_, kLargestEntry)) return;
  try {
    make_private_folders(folder_);
    const Descriptor folder(folder_.c_str(), O_RDONLY | O_DIRECTORY);
    check_is_private(folder);
    make_room(folder.number(), room_for(std::ssize(entry)));
    publish(folder.number(), entry_name(key), entry);
  } catch (const std::runtime_error& error) {
    warn_once("takes no new kernels", error.what());
  }
}

// Measuring the folder is slow, so it is done for a batch of entries at a time. Processes that write at once may each
// overshoot by one batch.
void Store::make_room(int folder, int64_t bytes) {
  if ((allowance_ -= bytes) >= 0) return;
  const int64_t batch = std::max(bytes, capacity_ / 16);
  std::vector<StoredEntry> entries = list_entries(folder);
  std::ranges::sort(entries, std::greater(), &StoredEntry::last_use);
  int64_t total = batch;
  for (const StoredEntry& entry : entries) {
    if ((total += entry.bytes) > capacity_) unlinkat(folder, entry.name.c_str(), 0);
  }
  allowance_ = batch - bytes;
}

void Store::warn_once(std::string_view what, std::string_view cause) {
  if (has_warned_.exchange(true)) return;
  logging::warn(logging::Channel::kCache,
                fmt::format("the disk cache {} {}: {}. Set ASTERN_CACHE_DIR to a private folder with room, or to "
                            "nothing to do without",
                            folder_.string(), what, cause));
}

Store& disk() {
  static Store& instance =
      *new Store(chosen_folder(),
                 int64_t{environment::count("ASTERN_CACHE_MB", kMostMebibytes).value_or(kDefaultMebibytes)} << 20);
  return instance;
}

}  // namespace astern::cache
