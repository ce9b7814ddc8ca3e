#include "nn/files/input.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "core/check.h"
#include "dispatch/recorder.h"

namespace astern::files {

Input::Input(const std::string& path) : name_(path) {
  auto file = std::make_unique<std::filebuf>();
  if (!file->open(path, std::ios::in | std::ios::binary)) refuse(std::generic_category().message(errno));
  owned_ = std::move(file);
  bytes_ = owned_.get();
  measure();
}

Input::Input(std::istream& stream) : name_("the stream"), is_stream_(true), bytes_(stream.rdbuf()) {
  if (!stream) refuse("it is not open, or has already failed");
  measure();
}

Input::Input(std::string bytes, std::string name)
    : name_(std::move(name)), owned_(std::make_unique<std::stringbuf>(std::move(bytes))), bytes_(owned_.get()) {
  measure();
}

Input::~Input() = default;

void Input::measure() {
  dispatch::forbid_repeating("loads a file");
  const auto seek = [&](std::ios::seekdir from) -> int64_t { return bytes_->pubseekoff(0, from, std::ios::in); };
  const int64_t start = seek(std::ios::cur), end = start < 0 ? start : seek(std::ios::end);
  if (end >= 0) {
    bytes_->pubseekpos(start, std::ios::in);
    remaining_ = end - start;
    return;
  }
  // The only way to measure a pipe is to read it.
  auto copy = std::make_unique<std::stringbuf>();
  std::ostream(copy.get()) << bytes_;
  remaining_ = std::ssize(copy->view());
  owned_ = std::move(copy);
  bytes_ = owned_.get();
}

std::string Input::peek(int64_t count) {
  std::string bytes(std::min(count, remaining_), '\0');
  read(bytes.data(), std::ssize(bytes));
  bytes_->pubseekoff(-std::ssize(bytes), std::ios::cur, std::ios::in);
  remaining_ += std::ssize(bytes);
  return bytes;
}

void Input::read(void* target, int64_t count) {
  try {
    if (count > 0 && bytes_->sgetn(static_cast<char*>(target), count) != count) refuse("it is cut off");
  } catch (const std::ios::failure& error) {
    refuse(error.code().message());
  }
  remaining_ -= count;
}

void Input::refuse(std::string_view cause) const { fail("cannot load {}: {}", name_, cause); }

}  // namespace astern::files
