#include "compiler/codegen/opencl/operations.hpp"

#include <algorithm>
#include <bit>

#include "compiler/ir/expr/infix.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot::opencl {

const std::string_view half_conversion_functions = R"(
float widen_half(ushort bits) { return vload_half(0, (const half*)&bits); }

ushort narrow_to_half(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return bits;
}
)";

const std::string_view multiply_add_macros = R"(
#ifdef FP_FAST_FMAF
#define multiply_add_float fma
#else
#define multiply_add_float(a, b, c) ((a) * (b) + (c))
#endif
#ifdef FP_FAST_FMA
#define multiply_add_double fma
#else
#define multiply_add_double(a, b, c) ((a) * (b) + (c))
#endif
)";

namespace {

using Terms = std::vector<Term>;

/// C widens small integers as it computes, so the result is narrowed again.
Term computed(DType dtype, std::string text) {
  const bool is_widened = dtype != DType::boolean && size_of(dtype) < 4;
  return converted({std::move(text), is_widened ? DType::int32 : dtype, true}, dtype);
}

/// `pattern` with each {} replaced by a term.
template <class... Operands>
Term formula(DType dtype, std::string_view pattern, const Operands&... operands) {
  return computed(dtype, fmt::format(fmt::runtime(pattern), as_operand(operands)...));
}

Term call(DType dtype, std::string_view function, const Terms& x) {
  return {fmt::format("{}({})", function, join(x, ", ", [](const Term& term) { return term.text; })), dtype,
          true};
}

Term infix(Op op, const Terms& x) {
  const std::string_view symbol = infix_of(op).symbol;
  if (symbol.empty()) bug(fmt::format("{} cannot be compiled for OpenCL", name_of(op)));
  return computed(is_comparison(op) ? DType::boolean : x[0].dtype,
                  join(x, fmt::format(" {} ", symbol), as_operand));
}

Term as_unsigned(const Term& term) {
  return converted(term, size_of(term.dtype) == 8 ? DType::uint64 : DType::uint32);
}

/// Only unsigned arithmetic may overflow.
Term wrapping(Op op, const Term& a, const Term& b) {
  return converted(infix(op, {as_unsigned(a), as_unsigned(b)}), a.dtype);
}

Term negated(const Term& a) { return wrapping(Op::sub, literal(a.dtype), a); }

Term min_or_max(Listing& listing, Op op, const Terms& x) {
  const DType dtype = x[0].dtype;
  if (dtype == DType::boolean) return infix(op == Op::min ? Op::bit_and : Op::bit_or, x);
  if (!is_float(dtype)) return call(dtype, name_of(op), x);
  const Term a = listing.named(x[0]);
  const Term b = listing.named(x[1]);
  if (op == Op::min) return formula(dtype, "(({0} < {1}) | ({0} != {0})) ? {0} : {1}", a, b);
  return formula(dtype, "(({0} > {1}) | ({0} != {0})) ? {0} : {1}", a, b);
}

Term divide(Listing& listing, Expr expr, Term a, Term b) {
  const DType dtype = a.dtype;
  const bool is_index = expr.dtype() == DType::index;
  const bool is_quotient = expr.is(Op::div);
  const std::optional<int64_t> constant = expr[1].as_integer();
  if (is_index && constant > 0 && std::has_single_bit<uint64_t>(*constant)) {
    if (!is_quotient) return infix(Op::bit_and, {a, literal(dtype, {*constant - 1})});
    return infix(Op::shift_right, {a, literal(DType::int32, {std::countr_zero<uint64_t>(*constant)})});
  }

  // The divisors that would trap, 0 and -1, never reach the instruction.
  const bool is_safe = constant ? *constant > 0 : expr[1]->bounds.low > 0;
  const bool is_nonnegative = is_unsigned(dtype) || (expr[0]->bounds.low >= 0 && expr[1]->bounds.low >= 0);
  if (is_nonnegative && is_safe) return wrapping(expr->op, a, b);
  a = listing.named(a);
  b = listing.named(b);
  if (is_nonnegative) {
    const Term safe = call(dtype, "max", {b, literal(dtype, {1})});
    return formula(dtype, "{} == 0 ? 0 : {}", b, wrapping(expr->op, a, safe));
  }
  const Term safe = is_safe ? b : listing.named(formula(dtype, "(({0} == 0) | ({0} == -1)) ? 1 : {0}", b));
  Term result = infix(expr->op, {a, safe});
  if (is_index) {
    const Term remainder = listing.named(infix(Op::mod, {a, safe}));
    const Term rounded_up = formula(DType::boolean, "({0} != 0) & (({0} ^ {1}) < 0)", remainder, safe);
    result = is_quotient ? formula(dtype, "{} - {}", result, rounded_up)
                         : formula(dtype, "{} + ({} ? {} : 0)", remainder, rounded_up, safe);
  }
  if (is_safe || !is_quotient) return result;
  return formula(dtype, "{0} == 0 ? 0 : {0} == -1 ? {1} : {2}", b, negated(a), result);
}

/// OpenCL takes the count modulo the width.
Term shift(Listing& listing, Expr expr, const Term& a, const Term& b) {
  const int64_t width = 8 * size_of(a.dtype);
  const bool keeps_sign = expr.is(Op::shift_right) && is_signed(a.dtype);
  const auto shifted = [&](const Term& count) {
    return keeps_sign ? infix(expr->op, {a, count}) : wrapping(expr->op, a, count);
  };
  if (const auto count = expr[1].as_integer(); count >= 0 && count < width) return shifted(b);
  const Term count = listing.named(as_unsigned(b));
  const Term most = literal(count.dtype, {width - 1});
  if (keeps_sign) return shifted(call(count.dtype, "min", {count, most}));
  return formula(a.dtype, "{} <= {} ? {} : 0", count, most, shifted(count));
}

Term convert(Listing& listing, const Term& value, DType to) {
  if (value.dtype == DType::float16) return call(to, "widen_half", {value});
  if (to == DType::float16) return call(to, "narrow_to_half", {value});
  if (to == DType::boolean) return infix(Op::ne, {value, literal(value.dtype)});
  if (!is_float(value.dtype) || is_float(to)) return converted(value, to);
  // A narrow type wraps, as in NumPy. A plain cast of a value that is out of range would be undefined.
  if (size_of(to) < 4 || to == DType::int32)
    return converted(call(DType::int32, "convert_int_sat", {value}), to);
  if (to != DType::uint64) return converted(call(DType::int64, "convert_long_sat", {value}), to);
  return formula(to, "{0} < 0 ? (ulong)convert_long_sat({0}) : convert_ulong_sat({0})", listing.named(value));
}

Term on_floats(Op op, const Terms& x) {
  const DType dtype = x[0].dtype;
  if (op >= Op::add && op <= Op::div) return infix(op, x);
  switch (op) {
    case Op::neg: return formula(dtype, "-{}", x[0]);
    case Op::mod: return call(dtype, "fmod", x);
    case Op::abs: return call(dtype, "fabs", x);
    case Op::round: return call(dtype, "rint", x);
    case Op::fma: return call(dtype, fmt::format("multiply_add_{}", type_name(dtype)), x);
    default: return call(dtype, name_of(op), x);
  }
}

Term on_integers(Listing& listing, Expr expr, const Terms& x) {
  const DType dtype = x[0].dtype;
  switch (expr->op) {
    case Op::add:
    case Op::sub:
    case Op::mul: return expr.dtype() == DType::index ? infix(expr->op, x) : wrapping(expr->op, x[0], x[1]);
    case Op::div:
    case Op::mod: return divide(listing, expr, x[0], x[1]);
    case Op::neg: return negated(x[0]);
    case Op::abs: {
      if (is_unsigned(dtype)) return x[0];
      const Term a = listing.named(x[0]);
      return formula(dtype, "{0} < 0 ? {1} : {0}", a, negated(a));
    }
    case Op::fma: return wrapping(Op::add, wrapping(Op::mul, x[0], x[1]), x[2]);
    case Op::bit_not: return formula(dtype, dtype == DType::boolean ? "!{}" : "~{}", x[0]);
    case Op::shift_left:
    case Op::shift_right: return shift(listing, expr, x[0], x[1]);
    default: return infix(expr->op, x);
  }
}

/// Whether an operation on indices can be done in 32 bits. A sum may fit where a part of it does not.
bool stays_in_32_bits(Expr expr, const Terms& x) {
  if (held_as(expr) == DType::int64 || expr.is(Op::bitcast)) return false;
  if (std::ranges::any_of(x, [](const Term& term) { return term.dtype == DType::int64; })) return false;
  if (!expr.is(Op::add) && !expr.is(Op::mul)) return true;
  double most = expr.is(Op::add) ? 0 : 1;
  for (const Expr operand : expr->operands) {
    const auto magnitude = static_cast<double>(std::max({-operand->bounds.low, operand->bounds.high, 1L}));
    most = expr.is(Op::add) ? most + magnitude : most * magnitude;
  }
  return most <= INT32_MAX;
}

Term on_like_types(Listing& listing, Expr expr, const Terms& x) {
  if (is_comparison(expr->op)) return infix(expr->op, x);
  const DType dtype = held_as(expr);
  switch (expr->op) {
    case Op::cast: return convert(listing, x[0], dtype);
    case Op::bitcast:
      if (dtype == DType::boolean || x[0].dtype == DType::boolean) return convert(listing, x[0], dtype);
      return call(dtype, fmt::format("as_{}", type_name(dtype)), x);
    case Op::select: {
      const Term if_true = listing.named(x[1]);
      return formula(if_true.dtype, "{} ? {} : {}", x[0], if_true, listing.named(x[2]));
    }
    case Op::min:
    case Op::max: return min_or_max(listing, expr->op, x);
    default: return is_float(dtype) ? on_floats(expr->op, x) : on_integers(listing, expr, x);
  }
}

}  // namespace

Term operation(Listing& listing, Expr expr, Terms operands) {
  const DType index_type = stays_in_32_bits(expr, operands) ? DType::int32 : DType::int64;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (expr[i].dtype() != DType::index) continue;
    operands[i] =
        expr[i].is(Op::constant) ? literal(index_type, expr[i]->payload) : converted(operands[i], index_type);
  }
  return converted(on_like_types(listing, expr, operands), held_as(expr));
}

Term combination(Listing& listing, Op combiner, const Term& a, const Term& b) {
  if (combiner == Op::min || combiner == Op::max) return min_or_max(listing, combiner, {a, b});
  return is_float(a.dtype) ? infix(combiner, {a, b}) : wrapping(combiner, a, b);
}

}  // namespace ingot::opencl
