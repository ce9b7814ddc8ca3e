#include "nn/files/zip.h"

#include <zip.h>

#include "core/check.h"
#include "core/limits.h"
#include "core/printable.h"

namespace astern::files {
namespace {

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

// The archive shares the ownership of the source.
zip_t* open(const Source& source, int flags) {
  if (!source) throw std::bad_alloc();
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> clean_up(&error, zip_error_fini);
  zip_t* archive = zip_open_from_source(source.get(), flags, &error);
  if (archive == nullptr) fail("it is cut off, or its zip archive is damaged: {}", zip_error_strerror(&error));
  zip_source_keep(source.get());
  return archive;
}

Source source_of(std::string_view bytes) {
  return {zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free};
}

}  // namespace

ZipReader::ZipReader(std::string_view bytes) : archive_(open(source_of(bytes), ZIP_RDONLY), zip_discard) {
  const uint64_t limit = kLeastZipAllowance + kMostZipExpansion * bytes.size();
  uint64_t total = 0;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
    zip_stat_t entry;
    if (zip_stat_index(archive_.get(), i, 0, &entry) != 0)
      fail("its zip archive is damaged: {}", zip_strerror(archive_.get()));
    if (entry.size > limit - total) fail("its zip archive expands beyond the limit of {} bytes for its size", limit);
    total += entry.size;
    const std::string_view name = entry.name;
    if (folder_.empty() && name.substr(std::min(name.find('/'), name.size())) == "/data.pkl")
      folder_ = name.substr(0, name.find('/') + 1);
  }
  if (folder_.empty()) fail("it is a zip archive, but not one of PyTorch's: it has no data.pkl");
}

std::optional<int64_t> ZipReader::size_of(const std::string& name) const {
  zip_stat_t entry;
  if (zip_stat(archive_.get(), (folder_ + name).c_str(), 0, &entry) != 0) return std::nullopt;
  return static_cast<int64_t>(entry.size);
}

void ZipReader::read(const std::string& name, void* target, int64_t size) const {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen(archive_.get(), (folder_ + name).c_str(), 0),
                                                                zip_fclose);
  if (!file) fail("its file {} cannot be read: {}", printable(name), zip_strerror(archive_.get()));
  char beyond = 0;  // The checksum is compared at the end.
  if ((size > 0 && zip_fread(file.get(), target, size) != size) || zip_fread(file.get(), &beyond, 1) != 0)
    fail("its file {} is damaged: {}", printable(name), zip_file_strerror(file.get()));
}

std::string ZipReader::read(const std::string& name) const {
  std::string contents(size_of(name).value_or(0), '\0');
  read(name, contents.data(), std::ssize(contents));
  return contents;
}

std::vector<char> make_zip(const std::vector<std::pair<std::string, std::string_view>>& files) {
  const Source whole = source_of({});
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(open(whole, ZIP_TRUNCATE), zip_discard);
  const auto check = [&](bool has_worked) {
    if (!has_worked) fail("cannot make a zip archive: {}", zip_strerror(archive.get()));
  };
  for (const auto& [name, contents] : files) {
    Source source = source_of(contents);
    const zip_int64_t index = zip_file_add(archive.get(), ("archive/" + name).c_str(), source.get(), 0);
    check(index >= 0);
    std::ignore = source.release();  // The archive has taken it.
    check(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  check(zip_close(archive.get()) == 0);
  std::ignore = archive.release();  // That has freed it.

  zip_stat_t made;
  ASTERN_ASSERT(zip_source_stat(whole.get(), &made) == 0 && zip_source_open(whole.get()) == 0);
  std::vector<char> bytes(made.size);
  ASTERN_ASSERT(zip_source_read(whole.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  return bytes;
}

}  // namespace astern::files
