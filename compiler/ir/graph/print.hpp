#pragma once

#include <string>
#include <string_view>

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// "conv", "reshape"
std::string_view kind_name(const Node& node);

/// A line for each input, constant, node and output.
std::string to_text(const Graph& graph);

}  // namespace ingot
