#include "kernels/api/host_resources.hpp"

#include <gtest/gtest.h>

#include "tests/support/files.hpp"

namespace haarflow::test {
namespace {

class ControlGroups : public ::testing::Test {
 protected:
  void put(const std::string& name, std::string_view text) const {
    create_directories((root_.path() / name).parent_path());
    root_.write(name, text);
  }
  std::pair<Index, Index> limits() const {
    const auto [cores, free_bytes] = control_group_limits(root_.path());
    return {cores, free_bytes};
  }

 private:
  TemporaryFolder root_;
};

TEST_F(ControlGroups, OfVersion1LimitCoresAndMemory) {
  put("proc/self/cgroup", "9:cpuset:/other\n7:memory:/slurm/job\n4:cpu,cpuacct:/slurm/job\n0::/\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  put("sys/fs/cgroup/cpu/slurm/job/cpu.cfs_quota_us", "250000\n");
  put("sys/fs/cgroup/cpu/slurm/job/cpu.cfs_period_us", "100000\n");
  put("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "1\n");
  put("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "1\n");
  put("sys/fs/cgroup/memory/slurm/job/memory.limit_in_bytes", "9223372036854771712\n");
  put("sys/fs/cgroup/memory/slurm/memory.limit_in_bytes", "5000\n");
  put("sys/fs/cgroup/memory/slurm/memory.stat", "cache 3000\nrss 1\ntotal_rss_huge 7\ntotal_rss 1000\n");
  EXPECT_EQ(limits(), std::pair(Index{3}, Index{4000}));
}

// A container sees its own group at the root of the tree, under the host's name for it.
TEST_F(ControlGroups, OfVersion1AreFoundInAContainer) {
  put("proc/self/cgroup", "7:memory:/docker/abc\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  EXPECT_EQ(limits(), std::pair(ControlGroupLimits().cores, Index{5000}));
}

TEST_F(ControlGroups, OfVersion2LimitCoresAndMemory) {
  put("proc/self/cgroup", "0::/a/b\n");
  put("sys/fs/cgroup/a/cpu.max", "200000 100000\n");
  put("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  put("sys/fs/cgroup/a/memory.max", "max\n");
  put("sys/fs/cgroup/a/b/memory.max", "5000\n");
  put("sys/fs/cgroup/a/b/memory.stat", "anon 1500\nfile 3000\n");
  EXPECT_EQ(limits(), std::pair(Index{2}, Index{3500}));
}

}  // namespace
}  // namespace haarflow::test
