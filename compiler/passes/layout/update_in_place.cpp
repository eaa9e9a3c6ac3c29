// A scatter is a routine that copies an input to its output, and then changes a few elements. Here the input
// comes to live in that output instead. Either it is a copy, which fuses into the kernel that computes the
// original and runs on all threads, or it is the result of another routine that nothing needs afterwards.
#include <algorithm>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

/// The input that the first statement of a routine copies to its output, and that no other statement reads.
std::optional<size_t> copied_input(const Graph& graph, const Node& node) {
  if (!node.is<primitive::Routine>() || node.is_custom_kernel() || node.outputs.size() != 1)
    return std::nullopt;
  const Kernel& kernel = *node.as<primitive::Routine>()->kernel;
  if (kernel.task_count() != 1 || kernel.body.size() < 2) return std::nullopt;
  const Shape& shape = graph.shape(node.output());
  const Stmt* stmt = &kernel.body.front();
  Exprs indices(shape.size(), 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (stmt->kind != Stmt::Kind::loop || stmt->target[0] != shape[axis] || stmt->body.size() != 1)
      return std::nullopt;
    indices[axis] = stmt->target;
    stmt = &stmt->body.front();
  }
  const Buffer& output = *std::ranges::find(kernel.buffers, Scope::output, &Buffer::scope);
  if (stmt->kind != Stmt::Kind::store || stmt->target != output[flatten(indices, shape)] ||
      !stmt->value.is(Op::element) || stmt->value->operands != indices)
    return std::nullopt;

  const int64_t slot = stmt->value->payload.integer;
  bool is_read_again = false;
  rewritten(Block(kernel.body.begin() + 1, kernel.body.end()), [&](Expr expr) {
    for_each(Op::element, expr,
             [&](Expr read) { is_read_again = is_read_again || read->payload.integer == slot; });
    return expr;
  });
  const ValueId input = node.inputs[slot];
  if (is_read_again || graph.shape(input) != shape || std::ranges::count(node.inputs, input) > 1)
    return std::nullopt;
  return slot;
}

/// For each value, whether it is a routine's result that a later routine may write over: the position of that
/// one. All else that reads the value must lead into routines before it, since fusion may put the rest off.
std::vector<std::optional<size_t>> heirs(const Graph& graph) {
  constexpr size_t never = SIZE_MAX;
  std::vector<size_t> needed_until(graph.values.size());
  for (const Port& output : graph.outputs) needed_until[output.value] = never;
  std::vector<std::optional<size_t>> found(graph.values.size());
  size_t end_of_block = never;
  for (size_t position = graph.nodes.size(); position-- > 0;) {
    const Node& node = graph.nodes[position];
    if (node.is<primitive::If, primitive::Else, primitive::Loop, primitive::End>()) end_of_block = position;
    size_t until = node.is_plan_step() ? never : position;
    if (node.definition.defined()) until = std::max(until, needed_until[node.output()]);
    for (const ValueId input : node.inputs) needed_until[input] = std::max(needed_until[input], until);
    for (const ValueId output : node.outputs) {
      if (node.is<primitive::Routine>() && needed_until[output] < end_of_block)
        found[output] = needed_until[output];
    }
  }
  return found;
}

}  // namespace

Changes update_in_place(Graph& graph, const PassContext&) {
  const auto heir = heirs(graph);
  // From the last node on, so that the end of a chain is known.
  std::vector<Node> old = std::exchange(graph.nodes, {});
  for (size_t position = old.size(); position-- > 0;) {
    const auto slot = copied_input(graph, old[position]);
    graph.nodes.push_back(std::move(old[position]));
    if (!slot) continue;
    const size_t routine = graph.nodes.size() - 1;
    ValueId data = graph.nodes[routine].inputs[*slot];
    if (heir[data] != position) data = append_copy(graph, data, graph.nodes[routine].origin);

    Node& node = graph.nodes[routine];
    node.inputs[*slot] = data;
    const Embedding whole{node.output(), Exprs(graph.shape(data).size(), 0)};
    graph[data].embedding = graph[node.output()].embedding.value_or(whole);
    Kernel updates = *node.as<primitive::Routine>()->kernel;
    updates.body.erase(updates.body.begin());
    node.primitive = primitive::Routine{std::make_shared<Kernel>(std::move(updates))};
  }
  std::ranges::reverse(graph.nodes);
  return {};
}

}  // namespace ingot
