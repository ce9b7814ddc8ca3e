// Files through the system's own calls, whose errors say what went wrong.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <system_error>

namespace astern {

/// Gives the result of a system call that has succeeded, and otherwise throws a `std::system_error`.
template <class Result>
Result checked(Result result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

/// Owns an open file.
class Descriptor {
 public:
  /// A relative `path` starts from `folder`.
  Descriptor(const char* path, int flags, mode_t mode = 0, int folder = AT_FDCWD)
      : number_(openat(folder, path, flags | O_CLOEXEC, mode)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  /// Negative if the file did not open.
  int number() const { return number_; }

  /// Writes all the bytes, or throws.
  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = ::write(number_, bytes.data(), bytes.size());
      if (count >= 0 || errno != EINTR) bytes.remove_prefix(checked(count));
    }
  }

 private:
  int number_;
};

}  // namespace astern
