#pragma once

#include "compiler/ir/loop/text/declarations.hpp"

namespace ingot {

/// An expression with its "where" part. It is simplified as it is built. With a `dtype`, it must be of that
/// type or take it on as a literal does.
Expr parse_expression(Tokens& tokens, const Declarations& declared, std::optional<DType> dtype = {});

/// A scalar integer, as an index.
Expr parse_index(Tokens& tokens, const Declarations& declared);
/// "[a, b, rest...]"
Shape parse_shape(Tokens& tokens, const Declarations& declared);
/// "[a, b where ...]", as `to_text` writes expressions of any types.
Exprs parse_list(Tokens& tokens, const Declarations& declared);
Expr parse_number(Tokens& tokens, DType dtype);

struct VectorType {
  DType dtype = DType::float32;
  int lanes = 1;
};
/// "float32" or "float32x8"
VectorType parse_type(Tokens& tokens, const Declarations& declared);
/// The type of a buffer's elements.
DType parse_element_type(Tokens& tokens, const Declarations& declared);

}  // namespace ingot
