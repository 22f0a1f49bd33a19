#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>

#include "core/control_groups.h"

namespace fuseline {
namespace {

class ControlGroups : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text;
  }

  const std::string root_ = testing::TempDir() + "groups" + std::to_string(getpid());
};

TEST_F(ControlGroups, WithoutThemThereIsNoLimit) {
  EXPECT_TRUE(std::isinf(group_memory_limit(root_)));
  EXPECT_TRUE(std::isinf(group_cpu_quota(root_)));
}

TEST_F(ControlGroups, AParentsLimitHolds) {
  write("/proc/self/cgroup", "0::/pods/one/server\n");
  write("/sys/fs/cgroup/pods/one/server/memory.max", "max\n");
  write("/sys/fs/cgroup/pods/one/memory.max", "2000\n");
  write("/sys/fs/cgroup/pods/memory.max", "9000\n");
  write("/sys/fs/cgroup/pods/other/memory.max", "1000\n");
  write("/sys/fs/cgroup/pods/one/server/cpu.max", "max 100000\n");
  write("/sys/fs/cgroup/pods/cpu.max", "150000 100000\n");
  EXPECT_EQ(group_memory_limit(root_), 2000);
  EXPECT_EQ(group_cpu_quota(root_), 1.5);
}

TEST_F(ControlGroups, TheFirstVersionHasATreeForEachController) {
  write("/proc/self/cgroup", "4:memory:/jobs/one\n3:cpu,cpuacct:/two\n");
  write("/sys/fs/cgroup/memory/jobs/memory.limit_in_bytes", "3000\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("/sys/fs/cgroup/cpu/two/cpu.cfs_quota_us", "200000\n");
  write("/sys/fs/cgroup/cpu/two/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(group_memory_limit(root_), 3000);
  EXPECT_EQ(group_cpu_quota(root_), 2);
}

}  // namespace
}  // namespace fuseline
