// Small questions about blocks of statements.
#pragma once

#include <algorithm>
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

/// At any depth.
inline bool has_barrier(const Block& block) {
  bool found = false;
  for_each_statement(block, [&](const Stmt& stmt) { found = found || stmt.kind == Stmt::Kind::barrier; });
  return found;
}

/// Whether it may start while the kernel before it still runs.
inline bool starts_early(const Kernel& kernel) {
  return std::ranges::count(kernel.body, Stmt::Kind::follow, &Stmt::kind) > 0;
}

}  // namespace ingot
