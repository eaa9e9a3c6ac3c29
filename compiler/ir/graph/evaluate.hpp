#pragma once

#include <optional>

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// As `fold`, however much time and memory it takes.
std::optional<std::vector<Tensor>> evaluate(const Graph& graph, const Node& node);

}  // namespace ingot
