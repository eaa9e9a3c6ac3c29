#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/graph/definition.hpp"
#include "compiler/passes/layout/planar_convs.hpp"
#include "compiler/passes/layout/sampler.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"

namespace ingot {
namespace {

using Layout = std::vector<int64_t>;

/// The channels are the axes from 1 to `last`.
Layout channels_last(size_t rank, int64_t last = 1) {
  Layout layout = first_integers(rank);
  std::rotate(layout.begin() + 1, layout.begin() + last + 1, layout.end());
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

/// Marks the large values that a kernel with a sum may compute. Such a kernel would write a copy in another
/// order one element at a time.
std::vector<bool> large_sums(const Graph& graph) {
  constexpr int64_t fewest_elements = 1 << 14;
  std::vector<bool> is_marked(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (!node.definition.defined() || estimate(element_count(graph.shape(node.output()))) < fewest_elements)
      continue;
    is_marked[node.output()] =
        node.definition->contains(Op::reduce) ||
        (node.is<primitive::Map, primitive::Quantize, primitive::Dequantize>() &&
         std::ranges::any_of(node.inputs, [&](ValueId input) { return is_marked[input]; }));
  }
  return is_marked;
}

/// A copy of `source` in this layout. One that `stands_alone` is a kernel of its own, which moves whole
/// tiles.
ValueId append_reordered(Graph& graph, ValueId source, Layout layout, size_t origin, bool stands_alone) {
  constexpr int64_t smallest_tile = 16;
  const Shape& shape = graph.shape(source);
  const auto from = innermost_axis(shape, graph[source].layout);
  const auto to = innermost_axis(shape, layout);
  if (stands_alone && from != to && std::min(estimate(shape[*from]), estimate(shape[*to])) >= smallest_tile) {
    // Fusion does not look through a view that is a formula.
    const ValueId view = append_copy(graph, source, origin);
    graph.nodes.back().primitive = primitive::Formula{};
    graph[view].layout = graph[source].layout;
    source = view;
  }
  const ValueId copy = append_copy(graph, source, origin);
  graph[copy].layout = std::move(layout);
  return copy;
}

/// Whether the node is sure to read so little of its image that a copy would take longer.
bool samples_sparsely(const Graph& graph, const Node& node, const Sampler& sampler) {
  constexpr int64_t copies_per_read = 4;  // in the time that it takes to read one element alone
  const Shape& image = graph.shape(sampler.image);
  const Shape& result = graph.shape(node.output());
  const size_t batch_axes = image[0] == result[0] ? 1 : 0;
  const Expr taps = node.definition->contains(Op::reduce) ? max(reduction_length(node.definition), 4) : 1;
  const int64_t reads = estimate(element_count(part_of(result, batch_axes)) * taps);
  return reads * copies_per_read < element_count(part_of(image, batch_axes))->bounds.low;
}

/// The layout in which a CPU samples the image: a vector of channels at once.
Layout layout_to_sample(const Graph& graph, const Node& node, const Sampler& sampler) {
  constexpr int64_t fewest_channels = 8;
  const Shape& image = graph.shape(sampler.image);
  Layout layout = graph[sampler.image].layout;
  if (innermost_axis(image, layout) != sampler.image_axis &&
      estimate(image[sampler.image_axis]) >= fewest_channels && !samples_sparsely(graph, node, sampler)) {
    std::erase(layout, sampler.image_axis);
    layout.push_back(sampler.image_axis);
  }
  return layout;
}

/// Marks also the values from which formulas without sums lead to one that must be row-major.
std::vector<bool> wanted_row_major(const Graph& graph, const std::vector<const Node*>& users,
                                   std::vector<bool> is_wanted) {
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const Node* user = node.definition.defined() ? users[node.output()] : nullptr;
    if (user != nullptr && user->is<primitive::Map, primitive::Formula>() &&
        !user->definition->contains(Op::reduce) && is_wanted[user->output()])
      is_wanted[node.output()] = true;
  }
  return is_wanted;
}

}  // namespace

Changes choose_layouts(Graph& graph, const PassContext& context) {
  const std::vector<bool> is_fixed = fixed_values(graph);
  const std::vector<const Node*> users = only_users(graph);
  std::vector<bool> needs_row_major(users.size());
  for (const Node& node : graph.nodes) {
    if (node.definition.defined()) continue;
    for (const ValueId input : node.inputs) needs_row_major[input] = true;
  }
  for (const Port& output : graph.outputs) needs_row_major[output.value] = true;
  const std::vector<bool> is_enlarged = enlargements(graph, users, needs_row_major);
  const std::vector<bool> is_wanted = wanted_row_major(graph, users, needs_row_major);

  // Each value, or its copy. Most copies fuse into the kernel before them, and cost a second store at most.
  std::vector<ValueId> row_major = first_integers(users.size());
  const auto use_copy = [&](ValueId& value) { value = row_major[value]; };
  const std::vector<bool> is_large_sum = large_sums(graph);
  const auto reordered = [&](ValueId source, Layout layout, const Node& node) {
    return append_reordered(graph, source, std::move(layout), node.origin,
                            !context.target.gpu && is_large_sum[source]);
  };
  const auto read_in = [&](Node& node, ValueId input, const Layout& layout) {
    if (layout != graph[input].layout)
      std::ranges::replace(node.inputs, input, reordered(input, layout, node));
  };
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (!node.definition.defined()) std::ranges::for_each(node.inputs, use_copy);
    const bool is_cpu_formula = !context.target.gpu && node.is<primitive::Formula>();
    const auto sampler = is_cpu_formula ? match_sampler(graph, node) : std::nullopt;
    if (sampler) {
      read_in(node, sampler->image, layout_to_sample(graph, node, *sampler));
    } else if (is_cpu_formula && is_enlarged[node.output()] && node.definition.is(Op::reduce)) {
      // A filter reads each element several times, so it is cheaper to reorder them first.
      for (const ValueId input : std::vector(node.inputs)) {
        if (!is_row_major(graph[input])) read_in(node, input, first_integers(graph.shape(input).size()));
      }
    }
    graph.nodes.push_back(node);
    if (!node.definition.defined() || node.is<primitive::Copy>()) continue;
    ValueInfo& output = graph[node.output()];
    const size_t rank = output.type.shape.size();
    if (node.is<primitive::Conv>()) {
      const bool is_planar = !context.target.gpu && is_better_planar(graph, node, is_wanted[node.output()]);
      output.layout = is_planar ? first_integers(rank) : channels_last(rank);
    } else if (node.is<primitive::MatMul>()) {
      output.layout = product_layout(node, rank, users[node.output()]);
    } else if (sampler) {
      if (!needs_row_major[node.output()]) output.layout = channels_last(rank, sampler->axis);
    } else if (!is_fixed[node.output()] && !is_enlarged[node.output()]) {
      output.layout = inherited_layout(graph, node, is_fixed);
    }
    if (needs_row_major[node.output()] && !is_row_major(output)) {
      row_major[node.output()] = reordered(node.output(), first_integers(rank), node);
    }
  }
  for (Port& output : graph.outputs) use_copy(output.value);
  return {};
}

}  // namespace ingot
