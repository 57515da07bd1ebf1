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

/// The folders of this process's control group (version 2) and of its ancestors, whose limits all apply.
std::vector<fs::path> control_groups() {
  std::vector<fs::path> folders = {"/sys/fs/cgroup"};
  for (const fs::path& part : fs::path(field("/proc/self/cgroup", "0::").value_or("")).relative_path()) {
    folders.push_back(folders.back() / part);
  }
  return folders;
}

}  // namespace

int usable_cores() {
  cpu_set_t mask;
  Index cores = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  for (const fs::path& group : control_groups()) {
    Index quota = 0;
    Index period = 0;
    if (std::ifstream(group / "cpu.max") >> quota >> period) cores = std::min(cores, ceil_div(quota, period));
  }
  return static_cast<int>(std::max<Index>(cores, 1));
}

Index free_host_memory() {
  Index bytes = number_after("/proc/meminfo", "MemAvailable:") * 1024;
  if (bytes == 0) bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const fs::path& group : control_groups()) {
    const Index limit = number_after(group / "memory.max", "");
    if (limit > 0) bytes = std::min(bytes, limit - number_after(group / "memory.stat", "anon "));
  }
  return std::clamp<Index>(bytes, 0, free_address_space().value_or(std::numeric_limits<Index>::max()));
}

std::optional<Index> free_address_space() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return std::max<Index>(static_cast<Index>(limit.rlim_cur) - number_after("/proc/self/status", "VmSize:") * 1024, 0);
}

std::string processor_name() { return field("/proc/cpuinfo", "model name\t: ").value_or("CPU"); }

}  // namespace haarflow
