#pragma once

#include <nlohmann/json_fwd.hpp>

#include "compiler/plan/weights.hpp"

namespace ingot {

/// The JSON graph of docs/artifact-format.md, all but its "library_digest" and "checksums".
nlohmann::json graph_json(const Graph& graph, const std::vector<Variant>& variants, const Weights& weights);

}  // namespace ingot
