#include "compiler/ir/expr/simplify.hpp"

#include <array>
#include <cmath>

#include "compiler/ir/expr/bounds.hpp"

namespace ingot {
namespace {

using Rewrite = std::optional<Expr>;

bool is_value(Expr expr, double value) {
  if (!expr.is(Op::constant)) return false;
  if (!is_float(expr.dtype())) return static_cast<double>(expr->payload.integer) == value;
  return expr->payload.real() == value && !std::signbit(expr->payload.real());
}

Rewrite fold_constants(const ExprNode& node) {
  const Exprs& operands = node.operands;
  if (node.op >= Op::select || operands.size() > 3) return {};
  std::array<Scalar, 3> values{};
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].is(Op::constant)) return {};
    values[i] = operands[i]->payload;
  }
  const DType from = operands[0].dtype();
  if (node.op == Op::cast) return Expr(node.dtype, convert(values[0], from, node.dtype));
  if (node.op == Op::bitcast) return Expr(node.dtype, reinterpret(values[0], from, node.dtype));
  // Index sums and products go through polynomials, which notice overflow.
  if (from == DType::index && node.op <= Op::mul) return {};
  return Expr(node.dtype, apply(node.op, from, values[0], values[1], values[2]));
}

Rewrite compare_indices(Op op, Expr a, Expr b) {
  const auto provably_lt = [](Expr x, Expr y) {
    return x->bounds.high < y->bounds.low || provably_le(x, y - 1);
  };
  if (a->bounds.high < b->bounds.low) return op != Op::eq;
  if (a->bounds.low > b->bounds.high) return op == Op::ne;
  if (a == b) return op == Op::eq || op == Op::le;
  if (op == Op::le && provably_le(a, b)) return true;
  if (op == Op::lt && provably_le(b, a)) return false;
  if (op != Op::le && provably_lt(a, b)) return op != Op::eq;
  if (op != Op::lt && provably_lt(b, a)) return op == Op::ne;
  return {};
}

Rewrite index_min_or_max(Op op, Expr a, Expr b) {
  if (provably_le(a, b)) return op == Op::min ? a : b;
  if (provably_le(b, a)) return op == Op::min ? b : a;
  if (a.is(Op::constant) || (!b.is(Op::constant) && a->hash > b->hash)) return make(op, {b, a});
  if (a.is(op) && a[1].is(Op::constant) && b.is(Op::constant)) return make(op, {a[0], make(op, {a[1], b})});
  return {};
}

Rewrite simplify_index(Op op, const Exprs& x) {
  if (op == Op::add || op == Op::mul) {
    Polynomial result(x[0]);
    for (size_t i = 1; i < x.size(); ++i) {
      result = op == Op::add ? std::move(result) + Polynomial(x[i]) : result * Polynomial(x[i]);
    }
    return recombined(std::move(result)).to_expr();
  }
  if (is_comparison(op)) return compare_indices(op, x[0], x[1]);
  switch (op) {
    case Op::sub: return recombined(Polynomial(x[0]) - Polynomial(x[1])).to_expr();
    case Op::neg: return x[0] * -1;
    case Op::abs: return max(x[0], -x[0]);
    case Op::fma: return x[0] * x[1] + x[2];
    case Op::div: return divide_indices(x[0], x[1]).quotient.to_expr();
    case Op::mod: return divide_indices(x[0], x[1]).remainder.to_expr();
    case Op::min:
    case Op::max: return index_min_or_max(op, x[0], x[1]);
    default: return {};
  }
}

Rewrite simplify_logic(Op op, const Exprs& x) {
  if (op == Op::bit_not) return x[0].is(Op::bit_not) ? Rewrite(x[0][0]) : Rewrite();
  if (op == Op::min) return x[0] && x[1];
  if (op == Op::max) return x[0] || x[1];
  if (op != Op::bit_and && op != Op::bit_or) return {};
  const Expr neutral = op == Op::bit_and;
  if (x[0] == x[1] || x[1] == neutral) return x[0];
  if (x[0] == neutral) return x[1];
  if (x[0].is(Op::constant) || x[1].is(Op::constant)) return op == Op::bit_or;
  return {};
}

