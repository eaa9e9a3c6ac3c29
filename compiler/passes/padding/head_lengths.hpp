// A closer bound on the product of a query and a key: it is at most the product of their lengths, and a
// projection stretches a normalised row by no more than its largest singular value.
//
// Magnitudes alone give 1e11 or so, which is enough under a mask of the lowest float. This gives hundreds,
// which a mask of -10000 needs, but it costs a Gram matrix for each head.
#pragma once

#include "compiler/passes/padding/magnitudes.hpp"

namespace ingot {

/// For any element that is no such product, it gives what `magnitudes` do.
Magnitude bound_by_head_lengths(const Graph& graph, Expr score, const Expander& node_of,
                                Magnitudes& magnitudes);

}  // namespace ingot
