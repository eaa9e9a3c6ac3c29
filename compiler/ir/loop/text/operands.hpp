// Brings the operands of an operation in a text to one type, or says why that can't be done.
//
// An index, and a literal, take the type of what they meet. If they meet nothing but each other, that is
// float32. No other type is converted unasked.
#pragma once

#include "compiler/ir/expr/expr.hpp"
#include "compiler/ir/loop/text/tokens.hpp"

namespace ingot {

/// A number with a fraction or an exponent, and no type yet. Any of the functions below gives it one, and so
/// does a cast.
Expr untyped_literal(double value);

/// `op` is any arithmetic operation but a cast, or `when`.
Expr typed_operation(const Token& symbol, Op op, Exprs operands);
/// `value` for a place of type `dtype`.
Expr coerced(const Token& start, Expr value, DType dtype);
/// `value` where nothing else gives it a type.
Expr with_default_type(Expr value);
/// Any integer, as a position or an extent.
Expr as_index(const Token& start, Expr value, std::string_view what);

}  // namespace ingot
