// What the rewriting passes share: the shapes of node that they look for, and the loop that replaces them.
#pragma once

#include <functional>
#include <optional>

#include "compiler/ir/graph/builder.hpp"
#include "compiler/ir/graph/change.hpp"

namespace ingot {

/// The distinct elements that `expr` reads.
Exprs elements_read(Expr expr);

/// For each value, the node that reads it if that is its only use, and otherwise null.
std::vector<const Node*> only_users(const Graph& graph);

/// Whether the node is a matrix product or convolution of float32 or bytes, which only a stage's root may be.
bool is_heavy(const Node& node);

/// Whether the node only turns 16-bit floats into float32. Its readers do that themselves, and so read half
/// the bytes.
bool is_widening(const Graph& graph, const Node& node);

/// The axis along which neighbours in memory lie, unless all have size 1.
std::optional<int64_t> innermost_axis(const Shape& shape, const std::vector<int64_t>& layout);

/// `variable op constant`, in either order, where the result has the variable's shape.
struct WithConstant {
  ValueId variable = 0;
  ValueId constant = 0;
};
std::optional<WithConstant> match_with_constant(const Graph& graph, const Node& node, Op op);

/// Adds `node` with a new, row-major output of `type`. Unlike the builder, it never folds.
ValueId append_node(Graph& graph, Node node, TensorType type);

/// A copy of `source`. Unlike `copy`, it has a node even for an empty tensor.
ValueId append_copy(Graph& graph, ValueId source, size_t origin);

/// Builds the node list anew. For each node, `rewrite` may add nodes and give the value that takes the place
/// of its output; otherwise the node stays. It gets the builder, and the node with its inputs brought up to
/// date.
void rewrite_nodes(Graph& graph, const std::function<std::optional<Value>(Builder&, const Node&)>& rewrite);

/// Replaces each node that `results_of` gives results for by them, and frees the constants that only it read.
Changes fold_nodes(Graph& graph,
                   const std::function<std::optional<std::vector<Tensor>>(const Node&)>& results_of);

}  // namespace ingot
