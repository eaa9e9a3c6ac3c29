#include "compiler/ir/expr/shape.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/expr/rounds.hpp"

namespace ingot {
namespace {

/// Small enough that sums and products of a few of them and of real sizes stay exact.
constexpr double largest_liftable = 0x1p31;

/// Whether the arithmetic of `dtype` on sizes neither wraps round nor loses digits.
bool holds_sizes(DType dtype) { return size_of(dtype) >= 4 && !is_unsigned(dtype); }

std::optional<Expr> lifted_constant(Expr constant, Op user) {
  if (constant.dtype() == DType::boolean) return constant;
  const double value = convert(constant->payload, constant.dtype(), DType::float64).real();
  if (std::abs(value) <= largest_liftable && value == std::floor(value)) return cast(DType::index, constant);
  const bool only_compared = is_comparison(user) || user == Op::min || user == Op::max || user == Op::select;
  if (only_compared && is_signed(constant.dtype())) return cast(DType::index, constant);
  return std::nullopt;
}

std::optional<Expr> lifted(Expr value, Op user);

/// The floor or ceiling of a size over a whole number, or times one over a power of two.
std::optional<Expr> lifted_ratio(Expr ratio, Op rounding) {
  if ((!ratio.is(Op::div) && !ratio.is(Op::mul)) || !ratio[1].is(Op::constant)) return std::nullopt;
  const double by = ratio.is(Op::div) ? ratio[1]->payload.real() : 1 / ratio[1]->payload.real();
  if (!(by >= 1 && by <= 1024) || by != std::floor(by)) return std::nullopt;
  if (ratio.is(Op::mul) && !std::has_single_bit(static_cast<uint64_t>(by))) return std::nullopt;
  const auto numerator = lifted(ratio[0], Op::div);
  if (!numerator) return std::nullopt;
  const Expr divisor = static_cast<int64_t>(by);
  if (rounding == Op::cast && (*numerator)->bounds.low < 0) return std::nullopt;
  return rounding == Op::ceil ? ceil_div(*numerator, divisor) : *numerator / divisor;
}

std::optional<Expr> lifted_conversion(Expr value) {
  const DType to = value.dtype();
  const bool rounds = is_float(value[0].dtype()) && (!value.is(Op::cast) || is_integer(to));
  auto inner = lifted(value[0], value->op);
  if (!inner && rounds) inner = lifted_ratio(value[0], value->op);
  if (!inner) return std::nullopt;
  if (to == DType::boolean) return ne(*inner, 0);
  if (!holds_sizes(to)) return std::nullopt;
  return inner->dtype() == DType::boolean ? select(*inner, 1, 0) : *inner;
}

std::optional<Expr> lifted_operation(Expr value, Op user) {
  if (is_size_formula(value)) return value;
  if (value.is(Op::constant)) return lifted_constant(value, user);
  if (value.is(Op::cast) || value.is(Op::floor) || value.is(Op::ceil)) return lifted_conversion(value);
  const bool is_logic = value.dtype() == DType::boolean && value->op >= Op::eq && value->op <= Op::bit_not;
  const bool is_choice = value.is(Op::select) || value.is(Op::when);
  const bool is_exact = value->op >= Op::add && value->op <= Op::abs && holds_sizes(value.dtype());
  if (!is_logic && !is_choice && !is_exact) return std::nullopt;

  Exprs x;
  for (const Expr operand : value->operands) {
    const auto part = lifted(operand, is_choice ? Op::select : value->op);
    if (!part) return std::nullopt;
    x.push_back(*part);
  }
  if (value.is(Op::bit_xor)) return ne(x[0], x[1]);
  if (!value.is(Op::div) && !value.is(Op::mod)) return make(is_choice ? Op::select : value->op, x);
  if (is_float(value.dtype()) || x[1]->bounds.low < 0) return std::nullopt;
  // Integers round toward zero, and indices round down.
  const Expr quotient = select(x[0] < 0, -(-x[0] / x[1]), x[0] / x[1]);
  if (value.is(Op::div)) return quotient;
  return x[0]->bounds.low >= 0 ? x[0] % x[1] : x[0] - quotient * x[1];
}

/// Whether a loop's rounds may take `formula` past the whole numbers that `dtype` holds.
bool may_outgrow(Expr formula, DType dtype) {
  constexpr int64_t largest_at_first = 1 << 16;
  if (size_of(dtype) != 4 || !depends_on_round(formula)) return false;
  bool is_multiple = false;
  for_each(Op::mul, formula, [&](Expr product) {
    const bool negates =
        product->operands.size() == 2 && std::ranges::count(product->operands, Expr(-1)) == 1;
    is_multiple = is_multiple || (!negates && depends_on_round(product));
  });
  return is_float(dtype) || is_multiple || std::abs(estimate(formula)) >= largest_at_first;
}

std::optional<Expr> lifted(Expr value, Op user) {
  const std::optional<Expr> formula = lifted_operation(value, user);
  return formula && may_outgrow(*formula, value.dtype()) ? std::nullopt : formula;
}

}  // namespace

Expr element_count(const Shape& shape) {
  Expr count = 1;
  for (const Expr size : shape) count = count * size;
  return count;
}

Expr flatten(const Exprs& indices, const Shape& shape) {
  Expr offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) offset = offset * shape[axis] + indices[axis];
  return offset;
}

