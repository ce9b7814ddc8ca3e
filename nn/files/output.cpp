#include "nn/files/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <tuple>

#include "core/check.h"
#include "core/descriptor.h"

namespace astern::files {
namespace {

namespace fs = std::filesystem;

// The last link may lead to a file that does not exist yet. The caller's `stat` has ruled out a loop.
fs::path follow_links(fs::path path) {
  while (fs::is_symlink(path)) path = path.parent_path() / fs::read_symlink(path);
  return path;
}

void keep_permissions(const Descriptor& file, const struct stat& old) {
  // Only root may give a file away, and some file systems have no permissions. Neither is a reason to lose a save.
  if (fchown(file.number(), old.st_uid, old.st_gid) != 0) std::ignore = fchown(file.number(), -1, old.st_gid);
  fchmod(file.number(), old.st_mode & ACCESSPERMS);
}

// Returns false if a file named `draft` already exists, as it may be after a crash. `old` is null if there is no file
// yet.
bool write_and_rename(const fs::path& draft, const fs::path& target, const struct stat* old,
                      FunctionRef<void(Output)> write) {
  const Descriptor file(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL, old != nullptr ? S_IRUSR | S_IWUSR : DEFFILEMODE);
  if (file.number() < 0 && errno == EEXIST) return false;
  checked(file.number());
  try {
    if (old != nullptr) keep_permissions(file, *old);
    const auto append = [&](std::string_view bytes) { file.write(bytes); };
    const auto overwrite_start = [&](std::string_view bytes) {
      checked(lseek(file.number(), 0, SEEK_SET));
      file.write(bytes);
    };
    write({append, overwrite_start});
    checked(fsync(file.number()));
    fs::rename(draft, target);
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
  return true;
}

void replace_regular_file(const fs::path& target, const struct stat* old, FunctionRef<void(Output)> write) {
  // Renaming needs only the folder's permission, so check here that the file itself is writable.
  if (old != nullptr) checked(faccessat(AT_FDCWD, target.c_str(), W_OK, AT_EACCESS));

  static std::atomic<uint64_t> drafts = 0;
  const fs::path folder = target.parent_path();
  while (!write_and_rename(folder / fmt::format(".astern-{}-{}.tmp", getpid(), drafts++), target, old, write)) {
  }
  // Sync the folder, so that the new name survives a power cut. The file is already replaced, so a failure here is not
  // reported.
  fsync(Descriptor(folder.c_str(), O_RDONLY | O_DIRECTORY).number());
}

}  // namespace

void replace_file(const std::string& path, FunctionRef<void(Output)> write) {
  try {
    struct stat old{};
    const bool exists = stat(path.c_str(), &old) == 0;
    if (!exists && errno != ENOENT) checked(-1);
    if (exists && !S_ISREG(old.st_mode)) {
      const Descriptor file(path.c_str(), O_WRONLY);
      checked(file.number());
      write({[&](std::string_view bytes) { file.write(bytes); }});
    } else {
      replace_regular_file(follow_links(fs::absolute(path)), exists ? &old : nullptr, write);
    }
  } catch (const std::system_error& error) {
    fail("cannot save {}: {}", path, error.code().message());
  }
}

}  // namespace astern::files
