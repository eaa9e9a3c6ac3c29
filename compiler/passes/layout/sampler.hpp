#pragma once

#include <optional>

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// A node that reads an image at positions that it computes from floats, and all channels at the same ones,
/// as GridSample and RoiAlign do. The axes of its output that follow the channels are its points.
struct Sampler {
  ValueId image = 0;
  int64_t image_axis = 0;  ///< of the channels
  int64_t axis = 0;        ///< of the channels in the output
};
std::optional<Sampler> match_sampler(const Graph& graph, const Node& node);

}  // namespace ingot
