#include "compiler/safety/bounds.hpp"

#include <algorithm>
#include <unordered_set>

namespace ingot {
namespace {

/// A counter's extent is evaluated where its loop starts, not where the counter is used.
void collect_loads(Expr expr, std::unordered_set<Expr>& seen, Exprs& loads) {
  if (!expr->contains(Op::load) || expr.is(Op::counter) || !seen.insert(expr).second) return;
  for (const Expr operand : expr->operands) collect_loads(operand, seen, loads);
  if (expr.is(Op::load)) loads.push_back(expr);
}

}  // namespace

Exprs accesses_of(const Stmt& stmt) {
  std::unordered_set<Expr> seen;
  Exprs accesses;
  if (stmt.value.defined()) collect_loads(stmt.value, seen, accesses);
  if (stmt.kind == Stmt::Kind::store) collect_loads(stmt.target, seen, accesses);
  if (stmt.kind == Stmt::Kind::loop || stmt.kind == Stmt::Kind::prefetch) {
    for (const Expr operand : stmt.target->operands) collect_loads(operand, seen, accesses);
  }
  return accesses;
}

BoundsProof::BoundsProof(const Kernel& kernel) {
  bool has_promise = false;
  for_each_statement(kernel.body, [&](const Stmt& stmt) {
    has_promise = has_promise || (stmt.kind == Stmt::Kind::let && stmt.target.is(Op::counter));
    for (const Expr access : has_promise ? Exprs() : accesses_of(stmt)) {
      const Expr extent = std::ranges::find(kernel.buffers, access->name, &Buffer::name)->extent;
      const auto [low, high] = access[0]->bounds;
      if (low >= 0 && high < extent->bounds.low) proved_.emplace(&stmt, &*access);
    }
  });
}

}  // namespace ingot
