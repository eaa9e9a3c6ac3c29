#pragma once

#include <algorithm>

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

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
