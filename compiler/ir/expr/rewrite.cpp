#include "compiler/ir/expr/rewrite.hpp"

#include <unordered_set>

namespace ingot {
namespace {

/// Calls `enter` once on each subexpression that it reaches; `enter` says whether to go on into the operands.
template <class Enter>
void walk(Expr root, Enter enter) {
  std::unordered_set<Expr> seen;
  Exprs pending{root};
  while (!pending.empty()) {
    const Expr expr = pending.back();
    pending.pop_back();
    if (expr.is(Op::constant) || !seen.insert(expr).second || !enter(expr)) continue;
    pending.insert(pending.end(), expr->operands.rbegin(), expr->operands.rend());
  }
}

/// The bit of a variable itself, without those of its extent.
uint64_t own_bit(Expr variable) { return uint64_t{1} << variable->hash % 64; }

}  // namespace

Expr Rewriter::operator()(Expr expr) {
  if (expr.is(Op::constant)) return expr;
  if (const auto found = done_.find(expr); found != done_.end()) return found->second;
  const std::optional<Expr> replacement = rule_(expr, *this);
  const Expr result = replacement ? *replacement : rebuild(expr, (*this)(expr->operands));
  done_.emplace(expr, result);
  return result;
}

Exprs Rewriter::operator()(const Exprs& exprs) {
  Exprs results;
  results.reserve(exprs.size());
  for (const Expr expr : exprs) results.push_back((*this)(expr));
  return results;
}

Rewriter replacing(Op op, std::function<Expr(Expr)> replace) {
  return Rewriter([op, replace = std::move(replace)](Expr expr, Rewriter& rewrite) -> std::optional<Expr> {
    if (!expr->contains(op)) return expr;
    if (!expr.is(op)) return std::nullopt;
    const Expr rebuilt = rebuild(expr, rewrite(expr->operands));
    // If it simplified to one of its own parts, that part has been replaced already.
    return rebuilt.is(op) ? replace(rebuilt) : rebuilt;
  });
}

Rewriter substituting(const Exprs& from, const Exprs& to) {
  uint64_t bits = 0;
  uint64_t ops = 0;  // a formula of many sizes fills its filter, but holds no counter
  for (const Expr variable : from) {
    bits |= own_bit(variable);
    if (!variable.is(Op::constant)) ops |= uint64_t{1} << static_cast<unsigned>(variable->op);
  }
  return Rewriter([from, to, bits, ops](Expr expr, Rewriter&) -> std::optional<Expr> {
    if ((expr->name_bits & bits) == 0 || (expr->ops & ops) == 0) return expr;
    for (size_t i = 0; i < from.size(); ++i) {
      if (expr == from[i]) return to[i];
    }
    return std::nullopt;
  });
}

Expr substitute(Expr expr, Expr variable, Expr value) { return substituting({variable}, {value})(expr); }

void for_each(Op op, Expr expr, const std::function<void(Expr)>& visit) {
  walk(expr, [&](Expr part) {
    if (part.is(op)) visit(part);
    return part->contains(op);
  });
}

bool depends_on(Expr expr, Expr variable) {
  if ((expr->name_bits & own_bit(variable)) == 0) return false;
  bool found = false;
  walk(expr, [&](Expr part) {
    found = found || part == variable;
    return !found && (part->name_bits & own_bit(variable)) != 0 && part->contains(variable->op);
  });
  return found;
}

int64_t operation_count(Expr expr) {
  constexpr int64_t library_function_cost = 12;
  int64_t count = 0;
  walk(expr, [&](Expr part) {
    const bool on_values = is_arithmetic(part->op) && part[0].dtype() != DType::index;
    if (on_values) count += is_library_function(part->op) ? library_function_cost : 1;
    return true;
  });
  return count;
}

Expr predicated(Expr expr, Expr condition) {
  if (condition == true) return expr;
  // A variable's extent is part of its identity, so what was declared outside must stay as it is.
  std::unordered_set<Expr> bound_inside;
  for_each(Op::reduce, expr, [&](Expr reduction) { bound_inside.insert(reduction[0]); });
  return Rewriter([&](Expr part, Rewriter& rewrite) -> std::optional<Expr> {
    if (!part->contains(Op::load) && !part->contains(Op::check)) return part;
    if (part.is(Op::counter) && !bound_inside.contains(part)) return part;
    if (part.is(Op::load)) return rebuild(part, {rewrite(part[0]), condition && rewrite(part[1])});
    if (part.is(Op::check)) return rebuild(part, {!condition || rewrite(part[0]), rewrite(part[1])});
    return std::nullopt;
  })(expr);
}

}  // namespace ingot
