// Walking and rewriting expressions. Each function visits a shared subexpression once.
#pragma once

#include <functional>
#include <unordered_map>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// Rewrites from the root down. `rule` gives a subexpression's replacement, or nothing to have its operands
/// rewritten instead. It may call the rewriter that it is handed.
class Rewriter {
 public:
  using Rule = std::function<std::optional<Expr>(Expr, Rewriter&)>;

  explicit Rewriter(Rule rule) : rule_(std::move(rule)) {}

  Expr operator()(Expr expr);
  Exprs operator()(const Exprs& exprs);

 private:
  Rule rule_;
  std::unordered_map<Expr, Expr> done_;
};

/// Replaces each `op` by what `replace` makes of it, operands first.
Rewriter replacing(Op op, std::function<Expr(Expr)> replace);

/// Replaces each of the variables `from` by its partner in `to`, all at once.
Rewriter substituting(const Exprs& from, const Exprs& to);
Expr substitute(Expr expr, Expr variable, Expr value);

/// Calls `visit` on each subexpression that is an `op`.
void for_each(Op op, Expr expr, const std::function<void(Expr)>& visit);

bool depends_on(Expr expr, Expr variable);

/// The operations that evaluating `expr` takes, index arithmetic aside. A library function counts as many.
int64_t operation_count(Expr expr);

/// `expr`, reading no memory and failing no check unless `condition` holds.
Expr predicated(Expr expr, Expr condition);

}  // namespace ingot
