// Element-by-element arithmetic on tensors, with broadcasting.
#pragma once

#include <functional>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// `formula` of the corresponding elements of `operands`.
Value map(const Values& operands, const std::function<Expr(const Exprs&)>& formula);
Value map(Value x, const std::function<Expr(Expr)>& formula);

/// A tensor, or a number or size that takes the type of the tensor beside it.
class Operand {
 public:
  Operand(Value tensor) : tensor_(tensor) {}
  Operand(Expr number) : number_(number) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T number) : number_(number) {}

  [[nodiscard]] Value tensor() const { return tensor_; }
  [[nodiscard]] Expr number() const { return number_; }

 private:
  Value tensor_;
  Expr number_;
};

/// One scalar operation. Refuses tensors whose types differ, or that it does not apply to.
Value elementwise(Op op, const std::vector<Operand>& operands);

Value cast(DType dtype, Value x);
Value where(Value condition, Operand if_true, Operand if_false);

inline Value operator+(Operand a, Operand b) { return elementwise(Op::add, {a, b}); }
inline Value operator-(Operand a, Operand b) { return elementwise(Op::sub, {a, b}); }
inline Value operator*(Operand a, Operand b) { return elementwise(Op::mul, {a, b}); }
inline Value operator/(Operand a, Operand b) { return elementwise(Op::div, {a, b}); }
inline Value operator-(Value a) { return elementwise(Op::neg, {a}); }
inline Value operator<(Operand a, Operand b) { return elementwise(Op::lt, {a, b}); }
inline Value operator<=(Operand a, Operand b) { return elementwise(Op::le, {a, b}); }
inline Value operator>(Operand a, Operand b) { return b < a; }
inline Value operator>=(Operand a, Operand b) { return b <= a; }
inline Value eq(Operand a, Operand b) { return elementwise(Op::eq, {a, b}); }
inline Value min(Operand a, Operand b) { return elementwise(Op::min, {a, b}); }
inline Value max(Operand a, Operand b) { return elementwise(Op::max, {a, b}); }
inline Value clamp(Value x, Operand low, Operand high) { return min(max(x, low), high); }
inline Value abs(Value x) { return elementwise(Op::abs, {x}); }
inline Value sqrt(Value x) { return elementwise(Op::sqrt, {x}); }
inline Value exp(Value x) { return elementwise(Op::exp, {x}); }
inline Value log(Value x) { return elementwise(Op::log, {x}); }
inline Value erf(Value x) { return elementwise(Op::erf, {x}); }
inline Value tanh(Value x) { return elementwise(Op::tanh, {x}); }

Value sigmoid(Value x);

/// For these two, an integer that is divided by zero fails the run.
Value divide(Value a, Value b);
enum class SignOf : uint8_t { dividend, divisor };
Value remainder(Value a, Value b, SignOf sign);
/// In the type of `base`. That of `exponent` may differ.
Value power(Value base, Value exponent);

}  // namespace ingot
