// What a paired product knows of its constant weights. See paired.hpp.
#pragma once

#include "compiler/schedule/cpu/matmul/panels.hpp"

namespace ingot {

/// For each of the panels' columns, the sum of the products that pairing adds; NaN throughout a panel that
/// must take the plain sum. One more float follows: the typical magnitude of a weight, or 0 if no panel is
/// paired. Only the first `columns` count.
PackedWeights column_terms(const ConstantPanels& panels, int64_t columns);

}  // namespace ingot
