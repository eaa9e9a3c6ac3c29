#include "compiler/fusion/inlining.hpp"

#include <ranges>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"

namespace ingot {
namespace {

constexpr int64_t most_inlined_nodes = 12;
constexpr int64_t most_operations_in_operand = 8;  // of a heavy node, where each thread may repeat them

/// A view with a constant around it. Its readers can mask their loads instead.
bool is_padding(const Node& node) {
  const Expr definition = node.definition;
  return node.inputs.size() == 1 && definition.is(Op::when) && !definition[0]->contains(Op::element) &&
         definition[1].is(Op::element) && definition[2].is(Op::constant);
}

/// Whether each element is made of several of one input, so that the result is the cheaper one to read.
bool shrinks_input(const Node& node) { return elements_read(node.definition).size() > node.inputs.size(); }

std::vector<Demand> demands_on_values(const Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  std::vector<Demand> demands(uses.size());
  for (const Port& output : graph.outputs) demands[output.value].needs_memory = true;

  struct Moment {
    size_t steps = 0;
    size_t assignments = 0;
  };
  Moment now;
  const std::vector<bool> is_fixed = fixed_values(graph);
  std::vector<std::optional<Moment>> computed(uses.size());  // not for fixed values, which never go stale
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      const Moment then = computed[input].value_or(now);
      if (!node.definition.defined() || is_assembled_in_place(graph, node) ||
          then.assignments != now.assignments) {
        demands[input].needs_memory = true;
      } else if (uses[input] == 1 && then.steps == now.steps) {
        const bool reads_once = node.is<primitive::Reduce, primitive::Copy, primitive::Concat,
                                        primitive::Reshape, primitive::Transpose>() ||
                                is_heavy(node) ||
                                (is_elementwise(node) && graph.shape(input) == graph.shape(node.output()));
        if (reads_once) demands[input].only_reader = &node;
      }
    }
    now.steps += node.is_plan_step() ? 1 : 0;
    now.assignments += node.is<primitive::Assign, primitive::Append>() ? 1 : 0;
    for (const ValueId output : node.outputs) {
      computed[output] = is_fixed[output] ? std::nullopt : std::optional(now);
    }
  }
  // A reader that is a view hands the question on to its own readers.
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (!(node.is_view() || is_expanding(graph, node)) || demands[node.output()].needs_memory) continue;
    const Node*& reader = demands[node.inputs[0]].only_reader;
    if (reader == &node) reader = demands[node.output()].only_reader;
  }
  return demands;
}

}  // namespace

bool is_expanding(const Graph& graph, const Node& node) {
  if (node.is<primitive::QuantizedMatrix>()) return true;
  if (!node.is<primitive::Dequantize>()) return is_widening(graph, node);
  return size_of(graph[node.inputs[0]].type.dtype) < size_of(node.definition.dtype());
}

Inlining::Inlining(const Graph& graph)
    : graph_(graph), demands_(demands_on_values(graph)), inlined_(graph.values.size()) {}

bool Inlining::is_left_to_readers(const Node& node) const {
  return (node.is_view() || is_padding(node) || is_expanding(graph_, node)) && !needs_memory(node.output()) &&
         nodes_behind(node) <= 2 * most_inlined_nodes;
}

std::optional<InlineObstacle> Inlining::obstacle_to(const Node& node) const {
  if (needs_memory(node.output())) return InlineObstacle::needs_memory;
  if (nodes_behind(node) > most_inlined_nodes) return InlineObstacle::too_deep;
  if (node.inputs.empty() && operations_behind(node) <= 1) return std::nullopt;  // a fill or a count
  const Node* reader = demands_[node.output()].only_reader;
  if (reader == nullptr) return InlineObstacle::several_reads;
  if (is_heavy(*reader) && operations_behind(node) > most_operations_in_operand)
    return InlineObstacle::too_costly;
  return std::nullopt;
}

void Inlining::add(const Node& node) {
  inlined_[node.output()] = {&node, nodes_behind(node), operations_behind(node)};
}

int64_t Inlining::nodes_behind(const Node& node) const {
  int64_t nodes = 1;
  for (const ValueId input : node.inputs) nodes += inlined_[input].nodes;
  return nodes;
}

int64_t Inlining::operations_behind(const Node& node) const {
  int64_t operations = operation_count(node.definition);
  if (shrinks_input(node)) operations += most_operations_in_operand;
  for (const ValueId input : node.inputs) operations += inlined_[input].operations;
  return operations;
}

}  // namespace ingot
