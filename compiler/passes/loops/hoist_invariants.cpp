// What moves goes behind a test of the loop's condition, so it runs only if the first round would have run
// it:
//
//   loop (running) { a; b }   becomes   if (running) { a; loop (running) { b } }
#include <algorithm>
#include <iterator>
#include <optional>
#include <ranges>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "compiler/ir/graph/definition.hpp"
#include "compiler/passes/loops/invariance.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

int64_t elements_of(const Graph& graph, ValueId value) { return estimate(element_count(graph.shape(value))); }

/// Whether its readers would rather read what it reads.
bool is_free_to_read(const Graph& graph, const Node& node) {
  return node.is_view() || is_widening(graph, node) ||
         node.is<primitive::Dequantize, primitive::QuantizedMatrix>();
}

/// Of the invariant nodes, those that are worth the memory which their results then hold through the loop,
/// and those that these read. A broadcast is not, since its readers compute it on the way.
std::vector<bool> nodes_to_hoist(const Graph& graph, std::span<const Node> body,
                                 const Invariance& invariance) {
  constexpr int64_t few_elements = 1 << 12;
  std::vector<bool> moves(body.size());
  std::unordered_map<ValueId, int64_t> sources;  // for a broadcast, how many elements it is made from
  for (const size_t position : invariance.unconditional()) {
    if (!invariance.is_invariant(position)) continue;
    const Node& node = body[position];
    moves[position] = !node.definition.defined() || node.definition->contains(Op::reduce);
    if (moves[position]) continue;
    int64_t read = 0;
    for (const ValueId input : node.inputs)
      read += sources.contains(input) ? sources[input] : elements_of(graph, input);
    const bool broadcasts = elements_of(graph, node.output()) > std::max(2 * read, few_elements);
    if (broadcasts) sources[node.output()] = read;
    moves[position] = !broadcasts && !is_free_to_read(graph, node);
  }
  std::unordered_set<ValueId> needed;
  for (const size_t position : std::views::reverse(invariance.unconditional())) {
    const Node& node = body[position];
    if (node.definition.defined() && needed.contains(node.output())) moves[position] = true;
    if (moves[position]) needed.insert(node.inputs.begin(), node.inputs.end());
  }
  return moves;
}

void hoist_from(Graph& graph, size_t start, const std::unordered_set<Expr>& changing, Changes& changes) {
  std::vector<Node>& nodes = graph.nodes;
  const std::span<Node> body = std::span(nodes).subspan(start + 1, nodes.size() - start - 2);
  const std::vector<bool> moves = nodes_to_hoist(graph, body, Invariance(graph, body, changing));
  if (std::ranges::count(moves, true) == 0) return;

  const Node head = nodes[start];
  const Expr is_running = head.as<primitive::Loop>()->condition;
  const bool surely_starts = assigned_last(std::span(nodes).first(start), is_running) == 1;
  std::vector<Node> before;
  if (!surely_starts)
    before.push_back({.primitive = primitive::If{ne(is_running, 0)}, .origin = head.origin});
  std::vector<Node> loop{head};
  for (size_t position = 0; Node & node : body) {
    if (moves[position] && !node.is_plan_step()) changes.push_back({Change::Kind::hoisted, node.origin});
    (moves[position++] ? before : loop).push_back(std::move(node));
  }
  loop.insert(loop.end(), surely_starts ? 1 : 2, nodes.back());
  nodes.resize(start);
  std::ranges::move(before, std::back_inserter(nodes));
  std::ranges::move(loop, std::back_inserter(nodes));
}

/// The values that follow from constants alone, and go into the weights of a product in a loop.
std::vector<bool> weights_in_loops(const Graph& graph) {
  std::vector<bool> is_known;
  for (const ValueInfo& value : graph.values) is_known.push_back(value.constant.has_value());
  std::vector<bool> is_weights(graph.values.size());
  std::vector<bool> is_in_loop{false};
  for (const Node& node : graph.nodes) {
    if (node.is<primitive::If, primitive::Loop>())
      is_in_loop.push_back(is_in_loop.back() || node.is<primitive::Loop>());
    if (node.is<primitive::End>()) is_in_loop.pop_back();
    if (!node.definition.defined()) continue;
    is_known[node.output()] =
        std::ranges::all_of(node.inputs, [&](ValueId input) -> bool { return is_known[input]; });
    if (is_in_loop.back() && node.is<primitive::MatMul, primitive::Conv>())
      is_weights[node.inputs[1]] = is_known[node.inputs[1]];
  }
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (!node.definition.defined() || !is_weights[node.output()]) continue;
    for (const ValueId input : node.inputs) is_weights[input] = true;
  }
  return is_weights;
}

/// fold-constants leaves a broadcast to its readers. But a product would pack it anew in every round.
Changes fold_broadcast_weights(Graph& graph) {
  int64_t allowance = 1 << 23;  // of elements, so that a small model never makes a huge library
  const std::vector<bool> is_weights = weights_in_loops(graph);
  return fold_nodes(graph, [&](const Node& node) -> std::optional<std::vector<Tensor>> {
    if (!node.is<primitive::Formula, primitive::Map, primitive::Reshape, primitive::Slice,
                 primitive::Concat>() ||
        !is_weights[node.output()] || is_widening(graph, node) || node.definition->contains(Op::reduce)) {
      return std::nullopt;
    }
    if (auto results = fold(graph, node)) return results;
    const int64_t elements = elements_of(graph, node.output());
    auto results = elements <= allowance ? evaluate(graph, node) : std::nullopt;
    if (results) allowance -= elements;
    return results;
  });
}

}  // namespace

Changes hoist_invariants(Graph& graph, const PassContext&) {
  Changes changes = fold_broadcast_weights(graph);
  const std::unordered_set<Expr> changing = changing_sizes(graph);
  for_each_loop(graph, [&](size_t start) { hoist_from(graph, start, changing, changes); });
  return changes;
}

}  // namespace ingot
