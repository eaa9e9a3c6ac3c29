//   x w1 + b1,  x w2 + b2   ->   slices of  x [w1 w2] + [b1 b2]
//
// It pays only where each result goes on to be split into heads: any other next step could have been fused
// into its own product.
#include <algorithm>
#include <map>
#include <unordered_map>

#include "compiler/ops/elementwise.hpp"
#include "compiler/ops/linear.hpp"
#include "compiler/ops/movement.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

struct Projection {
  ValueId product = 0;
  ValueId weights = 0;
  std::optional<ValueId> bias;
  ValueId result = 0;  ///< after the bias, if there is one
};

bool is_scaling(const Node& node) {
  const auto* map = node.as<primitive::Map>();
  return map != nullptr && node.inputs.size() == 1 && map->formula.is(Op::mul) && map->formula->depth == 1;
}

/// The projections of each input, in each stretch of the graph between plan steps.
std::vector<std::vector<Projection>> find_projections(const Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  std::unordered_map<ValueId, const Node*> users;
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) users[input] = &node;
  }
  const auto only_user = [&](ValueId value) {
    return uses[value] == 1 && users.contains(value) ? users[value] : nullptr;
  };

  std::map<std::pair<size_t, ValueId>, std::vector<Projection>> by_input;
  size_t stretch = 0;
  for (const Node& node : graph.nodes) {
    if (node.is_plan_step() && !node.is<primitive::Require>()) ++stretch;
    if (!node.is<primitive::MatMul>() || !graph[node.inputs[1]].constant ||
        graph.shape(node.inputs[1]).size() != 2) {
      continue;
    }
    Projection projection{node.output(), node.inputs[1], std::nullopt, node.output()};
    const Node* next = only_user(node.output());
    const auto sum = next != nullptr ? match_with_constant(graph, *next, Op::add) : std::nullopt;
    if (sum && graph.shape(sum->constant) == Shape{graph.shape(node.output()).back()}) {
      projection.bias = sum->constant;
      projection.result = next->output();
      next = only_user(projection.result);
    }
    // A scale on the queries is cheap to apply wherever they are read.
    if (next != nullptr && is_scaling(*next)) next = only_user(next->output());
    if (next != nullptr && next->is<primitive::Reshape>()) {
      by_input[{stretch, node.inputs[0]}].push_back(projection);
    }
  }
  std::vector<std::vector<Projection>> sets;
  for (auto& [input, projections] : by_input) {
    if (projections.size() > 1) sets.push_back(std::move(projections));
  }
  return sets;
}

Value merged(Value x, const std::vector<Projection>& projections) {
  Builder& graph = x.builder();
  Values weights;
  Values biases;
  for (const Projection& projection : projections) {
    weights.emplace_back(graph, projection.weights);
    const Tensor zeros(x.dtype(), {weights.back().constant()->shape()[1]});
    biases.push_back(projection.bias ? Value(graph, *projection.bias) : graph.constant(zeros));
  }
  const Value product = matmul(x, concat(weights, 1));
  const bool has_bias =
      std::ranges::any_of(projections, [](const Projection& one) { return one.bias.has_value(); });
  return has_bias ? product + concat(biases, 0) : product;
}

}  // namespace

Changes merge_matmuls(Graph& graph) {
  const auto sets = find_projections(graph);
  if (sets.empty()) return {};
  std::unordered_map<ValueId, const std::vector<Projection>*> set_starting_at;
  for (const auto& set : sets) set_starting_at[set.front().product] = &set;

  struct Part {
    Value whole;
    Expr start;
  };
  std::unordered_map<ValueId, Part> parts;
  std::unordered_map<ValueId, size_t> heirs;
  Changes changes;
  rewrite_nodes(graph, [&](Builder& builder, const Node& node) -> std::optional<ValueId> {
    if (!node.definition.defined()) return std::nullopt;
    if (const auto set = set_starting_at.find(node.output()); set != set_starting_at.end()) {
      Part part{merged({builder, node.inputs[0]}, *set->second), 0};
      for (const Projection& projection : *set->second) {
        parts.emplace(projection.result, part);
        heirs.emplace(projection.product, node.origin);
        heirs.emplace(projection.result, node.origin);
        part.start = part.start + graph.shape(projection.result).back();
      }
    }
    if (const auto heir = heirs.find(node.output()); heir != heirs.end()) {
      changes.push_back({Change::Kind::in_wider_product, node.origin, heir->second});
    }
    const auto part = parts.find(node.output());
    if (part == parts.end()) return std::nullopt;
    return slice(part->second.whole, -1, part->second.start, graph.shape(node.output()).back()).id();
  });
  return clean_up(graph, std::move(changes));
}

}  // namespace ingot
