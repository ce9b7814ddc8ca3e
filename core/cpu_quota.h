// How much processor time the process's control groups allow, which is how a container's CPU limit is enforced.
#pragma once

#include <optional>
#include <string>

namespace astern {

/// The tightest quota on the process's cgroup and its ancestors, in cores, or nothing if none has one. Both versions of
/// cgroups are read. `root` is put before the path of each file that is read.
std::optional<double> cpu_quota(const std::string& root = "");

}  // namespace astern
