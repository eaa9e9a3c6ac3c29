// Division and remainder of indices. These rules are what make a reshape of a reshape vanish.
#pragma once

#include "compiler/ir/expr/polynomial.hpp"

namespace ingot {

Expr index_quotient(Expr numerator, Expr divisor);
Expr index_remainder(Expr numerator, Expr divisor);

/// `sum` with each (x / n) * n + x % n in it turned back into x.
Polynomial recombined(Polynomial sum);

}  // namespace ingot
