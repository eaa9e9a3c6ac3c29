// What follows from a node's definition: its elements, its plain loops, and its value on constants.
#pragma once

#include <functional>
#include <optional>
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/graph/graph.hpp"
#include "compiler/ir/loop/code.hpp"

namespace ingot {

/// Gives the element of a value at some indices.
using Reader = std::function<Expr(ValueId, const Exprs&)>;

/// `expr`, a part of `node`'s definition, at `indices` of its output. The result may still hold `when`.
Expr instantiate(const Graph& graph, const Node& node, Expr expr, const Exprs& indices, const Reader& read);

/// Gives each reduction in `expr` a counter of its own, so that it can be put inside another.
Expr with_fresh_counters(Expr expr, Code& code);

/// Turns each `when` into a select whose sides have masked loads and checks.
Rewriter masking_choices();

/// The node as the simplest loops there are. The arguments are its inputs and then its outputs, all
/// row-major.
Kernel plain_kernel(const Graph& graph, const Node& node, Sums sums = Sums::wide, int lanes = 1);

/// The product of the extents of the reductions in `expr`, less those that depend on data or position.
Expr reduction_length(Expr expr);
/// That, times how many elements the node computes.
Expr work_of(const Graph& graph, const Node& node);

/// The node's outputs, if its inputs are constants, its sizes too, no check fails, and it is worth doing now.
std::optional<std::vector<Tensor>> fold(const Graph& graph, const Node& node);

/// As `fold`, however much time and memory it takes.
std::optional<std::vector<Tensor>> evaluate(const Graph& graph, const Node& node);

}  // namespace ingot
