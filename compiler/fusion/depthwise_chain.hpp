// A depthwise convolution does little arithmetic for the bytes that it moves. So on a CPU it shares a kernel
// with its neighbours:
//
//     expansion  ->  depthwise  ->  projection       an inverted residual block
//                               ->  row sums         the start of squeeze-and-excite
#pragma once

#include <functional>
#include <vector>

#include "compiler/fusion/fusion.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// The stages of such a group. All but the filter may be null.
struct DepthwiseChain {
  DepthwiseChain(const Graph& graph, const Group& group);

  const Stage* expansion = nullptr;  ///< a pointwise convolution, or one of a few channels
  const Stage* filter = nullptr;
  const Stage* projection = nullptr;  ///< a pointwise convolution of floats
  const Stage* row_sums = nullptr;    ///< reduces each row of the filter's result, which is stored too
};

/// Whether the chain of these convolutions is better cut into bands of rows alone, each with all channels.
/// Its tensors then stay in cache, but each band meets all of the weights.
bool runs_by_bands(const Graph& graph, const Target& target, const std::vector<const Node*>& convolutions);

/// As `chain_stages`, for these chains.
void chain_depthwise(const Graph& graph, Fusion& fusion, const Target& target,
                     const std::function<bool(const Group&)>& has_template, Obstacles& obstacles);

}  // namespace ingot
