// The text form of expressions.
#pragma once

#include <string>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// "i * 8 + j". Large shared parts are named once: "$0 * $0 where $0 = exp(x[i])".
std::string to_text(Expr expr);

/// "i, j + 1"
std::string to_text(const Exprs& exprs);

/// "-3", "0.5"
std::string number_text(DType dtype, Scalar value);

/// "float32", or "float32x8" for a vector.
std::string type_text(DType dtype, int lanes);

/// A name as it is if it is an identifier, and in backquotes otherwise.
std::string name_text(const std::string& name);

}  // namespace ingot
