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

/// Whether the stages are an attention whose row stage is a softmax, and whose heads fit in shared memory.
bool takes_chain(const Graph& graph, const Fusion& fusion, const Group& chain, const Target& target);

/// The kernels that the runtime launches by itself, as <ingot/library.h> says. `has_keys` is whether some
/// call passes the key of a random operator.
std::vector<Kernel> runtime_kernels(const Graph& graph, const Gpu& gpu, bool has_keys);

}  // namespace ingot::gpu
