// A GPU's product of a few rows streams its right operand, and shares out the depth among its own threads.
#pragma once

#include <cstdint>

#include "compiler/ir/graph/graph.hpp"
#include "compiler/target/target.hpp"

namespace ingot::gpu {

inline constexpr int64_t most_streamed_rows = 4;

/// Whether the node is such a product in every run, and would gain nothing from having its depth cut.
bool streams_whole_depth(const Graph& graph, const Node& node, const Gpu& gpu);

}  // namespace ingot::gpu
