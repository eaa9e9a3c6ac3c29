#include "compiler/ir/expr/elementary/functions.hpp"

#include <map>

namespace ingot::elementary {

Expr expanded(Expr call) {
  static const std::map<Op, Expr (*)(Expr)> unary{
      {Op::exp, exp},   {Op::expm1, expm1}, {Op::log, log},     {Op::log1p, log1p}, {Op::erf, erf},
      {Op::asin, asin}, {Op::acos, acos},   {Op::atan, atan},   {Op::sinh, sinh},   {Op::cosh, cosh},
      {Op::tanh, tanh}, {Op::asinh, asinh}, {Op::acosh, acosh}, {Op::atanh, atanh}};
  const Expr value = call.is(Op::pow)        ? elementary::pow(call[0], call[1])
                     : is_periodic(call->op) ? of_angle(call->op, call[0])
                                             : unary.at(call->op)(call[0]);
  return splat(value, call->lanes);
}

}  // namespace ingot::elementary
