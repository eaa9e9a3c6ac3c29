// A 0 in Reshape's list copies the input's size on that axis, also if it is the value of a free size.
//
// The formula for that, select(n == 0, copied, n), hides which axes belong together, and so costs fusion. But
// most models cannot run when the copy is made: with an empty sequence, [batch * 0, -1] is [batch, 0], which
// the next product refuses. So the importer first takes such sizes as they are, behind a check. Then it tries
// the model at each corner where a check would fail, and spends the formula on those at which it can run.
#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// One free size of the inputs has this value, and the others are positive.
struct Corner {
  Expr size;
  int64_t value = 0;

  friend bool operator==(const Corner&, const Corner&) = default;
};

class ZeroSizes {
 public:
  /// The size of an axis for which the list has `given` and the input has `copied`.
  Expr size_or_copy(Builder& graph, Expr given, Expr copied);

  /// Asks `can_run` about each corner that was ruled out so far. Returns whether the model can run at any, in
  /// which case it must be imported again.
  bool admit(const std::function<bool(Corner)>& can_run);

 private:
  /// Whether `condition` may be left to a check.
  bool may_assume(const Graph& graph, Expr condition);

  std::unordered_map<Expr, bool> assumed_;
  std::vector<Corner> ruled_out_;
  std::vector<Corner> admitted_;
};

/// Gives the inputs of a graph that has no nodes yet their shapes at `corner`.
void move_inputs_to(Corner corner, Graph& graph);

/// Whether the checks that every run makes can pass, with the free sizes of the inputs all at some one value.
bool can_pass_its_checks(const Graph& graph);

}  // namespace ingot
