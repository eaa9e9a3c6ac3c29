#include "compiler/ir/graph/graph.hpp"

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/graph/print.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

void expect(bool holds, const Graph& graph, const Node& node, std::string_view fault) {
  if (!holds) bug(fmt::format("the {} from node {} {}", kind_name(node), graph.origins[node.origin], fault));
}

void check_definition(const Graph& graph, const Node& node) {
  expect(node.definition.dtype() == graph[node.output()].type.dtype, graph, node,
         "has another type than its output");
  for_each(Op::element, node.definition, [&](Expr read) {
    expect(read->payload.integer < std::ssize(node.inputs), graph, node, "reads an input that it lacks");
    const TensorType& type = graph[node.inputs[read->payload.integer]].type;
    expect(read.dtype() == type.dtype && read->operands.size() == type.shape.size(), graph, node,
           "misreads an input's type");
  });
}

}  // namespace

void verify(const Graph& graph) {
  std::vector<bool> is_defined(graph.values.size());
  const auto is_available = [&](ValueId value) { return is_defined[value] || graph[value].constant; };
  std::vector<std::vector<ValueId>> scopes;  // the values local to each open branch or loop
  for (const Port& input : graph.inputs) is_defined[input.value] = true;
  for (const Node& node : graph.nodes) {
    expect(std::ranges::all_of(node.inputs, is_available), graph, node, "reads a value that is not there");
    if (node.definition.defined()) check_definition(graph, node);
    if (node.is<primitive::Else, primitive::End>()) {
      expect(!scopes.empty(), graph, node, "closes nothing");
      for (const ValueId local : scopes.back()) is_defined[local] = false;
      scopes.pop_back();
    }
    if (node.is<primitive::If, primitive::Else, primitive::Loop>()) scopes.emplace_back();
    const bool assigns_variables = node.is_plan_step();
    for (const ValueId output : node.outputs) {
      expect(assigns_variables || !is_available(output), graph, node, "computes a value a second time");
      is_defined[output] = true;
      if (!assigns_variables && !scopes.empty()) scopes.back().push_back(output);
    }
  }
  invariant(scopes.empty(), "a branch or loop has no end");
  invariant(std::ranges::all_of(graph.outputs, is_available, &Port::value), "an output is never computed");
}

}  // namespace ingot
