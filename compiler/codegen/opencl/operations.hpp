// Each arithmetic operation on single numbers, as OpenCL C that has the meaning that ir/expr/scalar.cpp gives
// it.
#pragma once

#include <vector>

#include "compiler/codegen/opencl/syntax.hpp"

namespace ingot::opencl {

/// One lane of `expr`, which is arithmetic, from that lane of its operands.
/// Intermediate values are written to `listing`.
Term operation(Listing& listing, Expr expr, std::vector<Term> operands);

/// a + b, a * b, or the lesser or the greater, as `reduce_lanes` needs them.
Term combination(Listing& listing, Op combiner, const Term& a, const Term& b);

/// The functions that the text of a cast to or from float16 calls.
extern const std::string_view half_conversion_functions;
/// What the text of an fma calls. A device without the instruction would emulate fma() in software.
extern const std::string_view multiply_add_macros;

}  // namespace ingot::opencl
