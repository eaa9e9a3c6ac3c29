// A node is row-wise if each row of its result needs only the same row of its operands. It can then be
// computed for any selection of rows.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "compiler/ir/graph/builder.hpp"
#include "compiler/passes/skip/row_axes.hpp"

namespace ingot {

/// Some rows out of all.
struct Selection {
  Exprs counters;  ///< over all rows, one for each row axis
  Shape extents;   ///< of the selected ones
  /// Which of all rows a selected one is.
  std::function<Exprs(const Exprs&)> source;
};

/// The operands of a row-wise node that differ from row to row. An operand has no factoring if it lacks one
/// of the row axes, as a table of positions does, or is read in some other way.
using RowOperands = std::map<ValueId, std::optional<Factoring>>;

/// Nothing unless `node` can be computed for some rows of its `result` alone. A node with a check cannot, or
/// a fault in another row would go unreported.
std::optional<RowOperands> row_operands(const Graph& graph, const Node& node, const Factoring& result,
                                        const Exprs& counters);

/// The selected rows of `whole`.
Value gather_rows(Value whole, const Factoring& factoring, const Selection& selection);

/// The selected rows of `node`'s result. `rows_of` gives those of an operand that has a factoring.
Value compute_rows(Builder& builder, const Node& node, const Factoring& result, const RowOperands& operands,
                   const Selection& selection,
                   const std::function<Value(ValueId, const Factoring&)>& rows_of);

/// Has `result` stand in for the output of `node`, whose readers can then stay as they are.
void define_anew(const Node& node, Value result);

}  // namespace ingot
