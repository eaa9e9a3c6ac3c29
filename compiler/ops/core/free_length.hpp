#pragma once

#include "compiler/ir/expr/expr.hpp"
#include "compiler/support/error.hpp"

namespace ingot {

/// The refusal of a list of sizes whose length only the run knows. The caller may try again in a branch for
/// each length.
struct FreeLength : Error {
  FreeLength(const Error& error, Expr length) : Error(error), length(length) {}

  Expr length;
};

}  // namespace ingot
