#pragma once

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <string_view>

#include "test/cuda/emulator/stand_in.h"

namespace emulator {

/// No two in a process have the same path, which is what `dlopen` knows a library by.
class TemporaryFile {
 public:
  explicit TemporaryFile(std::string_view contents = {}) {
    static std::atomic<long> count = 0;
    const char* folder = std::getenv("TMPDIR");
    path_ =
        std::string(folder && *folder ? folder : "/tmp") + "/emulated-kernel-" + std::to_string(count++) + "-XXXXXX";
    const int file = mkstemp(path_.data());
    if (file < 0 || write(file, contents.data(), contents.size()) != std::ssize(contents)) {
      misuse("cannot write %s", path_.c_str());
    }
    close(file);
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { unlink(path_.c_str()); }

  const std::string& path() const { return path_; }

  std::string read() const {
    std::ifstream file(path_, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

 private:
  std::string path_;
};

}  // namespace emulator
