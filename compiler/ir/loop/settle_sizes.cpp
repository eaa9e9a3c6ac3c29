#include <functional>
#include <optional>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/transforms.hpp"

namespace ingot {

Kernel with_sizes_settled(Kernel kernel) {
  for (Stmt& stmt : kernel.body) {
    const Expr test = stmt.value;
    if (stmt.kind != Stmt::Kind::branch || !test.is(Op::eq) || !test[0].is(Op::size) ||
        !test[1].is(Op::constant))
      continue;
    // The counter of the tasks is declared outside, with its extent.
    Rewriter settle([&](Expr expr, Rewriter&) -> std::optional<Expr> {
      if (expr == kernel.task || !expr->contains(Op::size)) return expr;
      return expr == test[0] ? std::optional(test[1]) : std::nullopt;
    });
    stmt.body = rewritten(stmt.body, std::ref(settle));
  }
  return kernel;
}

}  // namespace ingot
