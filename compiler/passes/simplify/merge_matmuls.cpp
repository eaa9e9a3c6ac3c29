//   x w1 + b1,  x w2 + b2   ->   slices of  x [w1 w2] + [b1 b2]
//
// It pays only where each result goes on to be split into heads: any other next step could have been fused
// into its own product. The steps that scale the sums of integer products are merged along with them.
#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"
#include "compiler/passes/simplify/side_by_side.hpp"

namespace ingot {
namespace {

struct Projection {
  std::vector<const Node*> steps;  ///< the product, and what leads from it to the bias
  const Node* bias_step = nullptr;
  std::optional<ValueId> bias;
  ValueId heads = 0;

  [[nodiscard]] const Node& result() const { return bias_step != nullptr ? *bias_step : *steps.back(); }
};

bool is_scaling(const Node& node) {
  const auto* map = node.as<primitive::Map>();
  return map != nullptr && node.inputs.size() == 1 && map->formula.is(Op::mul) && map->formula->depth == 1;
}

/// Between float32 and a 16-bit float, as each operator of a 16-bit model does.
bool is_conversion(const Node* node) {
  const Expr definition = node->definition;
  return definition.is(Op::cast) && definition[0].is(Op::element) &&
         (is_half(definition.dtype()) || is_half(definition[0].dtype()));
}

std::optional<Projection> projection_from(const Graph& graph, const Node& product,
                                          const std::vector<const Node*>& users) {
  const Shape& shape = graph.shape(product.output());
  Projection projection{{&product}};
  std::vector<const Node*>& steps = projection.steps;
  const Node* next = users[product.output()];
  for (; next != nullptr && next->is<primitive::Map>() && graph.shape(next->output()) == shape;
       next = users[next->output()]) {
    steps.push_back(next);
  }
  if (next == nullptr || !next->is<primitive::Reshape>()) return std::nullopt;
  projection.heads = next->output();

  // A scale on the queries is cheap to apply wherever they are read.
  const auto last = std::find_if_not(steps.rbegin(), steps.rend(), is_conversion);
  if (is_scaling(**last)) steps.erase(std::prev(last.base()), steps.end());
  if (is_widening(graph, *steps.back())) steps.pop_back();
  const auto sum = match_with_constant(graph, *steps.back(), Op::add);
  if (sum && graph.shape(sum->constant) == Shape{shape.back()}) {
    projection.bias = sum->constant;
    projection.bias_step = steps.back();
    steps.pop_back();
  }
  const bool is_quantized = size_of(graph[product.inputs[0]].type.dtype) == 1;
  const auto is_plain = [&](const Node* step) {
    return is_conversion(step) || match_with_constant(graph, *step, Op::add);
  };
  return is_quantized || std::all_of(steps.begin() + 1, steps.end(), is_plain) ? std::optional(projection)
                                                                               : std::nullopt;
}

using ProjectionSets = std::map<std::pair<size_t, ValueId>, std::vector<Projection>>;

/// By basic block and input, where there are several.
ProjectionSets find_projections(const Graph& graph) {
  const std::vector<const Node*> users = only_users(graph);
  const std::vector<bool> is_fixed = fixed_values(graph);
  ProjectionSets sets;
  size_t basic_block = 0;
  for (const Node& node : graph.nodes) {
    if (node.is_plan_step() && !node.is<primitive::Require>()) ++basic_block;
    if (!node.is<primitive::MatMul>() || !is_fixed[node.inputs[1]] ||
        graph.shape(node.inputs[1]).size() != 2) {
      continue;
    }
    if (auto projection = projection_from(graph, node, users)) {
      sets[{basic_block, node.inputs[0]}].push_back(std::move(*projection));
    }
  }
  std::erase_if(sets, [](const auto& entry) { return entry.second.size() < 2; });
  return sets;
}

std::optional<Value> merged(Builder& graph, const std::vector<Projection>& projections,
                            const Producers& producers) {
  Values unbiased;
  Shape widths;
  Values biases;
  for (const Projection& projection : projections) {
    const Value value = unbiased.emplace_back(graph, projection.steps.back()->output());
    widths.push_back(value.dim(-1));
    const Tensor zeros(value.dtype(), *static_sizes({widths.back()}));
    biases.push_back(projection.bias ? Value(graph, *projection.bias) : graph.constant(zeros));
  }
  const auto wide = side_by_side(unbiased, widths, producers);
  const bool has_bias =
      std::ranges::any_of(projections, [](const Projection& one) { return one.bias.has_value(); });
  return wide && has_bias ? *wide + concat(biases, 0) : wide;
}

}  // namespace

std::vector<ValueId> heads_of_merged_products(const Graph& graph) {
  std::vector<ValueId> heads;
  for (const auto& [input, set] : find_projections(graph)) {
    for (const Projection& projection : set) heads.push_back(projection.heads);
  }
  return heads;
}

Changes merge_matmuls(Graph& graph, const PassContext&) {
  const ProjectionSets sets = find_projections(graph);
  if (sets.empty()) return {};
  // The projections point into these, so the rewrite gets a copy to take apart.
  const std::vector<Node> nodes = std::exchange(graph.nodes, std::vector(graph.nodes));
  Producers producers;
  for (const Node& node : nodes) {
    if (node.is<primitive::Map, primitive::MatMul, primitive::QuantizedMatrix>())
      producers.emplace(node.output(), &node);
  }
  // All that the projections share is there once the first of them is.
  std::unordered_map<ValueId, const std::vector<Projection>*> set_ready_at;
  for (const auto& [input, set] : sets) {
    const auto last_step = [](const Projection& projection) { return projection.steps.back(); };
    set_ready_at[last_step(std::ranges::min(set, {}, last_step))->output()] = &set;
  }

  std::unordered_map<ValueId, std::pair<Value, Expr>> parts;  // the wider result, and the first column in it
  Changes changes;
  const auto merge = [&](Builder& builder, const std::vector<Projection>& set) {
    const size_t origin = set.front().steps.front()->origin;
    builder.set_origin(origin);
    const auto whole = merged(builder, set, producers);
    if (!whole) return;
    Expr start = 0;
    for (const Projection& projection : set) {
      parts.emplace(projection.result().output(), std::pair(*whole, start));
      start = start + graph.shape(projection.result().output()).back();
      for (const Node* step : projection.steps)
        changes.push_back({Change::Kind::in_wider_product, step->origin, origin});
      if (projection.bias)
        changes.push_back({Change::Kind::in_wider_product, projection.result().origin, origin});
    }
  };
  rewrite_nodes(graph, [&](Builder& builder, const Node& node) -> std::optional<Value> {
    if (!node.definition.defined()) return std::nullopt;
    if (const auto set = set_ready_at.find(node.output()); set != set_ready_at.end())
      merge(builder, *set->second);
    if (!parts.contains(node.output())) return std::nullopt;
    const auto [whole, start] = parts.at(node.output());
    builder.set_origin(node.origin);
    return slice(whole, -1, start, graph.shape(node.output()).back());
  });
  return clean_up(graph, std::move(changes));
}

}  // namespace ingot
