// Puts definitions in the place of the elements that an expression reads.
#pragma once

#include <functional>

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

// In this folder's expressions, an element names a value of the graph, as it does in a builder's.

inline ValueId value_of(Expr element) { return element->payload.integer; }

Expr element_at(const Graph& graph, ValueId value, const Exprs& indices);

/// `node`'s definition at `indices` of its output.
Expr definition_at(const Graph& graph, const Node& node, const Exprs& indices);

/// Whether the definition has no reduction and no check, so that it may be copied or dropped freely.
bool is_pointwise_formula(const Node& node);

/// Gives the node to put in the place of a value, or null to leave the value as it is.
using Expander = std::function<const Node*(ValueId)>;

/// It stops after a few dozen nodes, so the work is bounded however long the chain is.
Expr expanded(const Graph& graph, Expr expr, const Expander& node_of);

bool reads_any(Expr expr, const std::function<bool(ValueId)>& is_wanted);

}  // namespace ingot
