#pragma once

#include <unordered_map>

#include "compiler/loop/kernel.hpp"
#include "compiler/loop/tokens.hpp"

namespace ingot {

/// What the names in an expression stand for.
struct Declarations {
  std::unordered_map<std::string, Expr> names;
  std::unordered_map<std::string, DType> buffers;
};

/// An expression as `to_text` writes it, with its "where" part. It is simplified as it is built.
Expr parse_expression(Tokens& tokens, const Declarations& declared);

struct VectorType {
  DType dtype = DType::float32;
  int lanes = 1;
};
/// "float32" or "float32x8"
VectorType parse_type(Tokens& tokens);

}  // namespace ingot
