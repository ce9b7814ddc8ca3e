// The files through which Linux shows a container's CPU limit, as container runtimes lay them out.
#include "core/cpu_quota.h"

#include "test/support/folder.h"

namespace astern::test {
namespace {

struct Machine : Folder {
  void write(const std::string& file, const std::string& text) const {
    fs::create_directories(fs::path(root + file).parent_path());
    std::ofstream(root + file) << text << '\n';
  }
  void set_v1_quota(const std::string& folder, const std::string& quota) const {
    write(folder + "/cpu.cfs_quota_us", quota);
    write(folder + "/cpu.cfs_period_us", "100000");
  }
};

TEST_CASE_METHOD(Machine, "With cgroup v2, the tightest quota of the group and its ancestors counts") {
  write("/proc/self/mountinfo",
        "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw");
  write("/proc/self/cgroup", "0::/pods/pod:1/job");
  write("/sys/fs/cgroup/pods/pod:1/job/cpu.max", "max 100000");
  write("/sys/fs/cgroup/pods/other/cpu.max", "10000 100000");
  CHECK_FALSE(cpu_quota(root));
  write("/sys/fs/cgroup/pods/cpu.max", "400000 100000");
  CHECK(cpu_quota(root) == 4);
  write("/sys/fs/cgroup/pods/pod:1/job/cpu.max", "75000 50000");
  CHECK(cpu_quota(root) == 1.5);

  // In a cgroup namespace, the container's own group is the root.
  write("/proc/self/cgroup", "0::/");
  write("/sys/fs/cgroup/cpu.max", "200000 100000");
  CHECK(cpu_quota(root) == 2);
}

TEST_CASE_METHOD(Machine, "With cgroup v1, the quota is in the cpu hierarchy, of which a container sees only a part") {
  write("/proc/self/mountinfo",
        "31 22 0:27 /docker/a\\134x2db /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
        "32 22 0:28 /docker/a\\134x2db /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct\n"
        "33 22 0:28 /elsewhere /mnt/other ro - cgroup cgroup rw,cpu,cpuacct\n"
        "34 22 0:29 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw");
  write("/proc/self/cgroup", "5:cpuset:/docker/a\\x2db\n4:cpu,cpuacct:/docker/a\\x2db/inner\n0::/");
  set_v1_quota("/mnt/other", "10000");
  set_v1_quota("/sys/fs/cgroup/cpu,cpuacct/inner", "-1");
  CHECK_FALSE(cpu_quota(root));
  set_v1_quota("/sys/fs/cgroup/cpu,cpuacct", "300000");
  CHECK(cpu_quota(root) == 3);
  set_v1_quota("/sys/fs/cgroup/cpu,cpuacct/inner", "50000");
  CHECK(cpu_quota(root) == 0.5);
}

TEST_CASE_METHOD(Machine, "A system that shows no cgroups has no quota") { CHECK_FALSE(cpu_quota(root)); }

}  // namespace
}  // namespace astern::test
