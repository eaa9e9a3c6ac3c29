// What the rewriting passes share: the shapes of node that they look for, and the loop that replaces them.
#pragma once

#include <functional>
#include <optional>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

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

/// Whether `vector`, broadcast to a tensor of rank `rank`, changes along `axis` alone.
bool varies_only_along(const Shape& vector, size_t rank, size_t axis);

/// A node that copies `source` into a new, row-major value. Unlike `copy`, it is there even for an empty
/// tensor.
Node copy_node(Graph& graph, ValueId source, size_t origin);

/// Builds the node list anew. For each node, `rewrite` may add nodes and give the value that takes the place
/// of its output; otherwise the node stays. It gets the builder, and the node with its inputs brought up to
/// date.
void rewrite_nodes(Graph& graph, const std::function<std::optional<ValueId>(Builder&, const Node&)>& rewrite);

}  // namespace ingot
