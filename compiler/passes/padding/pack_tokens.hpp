// Rewrites a graph so that its row-wise nodes compute only the live tokens.
//
//   [batch, length, 384]  -gather->  [1, rows, 384]  products, norms  -gather->  [batch, heads, length, 32]
//
// Attention keeps the padded shapes, and with them its masks and biases. It reads its operands through the
// gathers, and is told each sample's range of keys. So its work is at most what it was.
#pragma once

#include "compiler/ir/graph/change.hpp"
#include "compiler/passes/padding/logit_bounds.hpp"

namespace ingot {

/// Neither `flow` nor `logits` may have an obstacle.
Changes pack_tokens(Graph& graph, const TokenFlow& flow, const Logits& logits);

}  // namespace ingot
