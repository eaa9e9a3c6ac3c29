// The rules by which fusion says no, and a record of where it did, for --explain.
#pragma once

#include <vector>

#include "compiler/fusion/fusion.hpp"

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

struct Obstacles {
  struct ToJoining {
    const Node* node = nullptr;
    ValueId input = 0;
    JoinObstacle obstacle{};
  };
  template <class Obstacle>
  struct OfRoot {
    const Node* root = nullptr;
    Obstacle obstacle{};
  };

  /// Of several entries for a node and an input, the first decided.
  std::vector<ToJoining> to_joining;
  std::vector<OfRoot<InlineObstacle>> to_inlining;
  std::vector<OfRoot<ChainObstacle>> to_chaining;
};

/// As in fusion.hpp, and they add to `obstacles`.
Fusion fuse(const Graph& graph, Obstacles& obstacles);
void chain_stages(const Graph& graph, Fusion& fusion, const std::function<bool(const Group&)>& has_template,
                  Obstacles& obstacles);

}  // namespace ingot
