// From fused groups to a program for each target, and from those to the module.
#pragma once

#include "compiler/ir/plan/caller_view.hpp"
#include "compiler/ir/plan/module.hpp"
#include "compiler/plan/memory_plan.hpp"
#include "compiler/schedule/scheduler.hpp"

namespace ingot {

/// The model, on its way to being compiled for one target. A fleet has several, the plainest CPU's first.
struct Variant {
  Target target;
  Program program;
  MemoryPlan memory;
};

/// One of a model's graphs, for each target.
struct Version {
  const Graph& graph;
  std::vector<Variant> variants;
};

/// Their memory is yet to be planned. The graph gains their fault records. Their kernels are numbered on from
/// those of the version before, if there is one.
std::vector<Variant> schedule_variants(Graph& graph, const Fusion& fusion, const std::vector<Target>& targets,
                                       Scheduler& scheduler, ScheduleOptions options, const Version* before);

/// An entry runs the first of its versions that fits its inputs.
struct LoweredEntry {
  std::string name;
  std::vector<Version> versions;
  const CallerView& view;
  std::map<std::string, std::string> dim_names;  ///< for name_dimensions
};

/// The last version of all has every kernel. The module's weights refer to the graphs.
Module build_module(std::vector<LoweredEntry> entries);

}  // namespace ingot
