#include "runtime/os/process.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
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

bool start_thread(pthread_t& thread, void* (*entry)(void*), void* argument) {
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  const bool has_started = pthread_create(&thread, nullptr, entry, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return has_started;
}

uint32_t process_generation() {
  static uint32_t generation = 1;
  static pthread_once_t once = PTHREAD_ONCE_INIT;  // unlike the guard of a static, it survives a fork
  pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, [] { ++generation; }); });
  return generation;
}

}  // namespace ingot::runtime
