// Which groups run on the GPU, and by which schedule.
#pragma once

#include "compiler/schedule/schedule.hpp"

namespace ingot::gpu {

/// Gives nothing for a group that is better left to the CPU, or that only the CPU can run.
std::optional<Call> schedule(const Graph& graph, const Fusion& fusion, const Group& group,
                             const Target& target, ScheduleOptions options);

/// Whether a template for the GPU takes these stages as one kernel.
bool takes_chain(const Graph& graph, const Fusion& fusion, const Group& chain, const Target& target);

}  // namespace ingot::gpu
