// What changes between the rounds of a loop, and what does not.
#pragma once

#include <functional>
#include <span>
#include <unordered_set>
#include <vector>

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// Calls `visit` with the position of each Loop step, inner loops first, while its End is the graph's last
/// node. It may change the nodes from that position on.
void for_each_loop(Graph& graph, const std::function<void(size_t)>& visit);

/// The formulas that a node's work depends on.
Exprs formulas_in(const Graph& graph, const Node& node);

/// What the last of `nodes` to assign `size` gives it, or undefined if that depends on the path.
Expr assigned_last(std::span<const Node> nodes, Expr size);

class Invariance {
 public:
  /// `changing` are the graph's changing sizes.
  Invariance(const Graph& graph, std::span<const Node> nodes, const std::unordered_set<Expr>& changing);

  /// The positions of the nodes that each round runs exactly once.
  [[nodiscard]] const std::vector<size_t>& unconditional() const { return unconditional_; }
  /// Whether each round runs the node at `position`, to the same effect.
  [[nodiscard]] bool is_invariant(size_t position) const { return is_invariant_[position]; }

  [[nodiscard]] bool varies(ValueId value) const;
  /// Other than by the size `besides`.
  [[nodiscard]] bool varies(Expr formula, Expr besides = {}) const;

 private:
  const Graph& graph_;
  std::vector<size_t> unconditional_;
  std::vector<bool> is_invariant_;
  std::unordered_set<ValueId> varying_values_;
  std::unordered_set<Expr> varying_sizes_;
};

}  // namespace ingot
