#include "cache/store.h"

#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <vector>

#include "astern/core/log.h"
#include "test/support/folder.h"

namespace astern::test {
namespace {

using cache::Store;
using namespace std::chrono_literals;

constexpr int64_t kBlock = 4096;

struct Disk : Folder {
  Disk() {
    set_log_sink([this](LogLevel, std::string_view, std::string_view line) { warnings.emplace_back(line); });
  }
  ~Disk() { set_log_sink(nullptr); }

  std::vector<fs::path> files() const { return {fs::directory_iterator(folder), {}}; }
  void age_files() const {
    for (const fs::path& file : files()) fs::last_write_time(file, fs::last_write_time(file) - 1h);
  }

  std::string folder = path + "/nested";
  Store store{folder, 16 * kBlock};
  std::vector<std::string> warnings;
};

TEST_CASE_METHOD(Disk, "What one store saves another finds, under that key alone, in a private folder") {
  const std::string key("a\0b", 3), value("\0\xff", 2);
  CHECK_FALSE(store.load(key));
  store.save(key, value);
  CHECK(Store(folder, kBlock).load(key) == value);
  CHECK_FALSE(store.load("a"));
  CHECK(fs::status(folder).permissions() == fs::perms::owner_all);
  CHECK(fs::status(files().at(0)).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(Disk, "An entry that is cut short, longer or changed anywhere is a miss, and can be saved again") {
  store.save("key", "value");
  const std::string file = files().at(0), whole = bytes_of(file);
  const auto is_missed = [&](const std::string& bytes) {
    std::ofstream(file, std::ios::binary) << bytes;
    return !store.load("key");
  };
  CHECK_FALSE(is_missed(whole));
  CHECK(is_missed(whole + "x"));
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 1;
    CHECK(is_missed(changed));
    CHECK(is_missed(whole.substr(0, at)));
  }
  store.save("key", "value");
  CHECK(store.load("key") == "value");
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(Disk, "Another key's entry under this key's name is a miss") {
  store.save("one", "first");
  const fs::path file = files().at(0);
  fs::remove(file);
  store.save("two", "second");
  fs::rename(files().at(0), file);
  CHECK_FALSE(store.load("one"));
}

TEST_CASE_METHOD(Disk, "Nothing is loaded from a file or a folder that others can write to") {
  const fs::perms others = GENERATE(fs::perms::group_write, fs::perms::others_write);
  store.save("key", "value");
  fs::permissions(files().at(0), others, fs::perm_options::add);
  CHECK_FALSE(store.load("key"));
  store.save("key", "value");
  fs::permissions(folder, others, fs::perm_options::add);
  CHECK_FALSE(store.load("key"));
  store.save("another", "value");
  CHECK(files().size() == 1);
  REQUIRE(warnings.size() == 1);
  CHECK_CONTAINS(warnings[0], folder + " is not used: another user can write to it");
}

TEST_CASE_METHOD(Disk, "A folder that cannot be made costs one warning") {
  std::ofstream(path) << "a file";
  store.save("one", "value");
  store.save("two", "value");
  CHECK_FALSE(store.load("one"));
  REQUIRE(warnings.size() == 1);
  CHECK_CONTAINS(warnings[0], "takes no new kernels: Not a directory");
}

TEST_CASE_METHOD(Disk, "A folder with no room costs one warning, and what it holds still loads") {
  store.save("old", "value");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tiny{8, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &tiny);
  store.save("one", "value");
  store.save("two", "value");
  setrlimit(RLIMIT_FSIZE, &before);
  CHECK(warnings.size() == 1);
  CHECK(files().size() == 1);
  CHECK(store.load("old") == "value");
}

TEST_CASE_METHOD(Disk, "A full store drops what was used longest ago, and old drafts, but no file of the user's") {
  store.save("favourite", "value");
  const std::string draft = folder + "/" + std::string(32, 'a') + ".draft", own = folder + "/notes.kernel";
  std::ofstream(draft) << "abandoned";
  std::ofstream(own) << "mine";
  for (int i = 0; i < 40; ++i) {
    age_files();
    CHECK(store.load("favourite"));
    store.save(std::to_string(i), "value");
  }
  CHECK(files().size() == 16 + 1);
  CHECK(store.load("39"));
  CHECK_FALSE(store.load("0"));
  CHECK_FALSE(fs::exists(draft));
  CHECK(bytes_of(own) == "mine");
}

TEST_CASE_METHOD(Disk, "A folder that is deleted while in use is made again") {
  store.save("one", "value");
  fs::remove_all(path);
  store.save("two", "value");
  CHECK(store.load("two"));
  CHECK(warnings.empty());
}

}  // namespace
}  // namespace astern::test
