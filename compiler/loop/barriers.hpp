#pragma once

#include "compiler/loop/kernel.hpp"

namespace ingot {

/// At any depth.
inline bool has_barrier(const Block& block) {
  bool found = false;
  for_each_statement(block, [&](const Stmt& stmt) { found = found || stmt.kind == Stmt::Kind::barrier; });
  return found;
}

}  // namespace ingot
