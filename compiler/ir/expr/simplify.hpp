#pragma once

#include "compiler/ir/expr/polynomial.hpp"

namespace ingot {

/// The simplest known equal of `node`, whose operands are already simple. Float results never change.
Expr simplified(ExprNode node);

/// numerator == quotient * divisor + remainder
struct Division {
  Polynomial quotient;
  Polynomial remainder;
};
/// Its rules, in index_division.cpp, are what make a reshape of a reshape vanish.
Division divide_indices(Expr numerator, Expr divisor);

/// `sum` with each (x / n) * n + x % n in it turned back into x.
Polynomial recombined(Polynomial sum);

}  // namespace ingot
