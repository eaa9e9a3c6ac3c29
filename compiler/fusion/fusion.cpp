#include "compiler/fusion/fusion.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/graph/definition.hpp"
#include "compiler/ir/graph/print.hpp"
#include "compiler/support/text.hpp"

namespace ingot {

Fusion without_fusion(const Graph& graph) {
  Fusion fusion{
      {}, std::vector<const Node*>(graph.values.size()), std::vector<bool>(graph.values.size(), true)};
  for (const Node& node : graph.nodes) {
    Stage stage{.members = {{&node}}};
    if (node.definition.defined()) {
      stage.domain = graph.shape(node.output());
      stage.layout = graph[node.output()].layout;
      stage.members[0].position = axis_counters(stage.domain);
    }
    fusion.groups.push_back({.stages = {std::move(stage)}});
    for (const ValueId output : node.outputs) fusion.producers[output] = &node;
  }
  return fusion;
}

std::string to_text(const Graph& graph, const Fusion& fusion) {
  std::string text;
  for (const Group& group : fusion.groups) {
    if (group.is_auxiliary()) continue;
    for (const Stage& stage : group.stages) {
      text += fmt::format("{} [{}]\n", &stage == group.stages.data() ? "group over" : "then over",
                          to_text(stage.domain));
      for (const Member& member : stage.members) {
        const auto result = [&](ValueId value) {
          return fmt::format("%{}{}", value, fusion.is_stored[value] ? " stored" : "");
        };
        text += fmt::format("  {} {} at [{}]  # {}\n", kind_name(*member.node),
                            join(member.node->outputs, ", ", result), to_text(member.position),
                            in_quotes(graph.origins[member.node->origin]));
      }
    }
  }
  return text;
}

bool is_pointwise(const Graph& graph, const Node& node) {
  const auto* conv = node.as<primitive::Conv>();
  if (conv == nullptr || conv->groups != 1) return false;
  const bool has_plain_axes = std::ranges::all_of(conv->window, [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.pad_before == 0;
  });
  return has_plain_axes && part_of(graph.shape(node.inputs[0]), 2) == part_of(graph.shape(node.output()), 2);
}

bool is_depthwise(const Graph& graph, const Node& node) {
  const auto* conv = node.as<primitive::Conv>();
  if (conv == nullptr || conv->groups == 1) return false;
  const Shape& weights = graph.shape(node.inputs[1]);
  constexpr int64_t most_byte_taps = 256;  // whose sum is exact in a float32
  return part_of(weights, 0, 2) == Shape{conv->groups, 1} &&
         (is_float(node.definition.dtype()) ||
          element_count(part_of(weights, 2))->bounds.high <= most_byte_taps);
}

bool is_sparse(const WindowAxis& axis) { return axis.dilation > 8 || axis.stride > 2 * estimate(axis.size); }

bool is_assembled_in_place(const Graph& graph, const Node& node) {
  return node.is<primitive::Concat>() && graph[node.inputs[0]].embedding;
}

std::vector<Access> accesses_of(const Graph& graph, const Node& node, Expr expr, const Exprs& position,
                                const InlinedNodes& inlined_node) {
  std::vector<Access> accesses;
  const Reader read = [&](ValueId value, const Exprs& indices) {
    if (const Node* producer = inlined_node(value)) {
      return instantiate(graph, *producer, producer->definition, indices, read);
    }
    accesses.push_back({value, indices});
    return element(value, graph[value].type.dtype, indices);
  };
  instantiate(graph, node, expr, position, read);
  return accesses;
}

std::vector<Access> accesses_of(const Graph& graph, const Member& member, const InlinedNodes& inlined_node) {
  const Node* node =
      member.node->is<primitive::Reduce>() ? inlined_node(member.node->inputs[0]) : member.node;
  if (node == nullptr) return {{member.node->inputs[0], member.position}};
  return accesses_of(graph, *node, node->definition, member.position, inlined_node);
}

}  // namespace ingot
