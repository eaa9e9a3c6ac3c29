// Which groups run on the GPU, and by which schedule.
#pragma once

#include "compiler/schedule/call.hpp"
#include "compiler/schedule/schedule.hpp"
#include "compiler/target/target.hpp"

namespace ingot::gpu {

/// Gives nothing for a group that is better left to the CPU, or that only the CPU can run.
std::optional<Call> schedule(const Graph& graph, const Fusion& fusion, const Group& group,
                             const Target& target, ScheduleOptions options, const Settings& settings);

/// Whether the GPU has all the operations of the call's kernel, and room for its arguments.
bool can_run(const Call& call, const Gpu& gpu);

/// A call that needs no scratch memory, with a thread for each of its tasks.
Call with_tasks_as_threads(Call call, const Gpu& gpu);

/// Whether a template for the GPU takes these stages as one kernel.
bool takes_chain(const Graph& graph, const Fusion& fusion, const Group& chain, const Target& target);

/// Lets a short kernel start, and work out its indices, while the GPU is still finishing the one before.
Call with_early_start(Call call, const Gpu& gpu);

}  // namespace ingot::gpu
