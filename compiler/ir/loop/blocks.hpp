#pragma once

#include <unordered_set>

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

inline void append(Block& block, const Block& more) { block.insert(block.end(), more.begin(), more.end()); }

/// The variables that `block` assigns, at any depth.
inline std::unordered_set<Expr> assigned_in(const Block& block) {
  std::unordered_set<Expr> assigned;
  for_each_statement(block, [&](const Stmt& stmt) {
    if (stmt.kind == Stmt::Kind::assign) assigned.insert(stmt.target);
  });
  return assigned;
}

}  // namespace ingot
