#pragma once

#include "compiler/driver/explain/decisions.hpp"
#include "compiler/driver/explain/explanation.hpp"
#include "compiler/plan/program.hpp"

namespace ingot {

/// Refuses a name that is neither a node's nor that of a node's output.
void check_names(const std::vector<std::string>& names, const Graph& graph, const Decisions& decisions);

/// One explanation for each name.
std::vector<Explanation> explain(const std::vector<std::string>& names, const Graph& graph,
                                 const Fusion& fusion, const Program& program, const Decisions& decisions);

}  // namespace ingot
