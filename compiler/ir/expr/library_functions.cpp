#include "compiler/ir/expr/library_functions.hpp"

#include "compiler/ir/expr/approximations.hpp"
#include "compiler/ir/expr/elementary/circular.hpp"
#include "compiler/ir/expr/elementary/exponential.hpp"
#include "compiler/ir/expr/elementary/hyperbolic.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

Expr expansion(Expr call) {
  const Expr x = call[0];
  switch (call->op) {
    case Op::exp: return elementary::exp(x);
    case Op::expm1: return elementary::expm1(x);
    case Op::log: return elementary::log(x);
    case Op::log1p: return elementary::log1p(x);
    case Op::erf: return elementary::erf(x);
    case Op::pow: return elementary::pow(x, call[1]);
    case Op::sin: return elementary::sin(x);
    case Op::cos: return elementary::cos(x);
    case Op::tan: return elementary::tan(x);
    case Op::asin: return elementary::asin(x);
    case Op::acos: return elementary::acos(x);
    case Op::atan: return elementary::atan(x);
    case Op::sinh: return elementary::sinh(x);
    case Op::cosh: return elementary::cosh(x);
    case Op::tanh: return elementary::tanh(x);
    case Op::asinh: return elementary::asinh(x);
    case Op::acosh: return elementary::acosh(x);
    case Op::atanh: return elementary::atanh(x);
    default: bug(fmt::format("{} is no library function", name_of(call->op)));
  }
}

std::optional<Expr> expand(Expr expr, Rewriter& rewrite) {
  if (!is_library_function(expr->op)) return std::nullopt;
  const Expr call = rebuild(expr, rewrite(expr->operands));
  return is_library_function(call->op) ? splat(expansion(call), call->lanes) : call;
}

}  // namespace

Rewriter expanding_library_functions() {
  return Rewriter([approximate = approximating_functions(), expand_rest = Rewriter(expand)](
                      Expr expr, Rewriter&) mutable { return expand_rest(approximate(expr)); });
}

}  // namespace ingot
