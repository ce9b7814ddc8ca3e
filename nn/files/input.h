#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>

namespace astern::files {

/// A sequential reader of a file, a stream or a buffer. The total length is measured first, so that any size which the
/// data claims can be checked against it.
class Input {
 public:
  explicit Input(const std::string& path);
  explicit Input(std::istream& stream);
  Input(std::string bytes, std::string name);
  ~Input();

  /// The input's name in error messages.
  const std::string& name() const { return name_; }
  /// Whether other data may follow the file that is being read.
  bool is_stream() const { return is_stream_; }
  int64_t remaining() const { return remaining_; }

  /// The next bytes, or fewer at the end, which are left to be read.
  std::string peek(int64_t count);
  void read(void* target, int64_t count);
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  void measure();

  std::string name_;
  bool is_stream_ = false;
  std::unique_ptr<std::streambuf> owned_;
  std::streambuf* bytes_ = nullptr;
  int64_t remaining_ = 0;
};

}  // namespace astern::files
