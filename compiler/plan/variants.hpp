// From fused groups to a program for each target, and from those to the module.
#pragma once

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

/// Their memory is yet to be planned. The graph gains their fault records.
std::vector<Variant> schedule_variants(Graph& graph, const Fusion& fusion, const std::vector<Target>& targets,
                                       Scheduler& scheduler, ScheduleOptions options);

/// A module of one entry. Its weights refer to the graph.
Module build_module(const Graph& graph, std::vector<Variant> variants);

}  // namespace ingot
