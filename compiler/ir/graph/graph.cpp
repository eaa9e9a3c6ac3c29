#include "compiler/ir/graph/graph.hpp"
#include <fmt/core.h>
#include <algorithm>

namespace ingot {

bool Node::is_view() const {
  if (!definition.defined() || !definition.is(Op::element) || is<primitive::Copy, primitive::Concat>()) {
    return false;
  }
  return std::ranges::none_of(definition->operands, [](Expr index) { return index->contains(Op::element); });
}

ValueId Graph::add_value(TensorType type) {
  std::vector<int64_t> layout = first_integers(type.shape.size());
  values.push_back({.type = std::move(type), .layout = std::move(layout)});
  return std::ssize(values) - 1;
}

Exprs axis_counters(const Shape& shape) {
  Exprs counters;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    counters.push_back(shape[axis] == 1 ? Expr(0) : counter(fmt::format("i.{}", axis), shape[axis]));
  }
  return counters;
}

bool is_row_major(const ValueInfo& value) {
  std::vector<int64_t> axes = value.layout;
  std::erase_if(axes, [&](int64_t axis) { return value.type.shape[axis] == 1; });
  return !value.embedding && std::ranges::is_sorted(axes);
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) ++uses[input];
  }
  for (const Port& output : graph.outputs) ++uses[output.value];
  return uses;
}

std::unordered_set<Expr> changing_sizes(const Graph& graph) {
  std::unordered_set<Expr> assigned;
  std::unordered_set<Expr> changing;
  const auto note = [&](Expr size) {
    if (!assigned.insert(size).second) changing.insert(size);
  };
  for (const Node& node : graph.nodes) {
    if (const auto* read = node.as<primitive::ReadSize>()) note(read->size);
    if (const auto* assign = node.as<primitive::Assign>()) {
      for (const Expr size : assign->sizes) note(size);
    }
  }
  return changing;
}

}  // namespace ingot
