#include <functional>
#include <optional>
#include <unordered_set>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/transforms.hpp"

namespace ingot {

Kernel with_sizes_settled(Kernel kernel) {
  // What is declared outside a branch keeps its extent, which is a part of its name.
  std::unordered_set<Expr> outside{kernel.task};
  for (Stmt& stmt : kernel.body) {
    if (stmt.kind == Stmt::Kind::let) outside.insert(stmt.target);
    const Expr test = stmt.value;
    if (stmt.kind != Stmt::Kind::branch || !test.is(Op::eq) || !test[0].is(Op::size) ||
        !test[1].is(Op::constant))
      continue;
    Rewriter settle([&](Expr expr, Rewriter&) -> std::optional<Expr> {
      if (outside.contains(expr) || !expr->contains(Op::size)) return expr;
      return expr == test[0] ? std::optional(test[1]) : std::nullopt;
    });
    stmt.body = rewritten(stmt.body, std::ref(settle));
  }
  return kernel;
}

}  // namespace ingot
