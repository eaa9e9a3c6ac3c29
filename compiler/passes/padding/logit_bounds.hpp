// Bounds attention's logits in terms of early values: the mask counts exactly, and the scores by how large
// they can be.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "compiler/passes/padding/magnitudes.hpp"
#include "compiler/passes/padding/token_flow.hpp"

namespace ingot {

/// In float32, the exponential of anything below -104 is 0.
inline constexpr double losing_margin = 110;

/// For all the contests that share a mask.
struct LogitBounds {
  Expr low;  ///< in Batch's counters and others, early values, and `score_bound()`
  Expr high;
  bool has_queries = false;
  Magnitude scores;

  /// Stands for `scores`.
  static Expr score_bound() { return variable("bound", DType::float32); }
};

struct Logits {
  std::vector<LogitBounds> bounds;
  std::set<ValueId> inputs;  ///< that the magnitudes depend on
  std::optional<PaddingObstacle> obstacle;
};

Logits bound_logits(const Graph& graph, const TokenFlow& flow);

/// `magnitude` with room for rounding, where `largest_input` is its m.
Expr float_bound(Magnitude magnitude, Expr largest_input);

}  // namespace ingot
