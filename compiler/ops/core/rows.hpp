// Sees through slices and concatenations along the first axis, so that a tensor which gains or loses a few
// rows need not be copied whole.
#pragma once

#include <span>
#include <vector>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// Consecutive entries of `source` along its first axis.
struct Rows {
  Value source;
  Expr first;
  Expr count;

  friend bool operator==(const Rows& a, const Rows& b) {
    return a.source.id() == b.source.id() && a.first == b.first && a.count == b.count;
  }
};

/// The node that computes `x`, if that is easily found. It lasts until the next node is added.
const Node* producer_of(Value x);

/// The few runs of rows that `x` is made of, which may be just its own. It must have an axis.
std::vector<Rows> rows_in(Value x);

/// `runs` end to end. Their rows are shaped as those of `like`.
Value joined_rows(std::span<const Rows> runs, Value like);

/// A slice along the first axis, which reads what `x` is made of rather than `x`.
Value rows_of(Value x, Expr first, Expr count);

}  // namespace ingot
