// The routines that a CPU has templates for. A routine's own kernel says what it computes, and is what -O0,
// constant folding and a GPU run. Its algorithm only lets a template recognise it.
#pragma once

#include <cstdint>
#include <functional>
#include <variant>

#include "compiler/ir/expr/shape.hpp"

namespace ingot {
namespace algorithm {

/// A tensor in row-major order, seen as lines along one of its axes.
struct Lines {
  Expr outer;  ///< the product of the sizes before that axis
  Expr length;
  Expr inner;  ///< the product of those after it, and so the stride of a line

  [[nodiscard]] Expr offset(Expr block, Expr position, Expr column) const {
    return (block * length + position) * inner + column;
  }
};

/// Each element of the input, combined in order with all before it in its line.
struct Scan {
  Lines lines;
  Expr initial;
  std::function<Expr(Expr total, Expr element)> combine;
  bool is_exclusive = false;
  bool is_reversed = false;

  /// Of the element that a line takes at this step.
  [[nodiscard]] Expr position(Expr step) const { return is_reversed ? lines.length - 1 - step : step; }
};

/// Gives the first elements of each line in sorted order, and their positions.
struct TopK {
  int64_t axis = 0;
  bool takes_largest = true;
};

/// Gives the numbers of a matrix's rows in ascending order, and for each row the first that equals it.
struct SortRows {};

/// Gives the row-major positions at which a mask holds, and how many there are.
struct TruePositions {};

/// Reads boxes, scores, the most overlap and perhaps the least score. Gives the boxes that survive in each
/// image and class, best first, and then -1s.
struct Suppression {
  bool has_centers = false;
};

/// Combines the votes of decision trees. ops/ml/forest.hpp describes its operands.
struct Forest {
  Op combiner = Op::add;
};

}  // namespace algorithm

struct Algorithm {
  std::variant<algorithm::Scan, algorithm::TopK, algorithm::SortRows, algorithm::TruePositions,
               algorithm::Suppression, algorithm::Forest>
      kind;
};

}  // namespace ingot
