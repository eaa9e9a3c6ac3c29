#pragma once

#include <string>
#include <string_view>

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// "conv", "reshape"
std::string_view kind_name(const Node& node);

/// A line for each size, input, constant, node, cache and output. Only small constants show their elements.
std::string to_text(const Graph& graph);

}  // namespace ingot
