// An entry's file is replaced by the input. Unless that is just what saving some value writes, it must be a miss.
// The fuzzer can work out a checksum, which guards only against damage: forgery is kept out by the folder's owner.
#include <filesystem>
#include <fstream>
#include <sstream>

#include "cache/store.h"
#include "test/trust/fuzz/targets.h"

namespace astern::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kKey = "the key", kValue = "some machine code";

std::string contents_of(const fs::path& file) {
  return (std::ostringstream() << std::ifstream(file, std::ios::binary).rdbuf()).str();
}

struct Scene {
  Scene() {
    expect(mkdtemp(folder.data()) != nullptr, "there is no scratch folder");
    store.emplace(folder, 1 << 20).save(kKey, kValue);
    file = fs::directory_iterator(folder)->path();
    entry = contents_of(file);
  }
  ~Scene() { fs::remove_all(folder); }

  std::string folder = fs::temp_directory_path() / "astern-XXXXXX", entry;
  std::optional<cache::Store> store;
  fs::path file;
};

Scene& scene() {
  static Scene instance;
  return instance;
}

bool run(std::string_view bytes) {
  std::ofstream(scene().file, std::ios::binary) << bytes;
  const std::optional<std::string> value = scene().store->load(kKey);
  expect(bytes != scene().entry || value == kValue, "a sound entry is a miss");
  if (value) {
    scene().store->save(kKey, *value);
    expect(contents_of(scene().file) == bytes, "a damaged entry is a hit");
  }

  scene().store->save(kKey, bytes);
  expect(scene().store->load(kKey) == bytes, "a save does not mend the entry");
  return value.has_value();
}

}  // namespace

const Target cache_entry{[] { return std::vector{scene().entry}; }, run};

}  // namespace astern::fuzz
