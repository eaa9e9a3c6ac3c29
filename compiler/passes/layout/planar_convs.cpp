#include "compiler/passes/layout/planar_convs.hpp"

#include <algorithm>
#include <cstdint>

#include "compiler/passes/patterns.hpp"

namespace ingot {

bool may_be_planar(const Graph& graph, const Node& conv) {
  constexpr int64_t most_dilation = 8;
  constexpr int64_t fewest_pixels = 96;
  const auto is_dense = [](const WindowAxis& axis) {
    return axis.stride == 1 && axis.dilation <= most_dilation;
  };
  const ValueInfo& input = graph[conv.inputs[0]];
  const Shape& shape = graph.shape(conv.output());
  return conv.definition.dtype() == DType::float32 && is_heavy(conv) &&
         static_sizes(graph.shape(conv.inputs[1])) && shape[1] != 0 &&
         std::ranges::all_of(conv.as<primitive::Conv>()->window, is_dense) &&
         innermost_axis(input.type.shape, input.layout) == std::ssize(shape) - 1 &&
         estimate(element_count(part_of(shape, 2))) >= fewest_pixels && estimate(shape.back()) >= 16;
}

bool is_better_planar(const Graph& graph, const Node& conv, bool is_wanted_row_major) {
  constexpr int64_t few_filters = 4;  // which would leave most lanes empty
  constexpr int64_t few_channels = 4;
  if (!may_be_planar(graph, conv)) return false;
  const Shape& weights = graph.shape(conv.inputs[1]);
  // It saves two transpositions, which matter unless a pixel takes much work. Winograd's method then saves
  // more.
  const bool is_light = estimate(weights[1]) <= few_channels || element_count(part_of(weights, 2)) == 1;
  return estimate(weights[0]) <= few_filters || (is_wanted_row_major && is_light);
}

}  // namespace ingot
