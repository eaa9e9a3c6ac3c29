// Follows the samples and the tokens of a batch from the model's inputs through its nodes.
#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/graph/graph.hpp"
#include "compiler/passes/skip/row_axes.hpp"

namespace ingot {

/// The shape of a mask.
struct Batch {
  Expr samples;
  Expr length;

  [[nodiscard]] Expr sample() const { return index_below("sample", samples); }
  [[nodiscard]] Expr token() const { return counter("token", length); }
  /// Runs over the tokens that one token meets.
  [[nodiscard]] Expr key() const { return counter("key", length); }

  friend bool operator==(const Batch&, const Batch&) = default;
};

struct TokenAxes {
  RowAxis sample;
  RowAxes tokens;  ///< one, or two for the pairs of tokens in attention

  /// The sample first.
  [[nodiscard]] Factoring factoring(const Shape& shape) const;
};

/// For each value that has tokens.
using TokenTraces = std::vector<std::optional<TokenAxes>>;

/// Finds the inputs whose first two axes are the batch's, in either order.
TokenTraces trace_inputs(const Graph& graph, const Batch& batch);

/// Where a row axis of `input` turns up in the result of `node`.
std::optional<RowAxis> carried(const Graph& graph, const Node& node, ValueId input, const RowAxis& axis);

/// The axes of `node`'s result, from those of its inputs. It does not prove that tokens stay apart.
std::optional<TokenAxes> trace(const Graph& graph, const Node& node, const TokenTraces& traces);

}  // namespace ingot
