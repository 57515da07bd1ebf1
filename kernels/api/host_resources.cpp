#include "kernels/api/host_resources.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <thread>
#include <vector>

namespace haarflow {
namespace {

namespace fs = std::filesystem;

/// What follows `prefix` on the first line of the file that starts with it.
std::optional<std::string> field(const fs::path& path, const std::string& prefix) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(prefix)) return line.substr(prefix.size());
  }
  return std::nullopt;
}

Index number_after(const fs::path& path, const std::string& prefix) {
  return std::strtoll(field(path, prefix).value_or("").c_str(), nullptr, 10);
}

/// The folders of this process's control groups and of their ancestors, whose limits all apply. Version 1 has a tree
/// for each controller, and version 2 one for all.
std::vector<fs::path> control_groups(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, names, group;
       std::getline(file, id, ':') && std::getline(file, names, ':') && std::getline(file, group);) {
    if (!names.empty() && (',' + names + ',').find(',' + controller + ',') == std::string::npos) continue;
    folders.push_back(root / "sys/fs/cgroup" / (names.empty() ? "" : controller));
    for (const fs::path& part : fs::path(group).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

}  // namespace

ControlGroupLimits control_group_limits(const fs::path& root) {
  ControlGroupLimits limits;
  for (const fs::path& group : control_groups(root, "cpu")) {
    Index quota = number_after(group / "cpu.cfs_quota_us", "");
    Index period = number_after(group / "cpu.cfs_period_us", "");
    if (period == 0) std::ifstream(group / "cpu.max") >> quota >> period;
    if (quota > 0 && period > 0) limits.cores = std::min(limits.cores, ceil_div(quota, period));
  }
  for (const fs::path& group : control_groups(root, "memory")) {
    for (const auto& [file, used] : {std::pair{"memory.max", "anon "}, {"memory.limit_in_bytes", "total_rss "}}) {
      const Index limit = number_after(group / file, "");
      if (limit > 0) limits.free_bytes = std::min(limits.free_bytes, limit - number_after(group / "memory.stat", used));
    }
  }
  return limits;
}

int usable_cores() {
  cpu_set_t mask;
  const Index cores =
      sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  return static_cast<int>(std::clamp<Index>(cores, 1, control_group_limits().cores));
}

Index free_host_memory() {
  Index bytes = number_after("/proc/meminfo", "MemAvailable:") * 1024;
  if (bytes == 0) bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  bytes = std::min(bytes, control_group_limits().free_bytes);
  return std::clamp<Index>(bytes, 0, free_address_space().value_or(std::numeric_limits<Index>::max()));
}

std::optional<Index> free_address_space() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return std::max<Index>(static_cast<Index>(limit.rlim_cur) - number_after("/proc/self/status", "VmSize:") * 1024, 0);
}

bool has_nvidia_card() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");  // NOLINT(concurrency-mt-unsafe)
  if (visible != nullptr && (*visible == '\0' || *visible == '-')) return false;
  // A job that was given no card may see the files of the node's cards, but cannot open them.
  std::error_code ignored;
  return std::ranges::any_of(fs::directory_iterator("/dev", ignored), [](const fs::path& file) {
    const std::string name = file.filename();
    const bool is_card = name.starts_with("nvidia") && name.size() > 6 && name[6] >= '0' && name[6] <= '9';
    return is_card && access(file.c_str(), R_OK | W_OK) == 0;
  });
}

std::string processor_name() { return field("/proc/cpuinfo", "model name\t: ").value_or("CPU"); }

}  // namespace haarflow
