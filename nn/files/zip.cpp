#include "nn/files/zip.h"

#include <zip.h>

#include "core/check.h"
#include "core/limits.h"
#include "core/printable.h"
#include "core/shared_library.h"
#include "nn/config.h"

namespace astern::files {
namespace {

// It is loaded on first use, since it brings a cryptographic library that is a third the size of all the rest.
struct Libzip {
  const SharedLibrary library{"libzip", {ASTERN_LIBZIP}, "; the files of PyTorch and LibTorch need it"};
  ASTERN_IMPORT(zip_close);
  ASTERN_IMPORT(zip_discard);
  ASTERN_IMPORT(zip_error_fini);
  ASTERN_IMPORT(zip_error_init);
  ASTERN_IMPORT(zip_error_strerror);
  ASTERN_IMPORT(zip_fclose);
  ASTERN_IMPORT(zip_file_add);
  ASTERN_IMPORT(zip_file_strerror);
  ASTERN_IMPORT(zip_fopen);
  ASTERN_IMPORT(zip_fread);
  ASTERN_IMPORT(zip_get_num_entries);
  ASTERN_IMPORT(zip_open_from_source);
  ASTERN_IMPORT(zip_set_file_compression);
  ASTERN_IMPORT(zip_source_buffer_create);
  ASTERN_IMPORT(zip_source_free);
  ASTERN_IMPORT(zip_source_keep);
  ASTERN_IMPORT(zip_source_open);
  ASTERN_IMPORT(zip_source_read);
  ASTERN_IMPORT(zip_source_stat);
  ASTERN_IMPORT(zip_stat);
  ASTERN_IMPORT(zip_stat_index);
  ASTERN_IMPORT(zip_strerror);
};

const Libzip& libzip() {
  static const Libzip& instance = *new Libzip;
  return instance;
}

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

// The archive shares the ownership of the source.
zip_t* open(const Source& source, int flags) {
  if (!source) throw std::bad_alloc();
  zip_error_t error;
  libzip().zip_error_init(&error);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> clean_up(&error, libzip().zip_error_fini);
  zip_t* archive = libzip().zip_open_from_source(source.get(), flags, &error);
  if (archive == nullptr) fail("it is cut off, or its zip archive is damaged: {}", libzip().zip_error_strerror(&error));
  libzip().zip_source_keep(source.get());
  return archive;
}

Source source_of(std::string_view bytes) {
  return {libzip().zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), libzip().zip_source_free};
}

}  // namespace

ZipReader::ZipReader(std::string_view bytes) : archive_(open(source_of(bytes), ZIP_RDONLY), libzip().zip_discard) {
  const uint64_t limit = kLeastZipAllowance + kMostZipExpansion * bytes.size();
  uint64_t total = 0;
  for (zip_int64_t i = 0; i < libzip().zip_get_num_entries(archive_.get(), 0); ++i) {
    zip_stat_t entry;
    if (libzip().zip_stat_index(archive_.get(), i, 0, &entry) != 0)
      fail("its zip archive is damaged: {}", libzip().zip_strerror(archive_.get()));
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
  if (libzip().zip_stat(archive_.get(), (folder_ + name).c_str(), 0, &entry) != 0) return std::nullopt;
  return static_cast<int64_t>(entry.size);
}

void ZipReader::read(const std::string& name, void* target, int64_t size) const {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      libzip().zip_fopen(archive_.get(), (folder_ + name).c_str(), 0), libzip().zip_fclose);
  if (!file) fail("its file {} cannot be read: {}", printable(name), libzip().zip_strerror(archive_.get()));
  char beyond = 0;  // The checksum is compared at the end.
  if ((size > 0 && libzip().zip_fread(file.get(), target, size) != size) ||
      libzip().zip_fread(file.get(), &beyond, 1) != 0)
    fail("its file {} is damaged: {}", printable(name), libzip().zip_file_strerror(file.get()));
}

std::string ZipReader::read(const std::string& name) const {
  std::string contents(size_of(name).value_or(0), '\0');
  read(name, contents.data(), std::ssize(contents));
  return contents;
}

std::vector<char> make_zip(const std::vector<std::pair<std::string, std::string_view>>& files) {
  const Source whole = source_of({});
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(open(whole, ZIP_TRUNCATE), libzip().zip_discard);
  const auto check = [&](bool has_worked) {
    if (!has_worked) fail("cannot make a zip archive: {}", libzip().zip_strerror(archive.get()));
  };
  for (const auto& [name, contents] : files) {
    Source source = source_of(contents);
    const zip_int64_t index = libzip().zip_file_add(archive.get(), ("archive/" + name).c_str(), source.get(), 0);
    check(index >= 0);
    std::ignore = source.release();  // The archive has taken it.
    check(libzip().zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  check(libzip().zip_close(archive.get()) == 0);
  std::ignore = archive.release();  // That has freed it.

  zip_stat_t made;
  ASTERN_ASSERT(libzip().zip_source_stat(whole.get(), &made) == 0 && libzip().zip_source_open(whole.get()) == 0);
  std::vector<char> bytes(made.size);
  ASTERN_ASSERT(libzip().zip_source_read(whole.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  return bytes;
}

}  // namespace astern::files
