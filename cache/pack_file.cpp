#include "cache/pack_file.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <array>
#include <cstring>
#include <memory>
#include <stdexcept>

namespace astern::cache {
namespace {

struct Header {
  std::array<char, 16> signature{"astern kernels\n"};
  uint64_t length = 0, checksum = 0;
};

uint64_t checksum_after(uint64_t checksum, std::string_view text) {
  return XXH3_64bits_withSeed(text.data(), text.size(), checksum);
}

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// A pipe would otherwise wait for a writer.
Descriptor open_to_read(const std::string& path) { return {path.c_str(), O_RDONLY | O_NONBLOCK}; }

Header header_of(const Descriptor& file) {
  Header header{.signature = {}};
  const ssize_t count = checked(pread(checked(file.number()), &header, sizeof header, 0));
  if (header.signature != Header().signature) throw std::runtime_error("it is not a kernel pack");
  if (count != sizeof header) throw std::runtime_error("it is cut off");
  return header;
}

const std::string& vacated(const std::string& path) {
  const Descriptor earlier = open_to_read(path);
  if (earlier.number() < 0 && errno == ENOENT) return path;
  struct stat status{};
  checked(fstat(checked(earlier.number()), &status));
  if (!S_ISREG(status.st_mode) || status.st_size > 0) header_of(earlier);
  if (flock(earlier.number(), LOCK_SH | LOCK_NB) != 0) throw std::runtime_error("another process is recording it");
  checked(unlink(path.c_str()));
  return path;
}

}  // namespace

std::vector<std::string> read_pack_file(const std::string& path) {
  const Descriptor file = open_to_read(path);
  const Header header = header_of(file);
  if (header.length > checked(lseek(file.number(), 0, SEEK_END)) - sizeof header)
    throw std::runtime_error("it is cut off");
  std::string list(header.length, '\0');
  list.resize(checked(pread(file.number(), list.data(), list.size(), sizeof header)));

  std::vector<std::string> texts;
  uint64_t checksum = 0, length = 0;
  std::string_view rest = list;
  for (; rest.size() >= sizeof length; rest.remove_prefix(texts.back().size())) {
    std::memcpy(&length, rest.data(), sizeof length);
    rest.remove_prefix(sizeof length);
    checksum = checksum_after(checksum, texts.emplace_back(rest.substr(0, length)));
  }
  if (!rest.empty() || checksum != header.checksum) throw std::runtime_error("it is damaged: its checksum is wrong");
  return texts;
}

PackWriter::PackWriter(const std::string& path)
    : file_(vacated(path).c_str(), O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IRGRP | S_IROTH) {
  checked(flock(checked(file_.number()), LOCK_EX));
  file_.write(bytes_of(Header()));
}

void PackWriter::add(ArrayRef<std::string_view> texts) const {
  const auto lock = [&](short type) {
    const struct flock whole{.l_type = type, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0};
    return TEMP_FAILURE_RETRY(fcntl(file_.number(), F_SETLKW, &whole));
  };
  checked(lock(F_WRLCK));
  const auto unlock = [&](const void* /*writer*/) { lock(F_UNLCK); };
  const std::unique_ptr<const void, decltype(unlock)> locked(this, unlock);

  Header header = header_of(file_);
  checked(lseek(file_.number(), static_cast<off_t>(sizeof header + header.length), SEEK_SET));
  for (const std::string_view text : texts) {
    file_.write(bytes_of(uint64_t{text.size()}));
    file_.write(text);
    header.length += sizeof(uint64_t) + text.size();
    header.checksum = checksum_after(header.checksum, text);
  }
  checked(lseek(file_.number(), 0, SEEK_SET));
  file_.write(bytes_of(header));
}

}  // namespace astern::cache
