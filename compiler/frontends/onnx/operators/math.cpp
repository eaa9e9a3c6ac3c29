#include <array>
#include <cmath>
#include <limits>

#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

template <Op op>
Value unary(OnnxNode& node) {
  return elementwise(op, {node.input(0)});
}

template <Op op>
Value binary(OnnxNode& node) {
  return elementwise(op, {node.input(0), node.input(1)});
}

template <Op op>
Value swapped(OnnxNode& node) {
  return elementwise(op, {node.input(1), node.input(0)});
}

template <Op op>
Value variadic(OnnxNode& node) {
  const Values operands = node.inputs();
  Value result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) result = elementwise(op, {result, operands[i]});
  return result;
}

Value mean(OnnxNode& node) { return variadic<Op::add>(node) / node.inputs().size(); }

/// `formula` of a dividend and a divisor, which may be zero only if it is a float.
Value dividing(const OnnxNode& node, Expr (*formula)(Expr, Expr)) {
  expect_type(node.input(1), node.input(0).dtype(), "the divisor");
  return map({node.input(0), node.input(1)}, [&](const Exprs& x) {
    const Expr result = formula(x[0], x[1]);
    return is_float(result.dtype()) ? result : check(ne(x[1], 0), result, "an integer is divided by zero");
  });
}

Value divide(OnnxNode& node) {
  return dividing(node, [](Expr a, Expr b) { return a / b; });
}

Expr remainder_with_sign_of_divisor(Expr a, Expr b) {
  const Expr remainder = a % b;
  if (is_unsigned(b.dtype())) return remainder;
  const Expr zero = is_float(b.dtype()) ? select(b < 0, cast(b.dtype(), -0.0), 0) : remainder;
  return select(eq(remainder, 0), zero, select(ne(remainder < 0, b < 0), remainder + b, remainder));
}

Value mod(OnnxNode& node) {
  if (!node.flag("fmod")) return dividing(node, remainder_with_sign_of_divisor);
  return dividing(node, [](Expr a, Expr b) { return a % b; });
}

/// By squaring. Six bits of the exponent are enough, since any base but 0, 1 and -1 overflows past them.
Expr integer_power(Expr base, Expr exponent) {
  Expr product = cast(base.dtype(), 1);
  Expr square = base;
  for (int bit = 0; bit < 6; ++bit) {
    product = select(ne(exponent & (1 << bit), 0), product * square, product);
    square = square * square;
  }
  const Expr is_small = exponent >= 0 && exponent < 64;
  return select(is_small || eq(abs(base), 1), product, 0);
}

/// The everyday exponents need no library call, and so vectorize.
Expr constant_power(Expr base, double exponent) {
  const double magnitude = std::abs(exponent);
  Expr power = cast(base.dtype(), 1);
  if (magnitude == 0.5) {
    power = select(eq(base, -infinity), infinity, abs(sqrt(base)));  // where pow and sqrt differ
  } else if (magnitude <= 8 && magnitude == std::floor(magnitude)) {
    for (int factor = 0; factor < static_cast<int>(magnitude); ++factor) power = power * base;
  } else {
    return pow(base, exponent);
  }
  return exponent < 0 ? 1 / power : power;
}

Expr power_of(Expr base, Expr exponent) {
  if (is_half(base.dtype())) base = cast(DType::float32, base);
  if (is_integer(base.dtype()) && is_integer(exponent.dtype())) return integer_power(base, exponent);
  const Expr wide_exponent = cast(DType::float64, exponent);
  if (is_float(base.dtype()) && exponent.is(Op::constant)) {
    return constant_power(base, wide_exponent->payload.real());
  }
  return base.dtype() == exponent.dtype() ? pow(base, exponent)
                                          : pow(cast(DType::float64, base), wide_exponent);
}

Value power(OnnxNode& node) {
  return map({node.input(0), node.input(1)},
             [](const Exprs& x) { return cast(x[0].dtype(), power_of(x[0], x[1])); });
}

Value reciprocal(OnnxNode& node) { return 1 / float_input(node, 0); }

Value sign(OnnxNode& node) {
  return map(node.input(0), [](Expr x) { return select(x > 0, 1, select(x < 0, -1, x)); });
}

Value clip(OnnxNode& node) {
  Value x = node.input(0);
  if (node.opset() < 11) {
    constexpr float largest = std::numeric_limits<float>::max();
    return clamp(float_input(node, 0), node.attr("min", -largest), node.attr("max", largest));
  }
  if (node.has_input(1)) x = max(x, scalar_input(node, 1));
  if (node.has_input(2)) x = min(x, scalar_input(node, 2));
  return x;
}

