#include "compiler/passes/skip/row_wise.hpp"

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/passes/skip/expansion.hpp"

namespace ingot {
namespace {

/// These may read anything in any way. The definitions of other kinds have a form that must be kept.
bool is_free_form(const Node& node) { return node.is<primitive::Formula, primitive::Map>(); }

/// Whether the kind's own fields, such as a slice's starts, still hold once the rows are fewer.
bool keeps_form(const Node& node, const Factoring& result, const Factoring& operand, size_t row_axes) {
  if (!node.is<primitive::Slice, primitive::Concat>()) return true;
  return std::ranges::all_of(first_integers(row_axes), [&](int64_t number) {
    const RowAxis row = result.row_axis(number);
    return row == operand.row_axis(number) &&
           (row.axis == RowAxis::nowhere || result.shape()[row.axis] == operand.shape()[row.axis]);
  });
}

}  // namespace

std::optional<RowOperands> row_operands(const Graph& graph, const Node& node, const Factoring& result,
                                        const Exprs& counters) {
  const bool is_eligible =
      is_free_form(node) ||
      node.is<primitive::Quantize, primitive::Dequantize, primitive::Reshape, primitive::Transpose,
              primitive::Slice, primitive::Concat, primitive::Reduce, primitive::MatMul>();
  if (!is_eligible || node.definition->contains(Op::check)) return std::nullopt;

  const Exprs reads = elements_read(definition_at(graph, node, result.any_in(counters)));
  RowOperands operands;
  for (const Expr read : reads) {
    if (depends_on_any(read->operands, counters)) operands.try_emplace(value_of(read));
  }
  for (auto& [value, factoring] : operands) {
    bool is_first = true;
    for (const Expr read : reads) {
      if (value_of(read) != value) continue;
      const auto found = Factoring::along(graph.shape(value), read->operands, counters);
      factoring = is_first || factoring == found ? found : std::nullopt;
      is_first = false;
    }
    if (!is_free_form(node) && !(factoring && keeps_form(node, result, *factoring, counters.size())))
      return std::nullopt;
  }
  return operands;
}

Value gather_rows(Value whole, const Factoring& factoring, const Selection& selection) {
  const Factoring fewer = factoring.resized(selection.extents);
  return compute(whole.builder(), fewer.shape(), [&](const Exprs& i) {
    const auto [row, within] = fewer.split(i);
    return whole(factoring.joined({selection.source(row), within}));
  });
}

Value compute_rows(Builder& builder, const Node& node, const Factoring& result, const RowOperands& operands,
                   const Selection& selection,
                   const std::function<Value(ValueId, const Factoring&)>& rows_of) {
  std::map<ValueId, Value> selected;
  for (const auto& [value, factoring] : operands) {
    if (factoring) selected.emplace(value, rows_of(value, *factoring));
  }
  Values inputs;
  for (const ValueId input : node.inputs)
    inputs.push_back(selected.contains(input) ? selected.at(input) : Value(builder, input));

  builder.set_origin(node.origin);
  const Factoring fewer = result.resized(selection.extents);
  if (node.is<primitive::Reshape>()) return reshape(inputs[0], fewer.shape());

  const Expr definition = definition_at(builder.graph(), node, result.any_in(selection.counters));
  const Primitive kind = selected.size() == operands.size() ? node.primitive : primitive::Formula{};
  return builder.define(kind, inputs, fewer.shape(), [&](const Exprs& i) {
    const Factoring::Position position = fewer.split(i);
    Rewriter at_source = substituting(concatenated(selection.counters, result.counters_within()),
                                      concatenated(selection.source(position.row), position.within));
    return Rewriter([&](Expr part, Rewriter& rewrite) -> std::optional<Expr> {
      if (part.is(Op::counter)) return at_source(part);
      const auto rows = part.is(Op::element) ? selected.find(value_of(part)) : selected.end();
      if (rows == selected.end()) return std::nullopt;
      const Factoring& factoring = *operands.at(rows->first);
      const Exprs within = rewrite(factoring.split(part->operands).within);
      return rows->second(factoring.resized(selection.extents).joined({position.row, within}));
    })(definition);
  });
}

void define_anew(const Node& node, Value result) {
  const Expr read = element(0, result.dtype(), axis_counters(result.shape()));
  result.builder().graph().nodes.push_back(
      {primitive::Reshape{}, {result.id()}, node.outputs, read, node.origin});
}

}  // namespace ingot
