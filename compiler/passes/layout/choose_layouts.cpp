#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"

namespace ingot {
namespace {

using Layout = std::vector<int64_t>;

Layout channels_last(size_t rank) {
  Layout layout = first_integers(rank);
  std::rotate(layout.begin() + 1, layout.begin() + 2, layout.end());
  return layout;
}

/// Whether `axis` goes through the source's innermost `index` again and again, as where heads are joined.
bool joins_long_runs(Expr index, Expr axis) {
  constexpr int64_t shortest_run = 16;
  return index.is(Op::mod) && index[0] == axis && index[1]->bounds.low >= shortest_run;
}

/// The order of the output's axes in which the main input is read as it lies in memory. That is the largest
/// tensor, and preferably one whose layout was chosen for a reason.
Layout inherited_layout(const Graph& graph, const Node& node, const std::vector<bool>& is_fixed) {
  const Exprs axes = axis_counters(graph.shape(node.output()));
  Layout layout = first_integers(axes.size());
  const Exprs reads = elements_read(node.definition);
  if (reads.empty()) return layout;
  const Expr read = std::ranges::max(reads, {}, [&](Expr candidate) {
    const ValueId input = node.inputs[candidate->payload.integer];
    return std::pair(is_fixed[input] ? 0 : estimate(element_count(graph.shape(input))),
                     !is_row_major(graph[input]));
  });
  const Layout& source = graph[node.inputs[read->payload.integer]].layout;

  // An axis that the read does not follow, as in a broadcast, stays next to the one before it.
  std::vector<int64_t> depths(axes.size());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    depths[axis] = axis > 0 ? depths[axis - 1] : -1;
    for (size_t depth = source.size(); axes[axis] != 0 && depth-- > 0;) {
      if (depends_on(read[source[depth]], axes[axis])) depths[axis] = static_cast<int64_t>(depth);
    }
    if (!source.empty() && joins_long_runs(read[source.back()], axes[axis]))
      depths[axis] = std::ssize(source);
  }
  std::ranges::sort(layout, {}, [&](int64_t axis) { return std::pair(depths[axis], axis); });
  return layout;
}

/// A product that is only transposed, as attention's heads are, is written in the transposed order if its
/// columns stay innermost. One without a sum, such as the angles of a rotary embedding, takes any order.
Layout product_layout(const Node& product, size_t rank, const Node* only_user) {
  const auto* transpose = only_user != nullptr ? only_user->as<primitive::Transpose>() : nullptr;
  if (transpose == nullptr) return first_integers(rank);
  const bool fits =
      transpose->order.back() + 1 == static_cast<int64_t>(rank) || !product.definition->contains(Op::reduce);
  return fits ? transpose->order : first_integers(rank);
}

/// Marks the values that enlarge an image, as a resizing does, only for it to be wanted row-major. It is
/// cheaper to reorder the small image that they read.
std::vector<bool> enlargements(const Graph& graph, const std::vector<const Node*>& users,
                               const std::vector<bool>& needs_row_major) {
  constexpr int64_t least_growth = 2;
  std::vector<bool> is_enlarged(users.size());
  const auto elements = [&](ValueId value) { return estimate(element_count(graph.shape(value))); };
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (!node.is<primitive::Formula>()) continue;
    const ValueId output = node.output();
    const Node* user = users[output];
    const bool is_wanted = needs_row_major[output] ||
                           (user != nullptr && user->definition.defined() && is_enlarged[user->output()]);
    is_enlarged[output] = is_wanted && std::ranges::all_of(node.inputs, [&](ValueId input) {
                            return least_growth * elements(input) <= elements(output);
                          });
  }
  return is_enlarged;
}

}  // namespace

Changes choose_layouts(Graph& graph, const PassContext&) {
  const std::vector<bool> is_fixed = fixed_values(graph);
  const std::vector<const Node*> users = only_users(graph);
  std::vector<bool> needs_row_major(users.size());
  for (const Node& node : graph.nodes) {
    if (node.definition.defined()) continue;
    for (const ValueId input : node.inputs) needs_row_major[input] = true;
  }
  for (const Port& output : graph.outputs) needs_row_major[output.value] = true;
  const std::vector<bool> is_enlarged = enlargements(graph, users, needs_row_major);

  // Each value, or its copy. The copy fuses into the kernel before it, so it costs a second store at most.
  std::vector<ValueId> row_major = first_integers(users.size());
  const auto use_copy = [&](ValueId& value) { value = row_major[value]; };
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (!node.definition.defined()) std::ranges::for_each(node.inputs, use_copy);
    graph.nodes.push_back(node);
    if (!node.definition.defined() || node.is<primitive::Copy>()) continue;
    ValueInfo& output = graph[node.output()];
    const size_t rank = output.type.shape.size();
    if (node.is<primitive::Conv>()) {
      output.layout = channels_last(rank);
    } else if (node.is<primitive::MatMul>()) {
      output.layout = product_layout(node, rank, users[node.output()]);
    } else if (!is_fixed[node.output()] && !is_enlarged[node.output()]) {
      output.layout = inherited_layout(graph, node, is_fixed);
    }
    if (needs_row_major[node.output()] && !is_row_major(output)) {
      row_major[node.output()] = append_copy(graph, node.output(), node.origin);
    }
  }
  for (Port& output : graph.outputs) use_copy(output.value);
  return {};
}

}  // namespace ingot
