#include "compiler/passes/loops/invariance.hpp"

#include <algorithm>
#include <concepts>
#include <ranges>
#include <string_view>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/graph/fields.hpp"

namespace ingot {
namespace {

Exprs sizes_set_by(const Node& node) {
  if (const auto* assign = node.as<primitive::Assign>()) return assign->sizes;
  if (const auto* read = node.as<primitive::ReadSize>()) return {read->size};
  if (const auto* draw = node.as<primitive::Draw>()) return {draw->size};
  return {};
}

/// Whether its effect follows from its operands alone, and lasts until it runs again.
bool is_repeatable(const Node& node, const std::unordered_set<Expr>& changing) {
  if (!node.is_plan_step()) return true;
  return node.is<primitive::Require, primitive::ReadSize, primitive::Assign>() && node.outputs.empty() &&
         std::ranges::none_of(sizes_set_by(node), [&](Expr size) { return changing.contains(size); });
}

}  // namespace

void for_each_loop(Graph& graph, const std::function<void(size_t)>& visit) {
  std::vector<size_t> open;
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.is<primitive::If, primitive::Loop>()) open.push_back(graph.nodes.size());
    if (!graph.nodes.emplace_back(std::move(node)).is<primitive::End>()) continue;
    if (graph.nodes[open.back()].is<primitive::Loop>()) visit(open.back());
    open.pop_back();
  }
}

Exprs formulas_in(const Graph& graph, const Node& node) {
  Exprs formulas;
  if (node.definition.defined()) formulas.push_back(node.definition);
  for (const ValueId output : node.outputs) formulas = concatenated(std::move(formulas), graph.shape(output));
  if (const auto* routine = node.as<primitive::Routine>())
    rewritten(*routine->kernel, [&](Expr expr) { return formulas.emplace_back(expr); });
  for_each_field(node.primitive, [&]<class Field>(std::string_view name, const Field& field) {
    if (name == "size" || name == "sizes") return;  // which it sets
    if constexpr (std::same_as<Field, Expr>) formulas.push_back(field);
    if constexpr (std::same_as<Field, Exprs>) formulas = concatenated(std::move(formulas), field);
  });
  return formulas;
}

Expr assigned_last(std::span<const Node> nodes, Expr size) {
  for (const Node& node : std::views::reverse(nodes)) {
    if (node.is<primitive::Else, primitive::Loop, primitive::End>()) break;
    const auto* assign = node.as<primitive::Assign>();
    if (assign == nullptr) continue;
    const auto found = std::ranges::find(assign->sizes, size);
    if (found != assign->sizes.end()) return assign->values[found - assign->sizes.begin()];
  }
  return {};
}

Invariance::Invariance(const Graph& graph, std::span<const Node> nodes,
                       const std::unordered_set<Expr>& changing)
    : graph_(graph), is_invariant_(nodes.size()) {
  int depth = 0;
  for (size_t position = 0; const Node& node : nodes) {
    varying_values_.insert(node.outputs.begin(), node.outputs.end());
    for (const Expr size : sizes_set_by(node)) varying_sizes_.insert(size);
    if (node.is<primitive::If, primitive::Loop>()) ++depth;
    if (depth == 0) unconditional_.push_back(position);
    if (node.is<primitive::End>()) --depth;
    ++position;
  }
  for (const size_t position : unconditional_) {
    const Node& node = nodes[position];
    if (!is_repeatable(node, changing) ||
        std::ranges::any_of(node.inputs, [&](ValueId input) { return varies(input); }) ||
        std::ranges::any_of(formulas_in(graph, node), [&](Expr formula) { return varies(formula); })) {
      continue;
    }
    is_invariant_[position] = true;
    for (const ValueId output : node.outputs) varying_values_.erase(output);
    for (const Expr size : sizes_set_by(node)) varying_sizes_.erase(size);
  }
}

bool Invariance::varies(ValueId value) const {
  // No step writes a variable that only loses rows.
  return varying_values_.contains(value) ||
         std::ranges::any_of(graph_.shape(value), [&](Expr size) { return varies(size); });
}

bool Invariance::varies(Expr formula, Expr besides) const {
  bool found = false;
  for_each(Op::size, formula,
           [&](Expr size) { found = found || (size != besides && varying_sizes_.contains(size)); });
  return found;
}

}  // namespace ingot
