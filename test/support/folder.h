#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "test/support/catch.h"

namespace astern::test {

namespace fs = std::filesystem;

/// A scratch folder, and the path of a file in it that does not exist yet.
struct Folder {
  Folder() {
    REQUIRE(mkdtemp(root.data()) != nullptr);
    path = root + "/saved";
  }
  ~Folder() { fs::remove_all(root); }

  std::string root = fs::temp_directory_path() / "astern-XXXXXX";
  std::string path;
};

inline std::string bytes_of(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

}  // namespace astern::test
