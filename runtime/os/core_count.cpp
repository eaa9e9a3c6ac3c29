#include "runtime/os/core_count.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <fstream>

namespace ingot::runtime {
namespace {

constexpr int unlimited = INT_MAX;

/// Rounds down: a spinning thread beyond the quota would get the whole process throttled.
int whole_cores(int64_t quota, int64_t period) {
  if (quota <= 0 || period <= 0) return unlimited;
  return static_cast<int>(std::clamp<int64_t>(quota / period, 1, unlimited));
}

/// A missing file, "max" and -1 all leave the quota at or below zero.
int limit_in(const std::string& folder, bool version_2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (version_2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return whole_cores(quota, period);
}

/// A container often has its own group mounted as the root, so that only the last folder tried exists.
int limit_along(const std::string& mount, std::string group, bool version_2) {
  int limit = limit_in(mount, version_2);
  while (group.size() > 1 && group.front() == '/') {
    limit = std::min(limit, limit_in(mount + group, version_2));
    group.resize(group.rfind('/'));
  }
  return limit;
}

}  // namespace

int affinity_core_count() {
  std::array<cpu_set_t, 8> mask{};  // one set holds 1,024 cores; the kernel allows 8,192
  if (sched_getaffinity(0, sizeof(mask), mask.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof(mask), mask.data());
}

std::optional<int> cgroup_core_limit(const std::string& root) {
  const std::string mounts = root + "/sys/fs/cgroup";
  std::ifstream groups(root + "/proc/self/cgroup");
  int limit = unlimited;
  // Each line is "id:controllers:group". Version 2 lists no controllers.
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    if (controllers.empty()) {
      limit = std::min(limit, limit_along(mounts, group, true));
    } else if (("," + controllers + ",").find(",cpu,") != std::string::npos) {
      limit = std::min(limit, limit_along(mounts + "/cpu", group, false));
    }
  }
  return limit == unlimited ? std::nullopt : std::optional(limit);
}

int usable_core_count() { return std::min(affinity_core_count(), cgroup_core_limit().value_or(unlimited)); }

}  // namespace ingot::runtime
