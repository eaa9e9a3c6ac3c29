// The normal form of an index: a sum of products of factors that are neither sums nor products.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

struct Term {
  int64_t coefficient = 1;
  Exprs factors;  ///< sorted; none in the constant term
};

class Polynomial {
 public:
  Polynomial() = default;
  explicit Polynomial(Expr index);
  explicit Polynomial(Term term);

  /// Sorted by falling degree, so the constant comes last.
  [[nodiscard]] const std::vector<Term>& terms() const { return terms_; }
  [[nodiscard]] Expr to_expr() const;

  /// These refuse a coefficient that overflows.
  friend Polynomial operator+(Polynomial a, const Polynomial& b);
  friend Polynomial operator-(Polynomial a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);

 private:
  void add(Term term);

  std::vector<Term> terms_;
};

/// `index` as base + stride * variable, where neither part depends on the variable.
struct Affine {
  Expr base;
  Expr stride;
};
std::optional<Affine> affine_in(Expr index, Expr variable);

}  // namespace ingot
