// For a chain that has no AttentionForm, such as one whose weights are quantized, which takes their total
// first. A task takes a block of queries of one head. Their scores against all keys go to scratch memory, the
// row stage turns them into weights, and those are the left operand of the product with the values.
// A thread packs a head's keys and values once.
#pragma once

#include "compiler/schedule/attention/operands.hpp"

namespace ingot {

void emit_score_rows(const AttentionOperands& operands, const Group& group);

}  // namespace ingot
