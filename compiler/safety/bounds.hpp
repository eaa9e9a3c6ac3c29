// Which accesses of a kernel stay within their buffers, whatever its sizes and data
// (docs/reference/safety.md).
#pragma once

#include <set>
#include <utility>

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// The loads that `stmt` itself evaluates and the place that it stores to, each once and inner ones first.
/// The place of a prefetch is no access.
Exprs accesses_of(const Stmt& stmt);

/// Statements are known by their address, so the kernel must stay as it is. It must have passed `verify`.
class BoundsProof {
 public:
  explicit BoundsProof(const Kernel& kernel);

  /// True only if each lane of `access` whose mask holds lies within the buffer, whenever `stmt` runs.
  [[nodiscard]] bool is_in_bounds(const Stmt& stmt, Expr access) const {
    return proved_.contains({&stmt, &*access});
  }
  /// For `let i in n = v`: true only if 0 <= v < n. No proof leans on a promise that is not kept.
  [[nodiscard]] bool keeps_promise(const Stmt& let) const { return proved_.contains({&let, &*let.target}); }

 private:
  std::set<std::pair<const Stmt*, const ExprNode*>> proved_;
};

}  // namespace ingot
