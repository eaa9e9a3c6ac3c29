// Several CPUs that one artifact serves. Each has code of its own, and they share the weights.
#pragma once

#include <vector>

#include "compiler/target/target.hpp"

namespace ingot {

/// Puts the CPUs in order, the plainest first, and has them pack their weights alike.
std::vector<Target> as_fleet(std::vector<Target> cpus);

/// The one that settles whatever they must agree on.
size_t leader_of(const std::vector<Target>& fleet);

std::vector<std::string> common_features(const std::vector<Target>& fleet);

/// For a kernel that can read only one strip of weights at a time.
Target with_one_strip(Target target);
/// For a kernel that lays out its panels as it runs.
Target without_strips(Target target);

}  // namespace ingot