/// Exact for floats too: x + 0 is not among these, since it turns -0 into 0.
Rewrite simplify_number(Op op, const Exprs& x) {
  const DType dtype = x[0].dtype();
  if ((op == Op::mul || op == Op::div || op == Op::pow) && is_value(x[1], 1)) return x[0];
  if (op == Op::mul && is_value(x[0], 1)) return x[1];
  if (op == Op::sub && is_value(x[1], 0)) return x[0];
  if (op == Op::add && !is_float(dtype) && is_value(x[1], 0)) return x[0];
  if (op == Op::add && !is_float(dtype) && is_value(x[0], 0)) return x[1];
  if (op == Op::pow && is_value(x[1], 2)) return x[0] * x[0];
  if (op == Op::neg && x[0].is(Op::neg)) return x[0][0];
  if ((op == Op::min || op == Op::max) && x[1] == identity_of(op, dtype)) return x[0];
  if (op == Op::div && is_float(dtype) && x[1].is(Op::constant)) {
    int exponent = 0;
    const bool is_power_of_two = std::abs(std::frexp(x[1]->payload.real(), &exponent)) == 0.5;
    if (is_power_of_two && std::abs(exponent) < 100) return x[0] * (1 / x[1]);
  }
  return {};
}

/// Whether every value of `narrow` survives in `wide`.
bool holds_all_of(DType wide, DType narrow) {
  if (narrow == DType::boolean) return true;
  if (is_float(wide) != is_float(narrow)) return false;
  if (is_signed(wide) && is_signed(narrow)) return size_of(wide) >= size_of(narrow);
  return size_of(wide) > size_of(narrow) && !is_signed(narrow);
}

Rewrite simplify_cast(DType to, Expr value) {
  if (value.dtype() == to) return value;
  if (value.is(Op::cast) && holds_all_of(value.dtype(), value[0].dtype())) return cast(to, value[0]);
  // Targets convert 16-bit floats only to and from float32.
  if ((is_half(to) || is_half(value.dtype())) && to != DType::float32 && value.dtype() != DType::float32) {
    const Expr single =
        intern({.op = Op::cast, .dtype = DType::float32, .lanes = value->lanes, .operands = {value}});
    return intern({.op = Op::cast, .dtype = to, .lanes = value->lanes, .operands = {single}});
  }
  return {};
}

Rewrite simplify_choice(const ExprNode& node) {
  const Exprs& x = node.operands;
  if (x[0].is(Op::constant)) return x[0] == true ? x[1] : x[2];
  if (x[1] == x[2] && !x[0]->contains(Op::check)) return x[1];
  if (x[0].is(Op::bit_not)) return make(node.op, {x[0][0], x[2], x[1]});
  if (x[1] == true && x[2] == false) return x[0];
  return {};
}

Rewrite simplify(const ExprNode& node) {
  const Exprs& x = node.operands;
  if (auto folded = fold_constants(node)) return folded;
  switch (node.op) {
    case Op::cast: return simplify_cast(node.dtype, x[0]);
    case Op::bitcast: return x[0].dtype() == node.dtype ? Rewrite(x[0]) : Rewrite();
    case Op::select:
    case Op::when: return simplify_choice(node);
    case Op::check: return x[0] == true ? Rewrite(x[1]) : Rewrite();
    case Op::load: return x[1] == false ? Rewrite(cast(node.dtype, 0)) : Rewrite();
    case Op::reduce:
      return x[0][0]->bounds.high <= 0 ? Rewrite(identity_of(node.combiner(), node.dtype)) : Rewrite();
    case Op::element: return {};
    default: break;
  }
  if (x[0].dtype() == DType::boolean) return simplify_logic(node.op, x);
  if (x[0].dtype() == DType::index) return node.lanes == 1 ? simplify_index(node.op, x) : Rewrite();
  return simplify_number(node.op, x);
}

}  // namespace

Expr simplified(ExprNode node) {
  const Rewrite simpler = simplify(node);
  return simpler ? *simpler : intern(std::move(node));
}

}  // namespace ingot
