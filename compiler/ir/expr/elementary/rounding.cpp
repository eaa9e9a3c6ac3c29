// Rounding to whole numbers, for a machine that has no instruction for it.
#include <cmath>

#include "compiler/ir/expr/elementary/floats.hpp"
#include "compiler/ir/expr/elementary/functions.hpp"

namespace ingot::elementary {
namespace {

Expr nearest(Expr x) {
  const double whole = std::ldexp(1.0, format_of(x).fraction_bits);  // from here on, floats have no fraction
  return select(abs(x) < whole, with_sign_of(x, (abs(x) + whole) - whole), x);
}

Expr below(Expr x) { return select(nearest(x) > x, nearest(x) - 1, nearest(x)); }

}  // namespace

Expr rounded(Op op, Expr x) { return op == Op::round ? nearest(x) : op == Op::floor ? below(x) : -below(-x); }

}  // namespace ingot::elementary
