#include <limits>

#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"

namespace ingot {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

template <Op op>
Value unary(OnnxNode& node) {
  return elementwise(op, {node.input(0)});
}

/// Before opset 7, it could be broadcast from any `axis` of the first operand on.
Value second_operand(const OnnxNode& node) {
  constexpr int64_t at_the_end = -1;
  const Value a = node.input(0);
  const Value b = node.input(1);
  if (node.opset() >= 7) return b;
  const int64_t axis = node.attr("axis", at_the_end);
  if (!node.flag("broadcast") || axis == at_the_end) return b;
  if (element_count(b.shape()) == 1) return reshape(b, {});
  const int64_t trailing = a.rank() - a.axis(axis) - b.rank();
  if (trailing < 0) refuse("rank {} does not fit into rank {} from axis {} on", b.rank(), a.rank(), axis);
  return reshape(b, concatenated(b.shape(), Shape(trailing, 1)));
}

template <Op op>
Value binary(OnnxNode& node) {
  return elementwise(op, {node.input(0), second_operand(node)});
}

template <Op op>
Value swapped(OnnxNode& node) {
  return elementwise(op, {second_operand(node), node.input(0)});
}

template <Op op>
Value variadic(OnnxNode& node) {
  const Values operands = node.inputs();
  Value result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) result = elementwise(op, {result, operands[i]});
  return result;
}

Value mean(OnnxNode& node) { return variadic<Op::add>(node) / node.inputs().size(); }

Value divide(OnnxNode& node) { return divide(node.input(0), second_operand(node)); }

Value mod(OnnxNode& node) {
  return remainder(node.input(0), node.input(1), node.flag("fmod") ? SignOf::dividend : SignOf::divisor);
}

Value power(OnnxNode& node) { return power(node.input(0), second_operand(node)); }

Value reciprocal(OnnxNode& node) { return 1 / float_input(node, 0); }

Value sign(OnnxNode& node) {
  return map(node.input(0), [](Expr x) { return select(x > 0, 1, select(x < 0, -1, x)); });
}

Value clip(OnnxNode& node) {
  Value x = node.input(0);
  if (node.opset() < 11) {
    using Floats = std::numeric_limits<float>;
    const float largest = node.opset() < 6 ? Floats::infinity() : Floats::max();
    return clamp(float_input(node, 0), node.attr("min", -largest), node.attr("max", largest));
  }
  if (node.has_input(1)) x = max(x, scalar_input(node, 1));
  if (node.has_input(2)) x = min(x, scalar_input(node, 2));
  return x;
}

Value is_nan(OnnxNode& node) {
  return map(as_real(float_input(node, 0)), [](Expr x) { return ne(x, x); });
}

Value is_inf(OnnxNode& node) {
  return map(as_real(float_input(node, 0)), [&](Expr x) {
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
    {"BitShift", bit_shift},
    {"BitwiseAnd", binary<Op::bit_and>},
    {"BitwiseNot", unary<Op::bit_not>},
    {"BitwiseOr", binary<Op::bit_or>},
    {"BitwiseXor", binary<Op::bit_xor>},
    {"Ceil", unary<Op::ceil>},
    {"Clip", clip},
    {"Cos", unary<Op::cos>},
    {"Cosh", unary<Op::cosh>},
    {"Div", divide},
    {"Equal", binary<Op::eq>, Halves::widen, CodeUse{{0, 1}, false}},
    {"Erf", unary<Op::erf>},
    {"Exp", unary<Op::exp>},
    {"Expm1", unary<Op::expm1>},
    {"Floor", unary<Op::floor>},
    {"Greater", swapped<Op::lt>},
    {"GreaterOrEqual", swapped<Op::le>},
    {"IsInf", on_decoded<is_inf>},
    {"IsNaN", on_decoded<is_nan>},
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
    {"Where", choose, Halves::keep, CodeUse{{1, 2}}},
    {"Xor", binary<Op::bit_xor>},
});

}  // namespace

OperatorFamily math_operators() { return {"Arithmetic and logic", operators}; }

}  // namespace ingot
