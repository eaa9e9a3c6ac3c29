// A convolution's vectors usually run along its filters, and it writes channels last. A *planar* one keeps
// each channel apart, as a row-major tensor does, and its vectors run along the pixels.
#pragma once

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// Whether the CPU's template for those can take the convolution.
bool may_be_planar(const Graph& graph, const Node& conv);

/// Whether it is the faster way, given the input's layout, and whether the result is wanted row-major.
bool is_better_planar(const Graph& graph, const Node& conv, bool is_wanted_row_major);

}  // namespace ingot
