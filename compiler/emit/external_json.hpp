// The parts of the JSON graph that describe external functions.
#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string>

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// An entry of "externals". `tensors` has the buffer and shape of each input and output, and `functions` are
/// the graph's external_function_names.
nlohmann::json external_json(const Graph& graph, const Node& node, nlohmann::json tensors,
                             std::span<const std::string> functions);

}  // namespace ingot
