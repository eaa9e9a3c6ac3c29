#include "compiler/ir/loop/transforms.hpp"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/expr/shape.hpp"
#include "compiler/ir/loop/blocks.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// Turns a block that is run once for each value of `lane` into one that runs them all at once.
class Widener {
 public:
  Widener(Expr lane, int lanes, const Block& body)
      : lane_(lane), lanes_(lanes), assigned_(assigned_in(body)) {}
  Widener(const Widener&) = delete;
  Widener& operator=(const Widener&) = delete;

  std::optional<Block> widen(const Block& block, Expr mask) {
    Block result;
    for (const Stmt& stmt : block) {
      if (!widen(stmt, mask, result)) return std::nullopt;
    }
    return result;
  }

 private:
  std::optional<Expr> rule(Expr expr, Rewriter& rewrite) {
    if (is_size_formula(expr)) return expr;
    if (const auto found = vector_variables_.find(expr); found != vector_variables_.end()) {
      return found->second;
    }
    if (expr.dtype() != DType::index || !depends_on(expr, lane_)) return std::nullopt;
    const auto affine = affine_in(expr, lane_);
    if (!affine) return std::nullopt;
    const Expr base = rewrite(affine->base);
    const Expr stride = rewrite(affine->stride);
    if (base->lanes == 1 && stride->lanes == 1) return ramp(base, stride, lanes_);
    return std::nullopt;
  }

  bool widen_branch(const Stmt& stmt, Expr condition, Expr mask, Block& out) {
    const bool is_uniform = condition->lanes == 1;
    // The body may change what the condition reads, so lanes that differ keep their answer in a variable.
    const Expr taken = variable(fmt::format("{}.taken{}", lane_->name, masks_++), DType::boolean, lanes_);
    auto body = widen(stmt.body, is_uniform ? mask : mask && taken);
    auto otherwise = widen(stmt.otherwise, is_uniform ? mask : mask && !taken);
    if (!body || !otherwise) return false;
    if (is_uniform) {
      out.push_back({Stmt::Kind::branch, {}, condition, std::move(*body), std::move(*otherwise)});
      return true;
    }
    out.push_back({Stmt::Kind::let, taken, condition});
    out.push_back({Stmt::Kind::branch, {}, reduce_lanes(Op::max, mask && taken), std::move(*body)});
    append(out, *otherwise);
    return true;
  }

  bool widen(const Stmt& stmt, Expr mask, Block& out) {
    const Expr value = stmt.value.defined() ? predicated(rewrite_(stmt.value), mask) : Expr();
    switch (stmt.kind) {
      case Stmt::Kind::let: {
        const int lanes = value->lanes > 1 || assigned_.contains(stmt.target) ? lanes_ : 1;
        const Expr target = variable(stmt.target->name, value.dtype(), lanes);
        vector_variables_.emplace(stmt.target, target);
        out.push_back({stmt.kind, target, splat(value, lanes)});
        return true;
      }
      case Stmt::Kind::assign: {
        const Expr target = rewrite_(stmt.target);
        if (target->lanes != lanes_) return false;
        out.push_back({stmt.kind, target, splat(select(mask, value, target), lanes_)});
        return true;
      }
      case Stmt::Kind::store:
        out.push_back({stmt.kind, predicated(rewrite_(stmt.target), mask), value});
        return true;
      case Stmt::Kind::prefetch: return true;
      case Stmt::Kind::loop: {
        const Expr index = rewrite_(stmt.target);
        auto body = index[0]->lanes == 1 ? widen(stmt.body, mask) : std::nullopt;
        if (body) out.push_back({stmt.kind, index, {}, std::move(*body)});
        return body.has_value();
      }
      case Stmt::Kind::branch: return widen_branch(stmt, value, mask, out);
      case Stmt::Kind::barrier:
      case Stmt::Kind::await:
      case Stmt::Kind::follow:
      case Stmt::Kind::async:
      case Stmt::Kind::repeat: return false;
    }
    return false;
  }

  Expr lane_;
  int lanes_;
  int masks_ = 0;
  std::unordered_set<Expr> assigned_;
  std::unordered_map<Expr, Expr> vector_variables_;
  Rewriter rewrite_{[this](Expr expr, Rewriter& rewrite) { return rule(expr, rewrite); }};
};

/// Iterations `first` to `first + active` of the loop, as one step on vectors of `lanes`.
std::optional<Block> vector_step(const Stmt& loop, Expr first, int lanes, Expr active) {
  // Substituting a counter of known extent first lets the simplifier see which accesses are contiguous.
  const Expr lane = counter(loop.target->name + ".lane", lanes);
  Rewriter shift = substituting({loop.target}, {lanes == 1 ? first : first + lane});
  Block body = rewritten(loop.body, std::ref(shift));
  if (lanes == 1) return body;
  return Widener(lane, lanes, body).widen(body, active == lanes ? Expr(true) : ramp(0, 1, lanes) < active);
}

bool adds_to_vectors(const Block& body) {
  bool found = false;
  for_each_statement(
      body, [&](const Stmt& stmt) { found = found || (stmt.target.defined() && stmt.target->lanes > 1); });
  return found;
}

/// LLVM takes a vector that a loop carries apart into scalars, unless its lanes are a power of two.
int tail_lanes(const Stmt& loop, Expr rest, int lanes) {
  constexpr int most_scalars = 7;
  const auto count = static_cast<int>(*rest.as_integer());
  bool carries = false;
  for_each_statement(loop.body, [&](const Stmt& stmt) {
    carries = carries || (stmt.kind == Stmt::Kind::loop && !assigned_in(stmt.body).empty());
  });
  if (!carries || count <= most_scalars) return count;
  return std::min(static_cast<int>(std::bit_ceil(static_cast<unsigned>(count))), lanes);
}

bool has_varying_loop(const Stmt& loop) {
  bool found = false;
  for_each_statement(loop.body, [&](const Stmt& stmt) {
    found = found || (stmt.kind == Stmt::Kind::loop && depends_on(stmt.target[0], loop.target));
  });
  return found;
}

}  // namespace

std::optional<Block> vectorized(const Stmt& loop, int lanes) {
  if (has_varying_loop(loop)) return std::nullopt;
  const Expr extent = loop.target[0];
  const Expr steps = extent / lanes;
  const Expr rest = extent % lanes;
  Block result;
  if (steps != 0) {
    const Expr step = steps == 1 ? 0 : counter(loop.target->name, steps);
    auto body = vector_step(loop, step * lanes, lanes, lanes);
    if (!body) return std::nullopt;
    result = steps == 1 ? std::move(*body) : Block{{Stmt::Kind::loop, step, {}, std::move(*body)}};
  }
  if (rest != 0) {
    // A narrower vector is cheaper than a masked one, but its length must be a constant.
    const bool narrows = rest.is(Op::constant) && !adds_to_vectors(loop.body);
    auto tail = vector_step(loop, steps * lanes, narrows ? tail_lanes(loop, rest, lanes) : lanes, rest);
    if (!tail) return std::nullopt;
    const Expr has_tail = rest > 0 && extent >= 0;  // a negative extent leaves a remainder too
    if (has_tail != true) tail = Block{{Stmt::Kind::branch, {}, has_tail, std::move(*tail)}};
    append(result, *tail);
  }
  return result;
}

}  // namespace ingot
