// How many cores this process may use.
#pragma once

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

}  // namespace ingot::runtime
