// Which float values are 8-bit integers in disguise, for a pass that walks the nodes in order.
#pragma once

#include <optional>
#include <unordered_map>

#include "compiler/ir/graph/change.hpp"
#include "compiler/ops/quantized/quantized.hpp"

namespace ingot {

/// The operands of a Dequantize from 8 bits to float32 without blocks. Each parameter is a scalar, or has
/// the rank of the integers.
std::optional<Quantized> dequantized_by(Builder& builder, const Node& node);

/// The element of a constant of rank 0.
std::optional<Expr> constant_scalar(Value x);

/// Whether the constant is positive, and so far from the ends of float32 that its multiples keep their
/// precision.
bool is_moderate_scale(Expr scale);

/// Whether earlier values may be out of scope after the node, or stale.
bool ends_basic_block(const Node& node);

/// Follows the results of Dequantize through the nodes that only move elements. The same moves of the
/// integers are added to the graph, and stay dead unless the pass uses them.
class DequantizedValues {
 public:
  void note(Builder& builder, const Node& node);
  /// Null unless the value is one of them.
  [[nodiscard]] const Quantized* find(ValueId value) const;

 private:
  std::unordered_map<ValueId, Quantized> values_;
};

/// If each element of the node is one of its float inputs, the largest or smallest of several, or a constant:
/// the same choice among integers. `codes_of` gives those of an input, and `fill` those of a constant, or
/// nothing to decline.
std::optional<Value> chosen_among_codes(Builder& builder, const Node& node, DType dtype,
                                        const std::function<Value(ValueId)>& codes_of,
                                        const std::function<std::optional<Expr>(Expr)>& fill);

/// Removes dead nodes, and tells which of the model's nodes have lost all their work to integers.
Changes remove_absorbed_nodes(Graph& graph);

}  // namespace ingot
