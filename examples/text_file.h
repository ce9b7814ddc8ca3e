// Reading a text as people save it. Nothing here is about astern.
#pragma once

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>

namespace text_file {

/// The file's bytes, less a byte-order mark, with every line ending as `\n`.
inline std::string read(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string text;
  for (int byte, last = 0; file && (byte = std::getc(file.get())) != EOF; last = byte) {
    if (byte == 0) throw std::runtime_error(path + ": the file is binary or UTF-16; convert it to UTF-8 text");
    if (byte != '\n' || last != '\r') text += byte == '\r' ? '\n' : static_cast<char>(byte);
  }
  if (!file || std::ferror(file.get())) throw std::runtime_error(path + ": " + std::strerror(errno));
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.empty()) throw std::runtime_error(path + ": the file is empty");
  return text;
}

}  // namespace text_file
