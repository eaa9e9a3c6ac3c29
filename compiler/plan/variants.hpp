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

/// A module of one entry, which runs the first version that fits its inputs. Its weights refer to the graphs.
/// `dim_names` are for name_dimensions.
Module build_module(std::vector<Version> versions, const CallerView& view,
                    const std::map<std::string, std::string>& dim_names);

}  // namespace ingot
