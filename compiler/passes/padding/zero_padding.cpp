// This is all that --skip-padding changes in a model's meaning. Once the outputs are masked, skip-padding can
// prove that the padding reaches none of them, as it does for any other model.
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/passes/padding/token_axes.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

ValueId mask_named(const Graph& graph, const std::string& name) {
  const auto port = std::ranges::find(graph.inputs, name, &Port::name);
  if (port == graph.inputs.end()) {
    throw Error(fmt::format("--skip-padding names {}, but the model has no such input", in_quotes(name)),
                "it has " + join(graph.inputs, ", ", [](const Port& one) { return in_quotes(one.name); }));
  }
  const Shape& shape = graph.shape(port->value);
  if (shape.size() != 2 || port->coding) {
    refuse("--skip-padding needs a mask of numbers with the shape [batch, tokens], but {} has the shape [{}]",
           in_quotes(name), to_text(shape));
  }
  return port->value;
}

/// A routine, a convolution or a step of the plan is taken to leave the tokens where its sizes suggest.
std::optional<TokenAxes> trace_by_shape(const Graph& graph, const Node& node, ValueId output,
                                        const TokenTraces& traces) {
  const Shape& to = graph.shape(output);
  for (const ValueId input : node.inputs) {
    const Shape& from = graph.shape(input);
    const auto stays = [&](const RowAxis& row) {
      return row.axis == RowAxis::nowhere || (row.axis < std::ssize(to) && to[row.axis] == from[row.axis]);
    };
    if (traces[input] && stays(traces[input]->sample) && std::ranges::all_of(traces[input]->tokens, stays))
      return traces[input];
  }
  return std::nullopt;
}

TokenTraces trace_all(const Graph& graph, const Batch& batch) {
  TokenTraces traces = trace_inputs(graph, batch);
  for (const Node& node : graph.nodes) {
    const bool is_opaque = !node.definition.defined() || node.is<primitive::Conv>();
    for (const ValueId output : node.outputs)
      traces[output] = is_opaque ? trace_by_shape(graph, node, output, traces) : trace(graph, node, traces);
  }
  return traces;
}

bool has_any_use(const Graph& graph, const TokenTraces& traces) {
  return std::ranges::any_of(graph.outputs,
                             [&](const Port& port) { return traces[port.value].has_value(); }) ||
         std::ranges::any_of(graph.nodes, [&](const Node& node) {
           return node.is<primitive::MatMul>() && traces[node.output()];
         });
}

}  // namespace

Changes zero_padding(Graph& graph, const PassContext& context) {
  if (context.padding_mask.empty()) return {};
  equate_sizes(graph, context);
  Builder builder(graph);
  const Value mask(builder, mask_named(graph, context.padding_mask));
  if (mask.dim(1) == 1) refuse("--skip-padding needs a mask of more than one token");
  const TokenTraces traces = trace_all(graph, {mask.dim(0), mask.dim(1)});
  if (!has_any_use(graph, traces)) {
    throw Error(
        fmt::format(
            "--skip-padding finds no output and no product with the tokens of {}, whose shape is [{}]",
            in_quotes(context.padding_mask), to_text(mask.shape())),
        "the mask must have the same dimensions as the tokens, by name or by --input-shapes");
  }

  for (Port& output : graph.outputs) {
    const std::optional<TokenAxes> axes = traces[output.value];
    if (!axes) continue;
    if (output.is_string() || cache_in(graph, output.value) != nullptr)
      refuse("--skip-padding cannot put zeros in the output {}", in_quotes(output.name));
    const Value whole(builder, output.value);
    const Factoring factoring = axes->factoring(whole.shape());
    output.value = compute(builder, whole.shape(), [&](const Exprs& i) {
                     const Exprs row = factoring.split(i).row;
                     Expr is_token = true;
                     for (const Expr token : part_of(row, 1))
                       is_token = is_token && cast(DType::boolean, mask(row[0], token));
                     return select(is_token, whole(i), cast(whole.dtype(), 0));
                   }).id();
  }
  return {};
}

}  // namespace ingot
