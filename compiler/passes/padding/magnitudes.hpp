// How large a value's elements can be, in any run. A finite mask hides a key only from logits that are
// smaller than it. What bounds those is the normalisation before them, whatever went into that.
#pragma once

#include <limits>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>

#include "compiler/passes/skip/expansion.hpp"

namespace ingot {

/// factor * m^power, where m is the largest magnitude in the model's inputs, or 1 if that is more.
/// It does not bound a NaN.
struct Magnitude {
  double factor = std::numeric_limits<double>::infinity();
  int power = 0;
};

Magnitude operator+(Magnitude a, Magnitude b);
Magnitude operator*(Magnitude a, Magnitude b);
Magnitude larger(Magnitude a, Magnitude b);

/// Works on demand, and only as far back as a few dozen nodes.
class Magnitudes {
 public:
  Magnitudes(const Graph& graph, Expander node_of) : graph_(graph), node_of_(std::move(node_of)) {}

  Magnitude of(Expr expr);

  /// If `expr` is an element of a row that was divided by its own length: the most that the length of the
  /// result can be. Rows lie along the last axis.
  [[nodiscard]] std::optional<double> radius_of(Expr expr) const;

  /// Those that m is taken over.
  [[nodiscard]] const std::set<ValueId>& inputs() const { return inputs_; }

 private:
  Magnitude of_value(ValueId value);
  /// For a normalisation that applies its gain before it divides.
  Magnitude of_quotient(Expr dividend, Expr divisor);
  Magnitude of_operation(Expr expr);

  const Graph& graph_;
  Expander node_of_;
  std::unordered_map<ValueId, Magnitude> values_;
  std::unordered_map<Expr, Magnitude> exprs_;
  std::set<ValueId> inputs_;
  int depth_ = 0;
};

/// The value of a constant expression.
std::optional<double> real_of(Expr expr);

}  // namespace ingot
