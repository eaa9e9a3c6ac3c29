// When a term does not depend on the partial values in it: x * mask does not where the mask is 0.
#pragma once

#include "compiler/passes/padding/token_flow.hpp"

namespace ingot {

struct MaskedTerm {
  Expr is_masked;  ///< in early values
  Expr value;      ///< of the term where it is masked, without partial values
};

/// Zero times anything counts as zero, so a NaN under a mask reaches nothing.
MaskedTerm masked_term(const Graph& graph, const TokenFlow& flow, Expr term);

}  // namespace ingot
