#include "compiler/ir/loop/text/operands.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace ingot {
namespace {

bool is_constant(Expr value) { return value.is(Op::constant); }
bool is_literal(Expr value) { return is_constant(value) && !value->name.empty(); }

/// All that works on an expression recurses along it, and a product of sums of indices is multiplied out.
void limit_size(const Token& symbol, Expr value) {
  constexpr int deepest = 400;
  constexpr size_t most_terms = 128;
  const auto is_long = [](Expr part) { return part->operands.size() > most_terms; };
  if (value->depth > deepest || is_long(value) || std::ranges::any_of(value->operands, is_long))
    symbol.fail("the expression is too large");
}

DType common_type(Op op, std::span<const Expr> operands) {
  const auto typed = std::ranges::find_if(
      operands, [](Expr operand) { return operand.dtype() != DType::index && !is_literal(operand); });
  if (typed != operands.end()) return typed->dtype();
  if (std::ranges::none_of(operands, is_literal)) {
    return op >= Op::sqrt && op <= Op::pow ? DType::float32 : DType::index;
  }
  return op < Op::select && std::ranges::all_of(operands, is_constant) ? DType::float64 : DType::float32;
}

}  // namespace

Expr untyped_literal(double value) {
  return intern(
      {.op = Op::constant, .dtype = DType::float64, .payload = Scalar::of_real(value), .name = "literal"});
}

Expr with_default_type(Expr value) { return is_literal(value) ? cast(DType::float32, value) : value; }

Expr coerced(const Token& start, Expr value, DType dtype) {
  if (value.dtype() == dtype) return cast(dtype, value);
  const bool is_whole = value.dtype() == DType::index ||
                        (is_literal(value) && std::trunc(value->payload.real()) == value->payload.real());
  if (is_float(dtype) ? !is_whole && !is_literal(value) : !is_whole || dtype == DType::boolean) {
    start.fail(fmt::format("{} is given where {} is needed; convert it with {}(...)",
                           is_literal(value) ? "a fraction" : name_of(value.dtype()), name_of(dtype),
                           name_of(dtype)));
  }
  const Expr result = cast(dtype, value);
  if (is_constant(value) && !is_float(dtype) && cast(value.dtype(), result) != cast(value.dtype(), value))
    start.fail(fmt::format("the number does not fit in {}", name_of(dtype)));
  return result;
}

Expr typed_operation(const Token& symbol, Op op, Exprs operands) {
  const bool is_choice = op == Op::select || op == Op::when;
  if (is_choice && operands[0].dtype() != DType::boolean) symbol.fail("a condition must be a bool");
  const std::span values = std::span(operands).subspan(is_choice ? 1 : 0);
  const DType dtype = common_type(op, values);
  const bool stays_literal = dtype == DType::float64 && std::ranges::all_of(values, [](Expr value) {
                               return is_literal(value) || value.dtype() == DType::index;
                             });
  if (is_half(dtype) && !is_choice)
    symbol.fail(fmt::format("{} is only for storage; convert it with float32(...)", name_of(dtype)));
  for (Expr& value : values) value = coerced(symbol, value, dtype);
  const Expr result = symbol.blamed([&] {
    // Only a sum of indices is one operation on any number of operands.
    const bool is_chain = op == Op::mul || (op == Op::add && dtype != DType::index);
    if (!is_chain) return make(op, operands);
    Expr total = operands[0];
    for (const Expr operand : values.subspan(1)) limit_size(symbol, total = make(op, {total, operand}));
    return total;
  });
  limit_size(symbol, result);
  return stays_literal && result.dtype() == dtype && is_constant(result)
             ? untyped_literal(result->payload.real())
             : result;
}

Expr as_index(const Token& start, Expr value, std::string_view what) {
  if (!is_integer(value.dtype()))
    start.fail(fmt::format("{} must be an index, not {}", what, name_of(value.dtype())));
  const bool may_be_huge = value.dtype() != DType::index && size_of(value.dtype()) == size_of(DType::index);
  return may_be_huge ? clamp(cast(DType::index, value), -largest_size, largest_size)
                     : cast(DType::index, value);
}

}  // namespace ingot