Value is_nan(OnnxNode& node) {
  return map(float_input(node, 0), [](Expr x) { return ne(x, x); });
}

Value is_inf(OnnxNode& node) {
  return map(float_input(node, 0), [&](Expr x) {
    const Expr positive = node.flag("detect_positive", true) ? eq(x, infinity) : false;
    const Expr negative = node.flag("detect_negative", true) ? eq(x, -infinity) : false;
    return positive || negative;
  });
}

Value bit_shift(OnnxNode& node) {
  if (!node.has_attr("direction")) refuse("the attribute \"direction\" is missing");
  const bool is_left = choice_index(node, "direction", {"LEFT", "RIGHT"}) == 0;
  return is_left ? binary<Op::shift_left>(node) : binary<Op::shift_right>(node);
}

Value choose(OnnxNode& node) { return where(node.input(0), node.input(1), node.input(2)); }

Value converted(const OnnxNode& node, DType dtype) {
  // These concern only 8-bit floats, which are refused as types.
  node.ignore<int64_t>("saturate");
  choice_index(node, "round_mode", {"up", "down", "nearest"});
  return cast(dtype, node.input(0));
}

Value cast_to(OnnxNode& node) { return converted(node, node.attr<DType>("to")); }

Value cast_like(OnnxNode& node) { return converted(node, node.input(1).dtype()); }

Value bit_cast(OnnxNode& node) {
  const Value x = node.input(0);
  const auto to = node.attr<DType>("to");
  if (size_of(to) != size_of(x.dtype())) refuse("{} and {} differ in width", name_of(x.dtype()), name_of(to));
  if (to == DType::boolean || x.dtype() == DType::boolean) return cast(to, x);
  return map(x, [&](Expr value) { return bitcast(to, value); });
}

constexpr auto operators = std::to_array<Operator>({
    {"Abs", unary<Op::abs>},
    {"Acos", unary<Op::acos>},
    {"Acosh", unary<Op::acosh>},
    {"Add", binary<Op::add>},
    {"And", binary<Op::bit_and>},
    {"Asin", unary<Op::asin>},
    {"Asinh", unary<Op::asinh>},
    {"Atan", unary<Op::atan>},
    {"Atanh", unary<Op::atanh>},
    {"BitCast", bit_cast, Halves::keep},
    {"BitShift", bit_shift},
    {"BitwiseAnd", binary<Op::bit_and>},
    {"BitwiseNot", unary<Op::bit_not>},
    {"BitwiseOr", binary<Op::bit_or>},
    {"BitwiseXor", binary<Op::bit_xor>},
    {"Cast", cast_to, Halves::keep},
    {"CastLike", cast_like, Halves::keep},
    {"Ceil", unary<Op::ceil>},
    {"Clip", clip},
    {"Cos", unary<Op::cos>},
    {"Cosh", unary<Op::cosh>},
    {"Div", divide},
    {"Equal", binary<Op::eq>},
    {"Erf", unary<Op::erf>},
    {"Exp", unary<Op::exp>},
    {"Expm1", unary<Op::expm1>},
    {"Floor", unary<Op::floor>},
    {"Greater", swapped<Op::lt>},
    {"GreaterOrEqual", swapped<Op::le>},
    {"IsInf", is_inf},
    {"IsNaN", is_nan},
    {"Less", binary<Op::lt>},
    {"LessOrEqual", binary<Op::le>},
    {"Log", unary<Op::log>},
    {"Log1p", unary<Op::log1p>},
    {"Max", variadic<Op::max>},
    {"Mean", mean},
    {"Min", variadic<Op::min>},
    {"Mod", mod},
    {"Mul", binary<Op::mul>},
    {"Neg", unary<Op::neg>},
    {"Not", unary<Op::bit_not>},
    {"Or", binary<Op::bit_or>},
    {"Pow", power, Halves::keep},
    {"Reciprocal", reciprocal},
    {"Round", unary<Op::round>},
    {"Sign", sign},
    {"Sin", unary<Op::sin>},
    {"Sinh", unary<Op::sinh>},
    {"Sqrt", unary<Op::sqrt>},
    {"Sub", binary<Op::sub>},
    {"Sum", variadic<Op::add>},
    {"Tan", unary<Op::tan>},
    {"Tanh", unary<Op::tanh>},
    {"Where", choose, Halves::keep},
    {"Xor", binary<Op::bit_xor>},
});

}  // namespace

OperatorFamily math_operators() { return {"Arithmetic and logic", operators}; }

}  // namespace ingot
