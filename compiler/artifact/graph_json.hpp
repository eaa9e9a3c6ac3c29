#pragma once

#include <nlohmann/json_fwd.hpp>

#include "compiler/artifact/memory_plan.hpp"
#include "compiler/artifact/weights.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// The JSON graph of docs/artifact-format.md, all but its "library_digest".
nlohmann::json graph_json(const Graph& graph, const Program& program, const MemoryPlan& memory,
                          const Weights& weights, const Target& target);

}  // namespace ingot
