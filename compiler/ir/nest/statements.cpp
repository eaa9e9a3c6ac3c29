#include "compiler/ir/nest/statements.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/graph/definition.hpp"
#include "compiler/ir/loop/transforms.hpp"

namespace ingot::nest {
namespace {

Block in_round(const Block& body, Expr counter, int64_t round) {
  Rewriter replace = substituting({counter}, {round});
  return rewritten(body, std::ref(replace));
}

/// Index arithmetic counts too: each copy of it has to be simplified.
int64_t operations_in(const Block& block) {
  int64_t count = 1;
  rewritten(block, [&](Expr expr) {
    count += operation_count(expr);
    return Rewriter([&](Expr part, Rewriter&) {
      count += part.dtype() == DType::index ? 1 : 0;
      return part.is(Op::counter) ? std::optional(part) : std::nullopt;
    })(expr);
  });
  return count;
}

Block unrolled(const Loop& loop, const Block& body) {
  constexpr int64_t most_operations = 1 << 14;
  const int64_t extent = loop.constant_extent();
  if (extent > most_operations / operations_in(body))
    throw ScheduleError(loop.origin,
                        fmt::format("unrolling this loop gives more than {} operations", most_operations));
  Block result;
  for (int64_t round = 0; round < extent; ++round) append(result, in_round(body, loop.counter, round));
  return result;
}

/// A comparison of lines holds all along a loop if it does at both ends.
std::optional<Expr> holds_throughout(Expr condition, Expr counter) {
  if (!(condition.is(Op::lt) || condition.is(Op::le)) || !affine_in(condition[0] - condition[1], counter))
    return std::nullopt;
  return substitute(condition, counter, 0) && substitute(condition, counter, counter[0] - 1);
}

/// Only a vector that hangs over an edge pays for masks.
Block on_vectors(const Loop& loop, const Exprs& conditions, const Block& body) {
  const auto lanes = static_cast<int>(std::clamp<int64_t>(loop.constant_extent(), 1, loop.lanes));
  const auto widened = [&](const Exprs& masks) {
    const auto block = vectorized({Stmt::Kind::loop, loop.counter, {}, guarded(masks, body)}, lanes);
    if (!block)
      throw ScheduleError(loop.origin,
                          "the length of a reduction inside this loop would differ from lane to lane");
    return *block;
  };
  Expr is_whole = true;
  Exprs others;
  for (const Expr condition : conditions) {
    const auto throughout = holds_throughout(condition, loop.counter);
    is_whole = is_whole && throughout.value_or(true);
    if (!throughout) others.push_back(condition);
  }
  Block result = widened(is_whole == false ? conditions : others);
  if (!is_whole.is(Op::constant)) result = {{Stmt::Kind::branch, {}, is_whole, result, widened(conditions)}};
  return result;
}

/// `expr` with a variable for each reduction, and in `out` the statements that compute those.
Expr without_reductions(Expr expr, Block& out, NameSupply& names) {
  return Rewriter([&](Expr part, Rewriter& rewrite) -> std::optional<Expr> {
    if (!part->contains(Op::reduce)) return part;
    if (!part.is(Op::reduce)) return std::nullopt;
    Expr extent = rewrite(part[0][0]);
    if (extent->contains(Op::load) || extent->contains(Op::check)) {
      out.push_back({Stmt::Kind::let, variable(names.fresh("extent"), DType::index), extent});
      extent = out.back().target;
    }
    const Expr total = variable(names.fresh("total"), part.dtype());
    Stmt loop{Stmt::Kind::loop, counter(names.fresh(part[0]->name), extent)};
    const Expr term = without_reductions(substitute(part[1], part[0], loop.target), loop.body, names);
    loop.body.push_back({Stmt::Kind::assign, total, make(part->combiner(), {total, term})});
    append(out, {{Stmt::Kind::let, total, identity_of(part->combiner(), part.dtype())}, loop});
    return total;
  })(expr);
}

}  // namespace

Block guarded(const Exprs& conditions, Block body) {
  Expr all = true;
  for (const Expr condition : conditions) all = all && condition;
  if (all == false || body.empty()) return {};
  const Position position = body.front().position;
  return all == true ? body : Block{{Stmt::Kind::branch, {}, all, std::move(body), {}, position}};
}

Block looped(const Loop& loop, const Exprs& conditions, const Block& body) {
  if (loop.is_bound()) return guarded(conditions, body);
  if (loop.extent()->bounds.high <= 0) return {};
  if (loop.extent() == 1) return in_round(guarded(conditions, body), loop.counter, 0);
  if (loop.kind == Loop::Kind::unrolled) return unrolled(loop, guarded(conditions, body));
  if (loop.kind == Loop::Kind::vectorized) return on_vectors(loop, conditions, body);
  return {{Stmt::Kind::loop, loop.counter, {}, guarded(conditions, body)}};
}

Block stored(Expr place, Expr value, NameSupply& names) {
  Block block;
  value = without_reductions(masking_choices()(value), block, names);
  block.push_back({Stmt::Kind::store, masking_choices()(place), value});
  return block;
}

}  // namespace ingot::nest
