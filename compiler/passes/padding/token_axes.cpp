#include "compiler/passes/padding/token_axes.hpp"

#include <algorithm>

#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

RowAxes all_axes(const TokenAxes& axes) {
  RowAxes all{axes.sample};
  all.insert(all.end(), axes.tokens.begin(), axes.tokens.end());
  return all;
}

}  // namespace

Factoring TokenAxes::factoring(const Shape& shape) const { return *Factoring::of(shape, all_axes(*this)); }

TokenTraces trace_inputs(const Graph& graph, const Batch& batch) {
  TokenTraces traces(graph.values.size());
  for (const Port& input : graph.inputs) {
    const Shape leading = part_of(graph.shape(input.value), 0, 2);
    const bool is_batch_first = leading == Shape{batch.samples, batch.length};
    if (!is_batch_first && leading != Shape{batch.length, batch.samples}) continue;
    const RowAxis sample = batch.samples == 1 ? RowAxis{} : RowAxis{is_batch_first ? 0 : 1, 1, batch.samples};
    traces[input.value] = {sample, {{is_batch_first ? 1 : 0, 1, batch.length}}};
  }
  return traces;
}

std::optional<RowAxis> carried(const Graph& graph, const Node& node, ValueId input, const RowAxis& axis) {
  if (axis.axis == RowAxis::nowhere) return axis;
  const Shape& from = graph.shape(input);
  const Shape& to = graph.shape(node.output());
  if (node.is<primitive::Reshape>()) {
    const Exprs row{counter("row", axis.extent)};
    const auto before = Factoring::of(from, {axis});
    const auto after =
        before ? Factoring::along(to, reshaped_indices(before->any_in(row), from, to), row) : std::nullopt;
    return after ? std::optional(after->row_axis(0)) : std::nullopt;
  }
  const Exprs counters = axis_counters(to);
  for (const Expr read : elements_read(node.definition)) {
    if (node.inputs[read->payload.integer] != input) continue;
    const int64_t found = std::ranges::find(counters, read[axis.axis]) - counters.begin();
    if (found < std::ssize(to) && to[found] == from[axis.axis])
      return RowAxis{found, axis.stride, axis.extent};
  }
  return std::nullopt;
}

std::optional<TokenAxes> trace(const Graph& graph, const Node& node, const TokenTraces& traces) {
  std::optional<RowAxis> sample;
  RowAxes tokens;
  for (const ValueId input : node.inputs) {
    if (!traces[input]) continue;
    if (!sample) sample = carried(graph, node, input, traces[input]->sample);
    for (const RowAxis& axis : traces[input]->tokens) {
      const auto token = carried(graph, node, input, axis);
      if (token && std::ranges::count(tokens, *token) == 0) tokens.push_back(*token);
    }
  }
  if (!sample || tokens.empty() || tokens.size() > 2) return std::nullopt;
  const TokenAxes axes{*sample, tokens};
  return Factoring::of(graph.shape(node.output()), all_axes(axes)) ? std::optional(axes) : std::nullopt;
}

}  // namespace ingot
