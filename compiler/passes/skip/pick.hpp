// How a slice or a gather picks a few rows of a value.
#pragma once

#include <optional>
#include <vector>

#include "compiler/passes/skip/expansion.hpp"
#include "compiler/passes/skip/row_wise.hpp"

namespace ingot {

/// A slice has one row axis. A gather has one for each index that comes from data, and the first of those
/// takes all the picks. If each sample picks for itself, the batch is a row axis too, which stays whole.
struct Pick {
  Expr definition;  ///< of the node that picks
  Expr read;        ///< the element in it that is picked
  RowAxes axes;
  std::vector<Exprs> numbering;  ///< for each row axis, the node's counters that number its picks

  /// Nothing if the node is no slice or gather, or picks so many rows that copying them would not pay.
  /// A gather is seen through `views`, which may have merged the axes.
  static std::optional<Pick> of(const Graph& graph, const Node& node, const Expander& views);

  [[nodiscard]] Factoring factoring(const Graph& graph) const;
  [[nodiscard]] Exprs counters() const;
  [[nodiscard]] Shape extents() const;
  /// Adds nodes for the positions that come from data.
  [[nodiscard]] Selection selection(Builder& builder) const;
  /// The node's result, from the picked `rows` alone.
  [[nodiscard]] Value result_from(Value rows, const Shape& shape) const;
};

/// The element that a slice or a gather gives, if `definition` is of one.
std::optional<Expr> picked_element(Expr definition);

/// Whether `picked` rows out of `all` are few enough to be worth copying.
bool is_sparse_pick(Expr picked, Expr all);

}  // namespace ingot
