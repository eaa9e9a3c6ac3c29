#include "compiler/passes/layout/streamed_products.hpp"

#include <utility>

#include "compiler/ir/expr/shape.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot::gpu {

bool streams_whole_depth(const Graph& graph, const Node& node, const Gpu& gpu) {
  constexpr int64_t deepest_for_one_block = 1 << 15;
  constexpr int64_t columns_of_block = 8;
  if (!is_heavy(node)) return false;
  const auto* conv = node.as<primitive::Conv>();
  if (conv != nullptr && (conv->groups != 1 || element_count(part_of(graph.shape(node.inputs[1]), 2)) != 1))
    return false;
  Shape rows = graph.shape(node.output());
  const Expr columns = std::exchange(conv != nullptr ? rows[1] : rows.back(), 1);
  return (element_count(rows) <= most_streamed_rows) == true &&
         (estimate(node.definition[0][0]) <= deepest_for_one_block ||
          estimate(columns) >= columns_of_block * gpu.processors);
}

}  // namespace ingot::gpu
