#include "compiler/schedule/lowering/forest_operands.hpp"

#include <variant>

#include "compiler/ir/graph/algorithm.hpp"

namespace ingot {

bool is_forest(const Node& node) {
  const auto* routine = node.as<primitive::Routine>();
  return routine != nullptr && routine->algorithm &&
         std::holds_alternative<algorithm::Forest>(routine->algorithm->kind);
}

ForestOperands::ForestOperands(Lowering& lowering, const Node& node)
    : lowering(lowering),
      node(node),
      combiner(std::get<algorithm::Forest>(node.as<primitive::Routine>()->algorithm->kind).combiner),
      real(lowering.graph[node.output()].type.dtype),
      rows(lowering.graph.shape(node.output())[0]),
      features(lowering.graph.shape(node.inputs[ForestInput::features])[1]),
      columns(constant(ForestInput::columns).size()),
      trees(constant(ForestInput::roots).size()),
      width(constant(ForestInput::weights).shape()[1]),
      targets(estimate(lowering.graph.shape(node.output())[1])) {}

}  // namespace ingot
