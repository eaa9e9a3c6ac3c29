// The rules by which fusion says no, and a record of where it did, for --explain.
#pragma once

#include <map>
#include <unordered_map>
#include <utility>

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// Why a node is not computed in the stage of one of its inputs.
enum class JoinObstacle : uint8_t {
  product,
  own_sum,
  concatenation,
  routine,
  custom_kernel,
  plan_step,
  in_place,
  step_between,
  size_cap,
  other_positions,
  after_slice,
  broadcast,
  later_input,
  other_axes,
  partial_axes,
  reduction_after_sum,
  joined_another,
};

/// Why a node that starts a stage is not computed where it is read instead.
enum class InlineObstacle : uint8_t { needs_memory, too_deep, several_reads, too_costly };

/// Why a stage is not chained to the one that reads it.
enum class ChainObstacle : uint8_t {
  no_pattern,
  stores_more,
  other_readers,
  step_between,
  constant_weights,
  variable_weights,
  other_layout,
  no_template,
};

/// Of several obstacles, each keeps the first, which decided.
struct Obstacles {
  std::map<std::pair<const Node*, ValueId>, JoinObstacle> to_joining;  ///< by a node and one of its inputs
  std::unordered_map<const Node*, InlineObstacle> to_inlining;         ///< by a stage's root
  std::unordered_map<const Node*, ChainObstacle> to_chaining;          ///< likewise
};

}  // namespace ingot
