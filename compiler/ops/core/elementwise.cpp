#include "compiler/ops/core/elementwise.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ops/core/broadcast.hpp"
#include "compiler/ops/core/checks.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// `formula` of a dividend and a divisor, which may be zero only if it is a float.
Value dividing(Value a, Value b, Expr (*formula)(Expr, Expr)) {
  expect_type(b, a.dtype(), "the divisor");
  return map({a, b}, [&](const Exprs& x) {
    const Expr result = formula(x[0], x[1]);
    return is_float(result.dtype()) ? result : check(ne(x[1], 0), result, "an integer is divided by zero");
  });
}

Expr remainder_with_sign_of_divisor(Expr a, Expr b) {
  const Expr remainder = a % b;
  if (is_unsigned(b.dtype())) return remainder;
  const Expr zero = is_float(b.dtype()) ? select(b < 0, cast(b.dtype(), -0.0), 0) : remainder;
  return select(eq(remainder, 0), zero, select(ne(remainder < 0, b < 0), remainder + b, remainder));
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
  constexpr double infinity = std::numeric_limits<double>::infinity();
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

}  // namespace

Value map(const Values& operands, const std::function<Expr(const Exprs&)>& formula) {
  Builder& graph = operands[0].builder();
  std::vector<Shape> shapes;
  Values inputs;
  Exprs arguments;
  for (const Value x : operands) {
    shapes.push_back(x.shape());
    // A known scalar becomes part of the formula.
    const auto known = element_count(x.shape()) == 1 ? graph.known_element(x.id(), 0) : std::nullopt;
    const auto slot = std::ranges::find(inputs, x.id(), &Value::id) - inputs.begin();
    if (!known && slot == std::ssize(inputs)) inputs.push_back(x);
    arguments.push_back(known ? *known : element(slot, x.dtype(), {}));
  }
  const Shape shape = broadcast_shapes(graph, shapes);
  const Expr body = formula(arguments);
  if (body.is(Op::element) && inputs[body->payload.integer].shape() == shape) {
    return inputs[body->payload.integer];
  }

  return graph.define(primitive::Map{body}, inputs, shape, [&](const Exprs& i) {
    return replacing(Op::element, [&](Expr argument) {
      const Value x = inputs[argument->payload.integer];
      return x(broadcast_indices(i, x.shape(), shape));
    })(body);
  });
}

Value map(Value x, const std::function<Expr(Expr)>& formula) {
  return map(Values{x}, [&](const Exprs& arguments) { return formula(arguments[0]); });
}

Value elementwise(Op op, const std::vector<Operand>& operands) {
  Values tensors;
  for (const Operand& operand : operands) {
    if (operand.tensor().defined()) tensors.push_back(operand.tensor());
  }
  invariant(!tensors.empty(), "one operand must be a tensor");
  const DType dtype = tensors.back().dtype();
  for (size_t i = op == Op::select ? 1 : 0; i < tensors.size(); ++i) {
    if (tensors[i].dtype() != dtype) {
      refuse("the operands' types differ: {} and {}", name_of(tensors[i].dtype()), name_of(dtype));
    }
  }

  return map(tensors, [&](const Exprs& arguments) {
    Exprs scalars;
    auto argument = arguments.begin();
    for (const Operand& operand : operands) {
      scalars.push_back(operand.tensor().defined() ? *argument++ : cast(dtype, operand.number()));
    }
    return make(op, scalars);
  });
}

Value cast(DType dtype, Value x) {
  return map(x, [&](Expr value) { return cast(dtype, value); });
}

Value where(Value condition, Operand if_true, Operand if_false) {
  if (condition.dtype() != DType::boolean) {
    refuse("a condition must be bool, not {}", name_of(condition.dtype()));
  }
  invariant(if_true.tensor().defined() || if_false.tensor().defined(),
            "one side must be a tensor, to give the type");
  return elementwise(Op::select, {condition, if_true, if_false});
}

Value sigmoid(Value x) {
  return map(x, [](Expr value) { return 1 / (1 + exp(-value)); });
}

Value divide(Value a, Value b) {
  return dividing(a, b, [](Expr x, Expr y) { return x / y; });
}

Value remainder(Value a, Value b, SignOf sign) {
  if (sign == SignOf::divisor) return dividing(a, b, remainder_with_sign_of_divisor);
  return dividing(a, b, [](Expr x, Expr y) { return x % y; });
}

Value power(Value base, Value exponent) {
  return map({base, exponent}, [](const Exprs& x) { return cast(x[0].dtype(), power_of(x[0], x[1])); });
}

}  // namespace ingot
