#include "core/cpu_quota.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

namespace astern {
namespace {

namespace fs = std::filesystem;

enum class CgroupVersion : uint8_t { kOne, kTwo };

// A mounted cgroup hierarchy that can limit processor time. The group `top` is mounted at the folder `point`.
struct Mount {
  CgroupVersion version;
  fs::path top, point;
};

bool lists_cpu(const std::string& controllers) { return ("," + controllers + ",").find(",cpu,") != std::string::npos; }

// In the table of mounts, a space or a backslash in a path is written as a backslash and three octal digits.
std::string unescaped(std::string path) {
  for (size_t at = path.find('\\'); at != std::string::npos && at + 4 <= path.size(); at = path.find('\\', at + 1)) {
    int code = 0;
    std::from_chars(path.data() + at + 1, path.data() + at + 4, code, 8);
    path.replace(at, 4, 1, static_cast<char>(code));
  }
  return path;
}

std::vector<Mount> read_mounts(const std::string& root) {
  std::vector<Mount> mounts;
  std::ifstream table(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    // "id parent device top point options [tags] - type source controllers"
    std::istringstream words(line);
    const std::vector<std::string> fields(std::istream_iterator<std::string>(words), {});
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 3) continue;
    const std::string& type = dash[1];
    if (type != "cgroup2" && !(type == "cgroup" && lists_cpu(fields.back()))) continue;
    mounts.push_back({type == "cgroup" ? CgroupVersion::kOne : CgroupVersion::kTwo, unescaped(fields[3]),
                      root + unescaped(fields[4])});
  }
  return mounts;
}

// The process's group in the hierarchy of that version, or an empty path.
fs::path own_group(const std::string& root, CgroupVersion version) {
  std::ifstream table(root + "/proc/self/cgroup");
  std::string id, controllers, group;
  while (std::getline(table, id, ':') && std::getline(table, controllers, ':') && std::getline(table, group)) {
    if (version == CgroupVersion::kOne ? lists_cpu(controllers) : controllers.empty()) return group;
  }
  return {};
}

// A group with no limit has a quota of -1 in version 1, and of "max" in version 2.
std::optional<double> quota_in(const fs::path& folder, CgroupVersion version) {
  int64_t quota = 0, period = 0;
  if (version == CgroupVersion::kOne) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  } else {
    std::ifstream(folder / "cpu.max") >> quota >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<double>(quota) / static_cast<double>(period);
}

}  // namespace

std::optional<double> cpu_quota(const std::string& root) {
  std::optional<double> tightest;
  for (const auto& [version, top, point] : read_mounts(root)) {
    const fs::path way_down = own_group(root, version).lexically_relative(top);
    if (way_down.empty() || *way_down.begin() == "..") continue;  // This mount does not show the group.
    fs::path folder = point;
    for (const fs::path& name : fs::path(".") / way_down) {
      folder /= name;
      const std::optional<double> quota = quota_in(folder, version);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
    }
  }
  return tightest;
}

}  // namespace astern