Exprs unflatten(Expr offset, const Shape& shape) {
  Exprs indices(shape.size(), 0);
  const auto outermost =
      static_cast<size_t>(std::ranges::find_if(shape, [](Expr size) { return size != 1; }) - shape.begin());
  for (size_t axis = shape.size(); axis-- > outermost;) {
    indices[axis] = axis == outermost ? offset : offset % shape[axis];
    if (axis > outermost) offset = offset / shape[axis];
  }
  return indices;
}

Exprs reshaped_indices(const Exprs& indices, const Shape& to, const Shape& from) {
  // Axes that the shapes share at either end map directly, which the simplifier could miss for free
  // dimensions.
  const size_t shared = std::min(to.size(), from.size());
  size_t head = 0;
  size_t tail = 0;
  while (head < shared && to[head] == from[head]) ++head;
  while (head + tail < shared && to[to.size() - 1 - tail] == from[from.size() - 1 - tail]) ++tail;
  const auto middle = [&](const Exprs& all) { return part_of(all, head, all.size() - tail); };
  const Exprs inner = unflatten(flatten(middle(indices), middle(to)), middle(from));
  return concatenated(concatenated(part_of(indices, 0, head), inner), part_of(indices, to.size() - tail));
}

Shape shape_of(std::span<const int64_t> sizes) { return {sizes.begin(), sizes.end()}; }

std::optional<std::vector<int64_t>> static_sizes(const Shape& shape) {
  std::vector<int64_t> sizes;
  for (const Expr dimension : shape) {
    const auto size = dimension.as_integer();
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

Exprs part_of(const Exprs& exprs, size_t begin, size_t end) {
  end = std::min(end, exprs.size());
  return {exprs.data() + std::min(begin, end), exprs.data() + end};
}

Exprs concatenated(Exprs first, const Exprs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Exprs permuted(const Exprs& exprs, const std::vector<int64_t>& order) {
  Exprs result;
  for (const int64_t position : order) result.push_back(exprs[position]);
  return result;
}

std::vector<int64_t> inverse_of(const std::vector<int64_t>& order) {
  std::vector<int64_t> inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<int64_t>(i);
  return inverse;
}

std::vector<int64_t> first_integers(size_t count) {
  std::vector<int64_t> integers(count);
  std::iota(integers.begin(), integers.end(), 0);
  return integers;
}

bool is_size_formula(Expr expr) {
  constexpr uint64_t allowed = [] {
    uint64_t bits = 0;
    for (const Op op : {Op::constant, Op::size, Op::add, Op::mul, Op::div, Op::mod, Op::min, Op::max, Op::eq,
                        Op::ne, Op::lt, Op::le, Op::bit_and, Op::bit_or, Op::bit_not, Op::select}) {
      bits |= uint64_t{1} << static_cast<unsigned>(op);
    }
    return bits;
  }();
  const auto has_size_type = [](Expr part) {
    return part.dtype() == DType::index || part.dtype() == DType::boolean;
  };
  bool is_formula = has_size_type(expr) && (expr->ops & ~allowed) == 0;
  // A choice between constants is the one way in for another type.
  if (is_formula && expr->contains(Op::select)) {
    for_each(Op::select, expr, [&](Expr choice) { is_formula = is_formula && has_size_type(choice); });
  }
  return is_formula;
}

std::optional<Expr> as_size_formula(Expr value) {
  constexpr int deepest = 48;  // `lifted` follows every path, so it must not meet a large graph of floats
  if (is_float(value.dtype()) || (value->depth > deepest && !is_size_formula(value))) return std::nullopt;
  const auto result = lifted(value, Op::select);
  return result && is_size_formula(*result) ? result : std::nullopt;
}

int64_t estimate(Expr size) {
  constexpr int64_t typical_size = 256;
  if (const auto constant = size.as_integer()) return *constant;
  double result = 1;
  if (size.is(Op::mul)) {  // factor by factor, so that a product of many sizes saturates
    for (const Expr factor : size->operands) result *= static_cast<double>(estimate(factor));
  } else if (size.is(Op::add)) {
    for (const Expr term : size->operands) result += static_cast<double>(estimate(term));
  } else {
    result = static_cast<double>(std::clamp(typical_size, size->bounds.low, size->bounds.high));
    if (size.is(Op::div)) {
      result = static_cast<double>(estimate(size[0])) /
               static_cast<double>(std::max<int64_t>(estimate(size[1]), 1));
    }
  }
  constexpr double limit = 0x1p40;
  return static_cast<int64_t>(std::clamp(result, -limit, limit));
}

}  // namespace ingot
