// Operations that a machine may lack, written in simpler ones.
#pragma once

#include "compiler/ir/expr/expr.hpp"
#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {

/// Replaces float32 exp, log, tanh and erf by branch-free arithmetic that works on vectors.
/// The relative error is under 5e-7. NaN, the infinities, overflow and underflow come out as in the C
/// library, except that exp(min(x, 0)) and 1 / (1 + exp(x)) may give 0 for a subnormal result. 1 + erf(x)
/// is within 5e-7, and for an x down to -2.9 also within 4e-4 of itself. SiLU, x / (1 + exp(-x)),
/// is within 1e-6 down to an x of -20, or 2e-6 if fma is not fused, and gives 0 for a result under 1e-35.
Rewriter approximating_functions();

/// Whether it is 1 / (1 + exp(x)).
bool is_logistic(Expr expr);

/// The float32 exp of an `x` that is not positive, in the fewest operations, for code that has several under
/// way at once. Its error is about that of rounding `x` itself, and a subnormal result may be 0.
Expr exp_of_nonpositive(Expr x);

/// Replaces every library function, for code that has no C library, by branch-free arithmetic that works on
/// vectors. Float32 exp, log, tanh and erf become those of `approximating_functions`. The rest are within
/// about 4 units in the last place over their whole range, with C's special cases, be fma fused or not.
/// A float32 function needs no float64.
Rewriter expanding_library_functions();

/// Replaces casts to and from bfloat16 by integer arithmetic, and those of float16 too if `includes_float16`.
/// The generated code then calls no conversion helpers.
Rewriter expanding_half_conversions(bool includes_float16);

/// What the `dot` operation `product` means, in shifts, products and sums of whole lanes, for a machine that
/// has no instruction for it.
Expr expanded_dot(Expr product);

}  // namespace ingot
