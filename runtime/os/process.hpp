// This process as the system sees it: the cores that it may use, its threads and its forks.
#pragma once

#include <pthread.h>

#include <cstdint>
#include <optional>
#include <string>

namespace ingot::runtime {

/// The tightest CPU quota of this process's cgroups (version 1 or 2) and their ancestors, in whole cores
/// and at least one. `root` is put before /proc and /sys.
std::optional<int> cgroup_core_limit(const std::string& root = "");

/// The cores in the calling thread's affinity mask.
int affinity_core_count();

/// The same, capped by the cgroup quota.
int usable_core_count();

/// The thread blocks all signals but faults, so the host's handlers run on the host's own threads. False if
/// the system has no more threads.
bool start_thread(pthread_t& thread, void* (*entry)(void*), void* argument);

/// Never 0, and greater in a forked child than any that its parent has seen. Cheaper than the process's id.
uint32_t process_generation();

}  // namespace ingot::runtime
