// Interval arithmetic for run time: formulas for the least and the greatest value that an expression takes
// while some counters run over a box.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <utility>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// Both ends are included. False is below true. An end that is NaN says nothing.
struct Range {
  Expr low;
  Expr high;
};

class Ranges {
 public:
  /// `of_leaf` gives the range of each counter, and of the parts that arithmetic does not see into: loads,
  /// operations without a rule, and functions of loads along one counter, which are cheap to try out.
  Ranges(Exprs counters, std::function<Range(Expr)> of_leaf)
      : counters_(std::move(counters)), of_leaf_(std::move(of_leaf)) {}

  Range operator()(Expr expr);
  /// The ranges so far hold if this does: no integer overflows.
  [[nodiscard]] Expr are_sound() const { return are_sound_; }

 private:
  std::optional<Range> by_rule(Expr expr);
  Range of_arithmetic(Op op, Range a, Range b);
  std::optional<Range> of_cast(DType to, Expr operand);
  void require_within(Range range, int bits);

  Exprs counters_;
  std::function<Range(Expr)> of_leaf_;
  std::unordered_map<Expr, Range> found_;
  Expr are_sound_ = true;
};

}  // namespace ingot
