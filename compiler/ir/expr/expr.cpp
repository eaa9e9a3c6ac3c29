// Constructors: they settle types, and leave algebra to the simplifier.
#include "compiler/ir/expr/expr.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/expr/simplify.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// The operand with the highest gives the others its type: literals yield to all else.
int type_priority(Expr operand) {
  if (!operand.is(Op::constant)) return 3;
  if (operand.dtype() == DType::index) return 0;
  return operand.dtype() == DType::float64 ? 1 : 2;
}

DType unify_types(std::span<Expr> operands) {
  const DType dtype = std::ranges::max(operands, {}, type_priority).dtype();
  for (Expr& operand : operands) {
    if (operand.dtype() == dtype) continue;
    const bool loses_fraction = is_float(operand.dtype()) && !is_float(dtype) &&
                                operand->payload.real() != std::floor(operand->payload.real());
    if (!operand.is(Op::constant) || loses_fraction) {
      bug(fmt::format("{} is {} where {} is needed", to_text(operand), name_of(operand.dtype()),
                      name_of(dtype)));
    }
    operand = cast(dtype, operand);
  }
  return dtype;
}

Expr finish(ExprNode node) {
  for (const Expr operand : node.operands) {
    invariant(operand->lanes == 1 || node.lanes == 1 || operand->lanes == node.lanes, "vector widths differ");
    node.lanes = std::max(node.lanes, operand->lanes);
  }
  return simplified(std::move(node));
}

Expr choice(Op op, Exprs operands) {
  invariant(operands[0].dtype() == DType::boolean, "a condition must be a boolean");
  const DType dtype = unify_types(std::span(operands).subspan(1));
  return finish({.op = op, .dtype = dtype, .operands = std::move(operands)});
}

bool is_byte(Expr x) { return x.dtype() == DType::int8 || x.dtype() == DType::uint8; }

}  // namespace

Expr::Expr(DType dtype, Scalar value)
    : Expr(intern({.op = Op::constant, .dtype = dtype, .payload = value})) {}

std::optional<int64_t> Expr::as_integer() const {
  if (!is(Op::constant) || is_float(dtype())) return std::nullopt;
  return node_->payload.integer;
}

Expr make(Op op, Exprs operands) {
  if (op == Op::select || op == Op::when) return choice(op, std::move(operands));
  const DType dtype = unify_types(operands);
  if (!applies_to(op, dtype)) refuse("{} does not apply to {}", name_of(op), name_of(dtype));
  return finish(
      {.op = op, .dtype = is_comparison(op) ? DType::boolean : dtype, .operands = std::move(operands)});
}

Expr rebuild(Expr like, Exprs operands) {
  if (operands == like->operands) return like;
  switch (like->op) {
    case Op::counter: return counter(like->name, operands[0]);
    case Op::ramp:  // a mask on a load within turns a scalar operand into a vector
      if (operands[0]->lanes > 1 || operands[1]->lanes > 1) {
        return operands[0] + ramp(0, 1, like->lanes) * operands[1];
      }
      return ramp(operands[0], operands[1], like->lanes);
    case Op::splat: return splat(operands[0], like->lanes);
    case Op::reduce_lanes: return reduce_lanes(like->combiner(), operands[0]);
    case Op::pick:
      return pick(splat(operands[0], like[0]->lanes), splat(operands[1], like[1]->lanes),
                  {operands.begin() + 2, operands.end()});
    case Op::regroup: return regroup(like.dtype(), splat(operands[0], like[0]->lanes));
    case Op::dot: return dot(operands[0], operands[1], splat(operands[2], like->lanes));
    case Op::shuffle: return shuffle(operands[0], operands[1]);
    case Op::mma: return mma(operands[0], operands[1], operands[2], operands[3]);
    default: return finish({like->op, like->dtype, 1, like->payload, like->name, std::move(operands)});
  }
}

Expr size_named(std::string name, bool may_be_negative) {
  return intern({.op = Op::size, .payload = {may_be_negative ? -largest_size : 0}, .name = std::move(name)});
}

Expr counter(std::string name, Expr extent) {
  invariant(extent.dtype() == DType::index, "a loop's extent must be an index");
  return intern({.op = Op::counter, .name = std::move(name), .operands = {extent}});
}

Expr variable(std::string name, DType dtype, int lanes) {
  return intern({.op = Op::variable, .dtype = dtype, .lanes = lanes, .name = std::move(name)});
}

Expr cast(DType dtype, Expr value) { return finish({.op = Op::cast, .dtype = dtype, .operands = {value}}); }

Expr bitcast(DType dtype, Expr value) {
  invariant(size_of(dtype) == size_of(value.dtype()), "a bitcast must keep the width");
  return finish({.op = Op::bitcast, .dtype = dtype, .operands = {value}});
}

Expr select(Expr condition, Expr if_true, Expr if_false) {
  return choice(Op::select, {condition, if_true, if_false});
}

Expr when(Expr condition, Expr if_true, Expr if_false) {
  return choice(Op::when, {condition, if_true, if_false});
}

Expr check(Expr condition, Expr value, std::string message) {
  return finish(
      {.op = Op::check, .dtype = value.dtype(), .name = std::move(message), .operands = {condition, value}});
}

Expr element(int64_t tensor, DType dtype, Exprs indices) {
  for (const Expr index : indices) {
    invariant(index.dtype() == DType::index, "cast a position to DType::index");
  }
  return finish({.op = Op::element, .dtype = dtype, .payload = {tensor}, .operands = std::move(indices)});
}

Expr reduce_over(Op combiner, Expr counter, Expr body) {
  invariant(counter.is(Op::counter), "a reduction runs over a counter");
  return finish({.op = Op::reduce,
                 .dtype = body.dtype(),
                 .payload = {static_cast<int64_t>(combiner)},
                 .operands = {counter, body}});
}

Expr identity_of(Op combiner, DType dtype) {
  if (combiner == Op::min) return {dtype, highest_of(dtype)};
  if (combiner == Op::max) return {dtype, lowest_of(dtype)};
  return cast(dtype, combiner == Op::mul ? 1 : 0);
}

Expr load(std::string buffer, DType dtype, Expr offset, Expr mask) {
  invariant(offset.dtype() == DType::index, "an offset must be an index");
  return finish({.op = Op::load, .dtype = dtype, .name = std::move(buffer), .operands = {offset, mask}});
}

Expr ramp(Expr base, Expr stride, int lanes) {
  if (lanes == 1) return base;
  invariant(base->lanes == 1 && stride->lanes == 1, "a ramp is made of scalars");
  return intern({.op = Op::ramp, .lanes = lanes, .operands = {base, stride}});
}

Expr splat(Expr value, int lanes) {
  if (value->lanes == lanes) return value;
  invariant(value->lanes == 1, "only a scalar can be splatted");
  return intern({.op = Op::splat, .dtype = value.dtype(), .lanes = lanes, .operands = {value}});
}

Expr reduce_lanes(Op combiner, Expr vector) {
  if (vector->lanes == 1) return vector;
  return intern({.op = Op::reduce_lanes,
                 .dtype = vector.dtype(),
                 .payload = {static_cast<int64_t>(combiner)},
                 .operands = {vector}});
}

Expr pick(Expr a, Expr b, const Exprs& numbers) {
  invariant(a.dtype() == b.dtype() && a.dtype() != DType::index && a->lanes == b->lanes && a->lanes > 1,
            "pick takes two vectors of one type and width, which hold no indices");
  const auto is_lane = [&](Expr number) {
    return number.is(Op::constant) && number.dtype() == DType::index && number->payload.integer >= 0 &&
           number->payload.integer < int64_t{2} * a->lanes;
  };
  invariant(numbers.size() > 1 && std::ranges::all_of(numbers, is_lane),
            "pick takes two or more constant numbers of its vectors' lanes");
  Exprs operands{a, b};
  operands.insert(operands.end(), numbers.begin(), numbers.end());
  return intern({.op = Op::pick,
                 .dtype = a.dtype(),
                 .lanes = static_cast<int>(numbers.size()),
                 .operands = std::move(operands)});
}

Expr regroup(DType dtype, Expr vector) {
  const auto is_number = [](DType type) { return type != DType::boolean && type < DType::index; };
  const int64_t bytes = vector->lanes * size_of(vector.dtype());
  invariant(is_number(dtype) && is_number(vector.dtype()) && bytes % size_of(dtype) == 0,
            "regroup takes numbers whose bytes make whole lanes of another number type");
  if (vector.is(Op::regroup)) return regroup(dtype, vector[0]);
  if (size_of(dtype) == size_of(vector.dtype())) return bitcast(dtype, vector);
  return intern({.op = Op::regroup,
                 .dtype = dtype,
                 .lanes = static_cast<int>(bytes / size_of(dtype)),
                 .operands = {vector}});
}

Expr repeated(Expr vector, int lanes) {
  for (const DType word : {DType::uint8, DType::uint16, DType::uint32, DType::uint64}) {
    if (size_of(word) != vector->lanes * size_of(vector.dtype()) || lanes % vector->lanes != 0) continue;
    return regroup(vector.dtype(), splat(regroup(word, vector), lanes / vector->lanes));
  }
  bug("only a vector of 1, 2, 4 or 8 bytes can be repeated, and a whole number of times");
}

Expr dot(Expr a, Expr b, Expr sums) {
  const bool are_shorts = a.dtype() == DType::int16 && b.dtype() == DType::int16;
  invariant(is_byte(a) && is_byte(b) ? sums.dtype() == DType::int16 || sums.dtype() == DType::int32
                                     : are_shorts && sums.dtype() == DType::int32,
            "dot adds bytes to int16 or int32 sums, or int16 to int32 sums");
  const auto group = static_cast<int>(size_of(sums.dtype()) / size_of(a.dtype()));
  const int lanes = std::max({a->lanes / group, b->lanes / group, sums->lanes});
  const auto fits = [](Expr x, int wanted) { return x->lanes == 1 || x->lanes == wanted; };
  invariant(fits(a, lanes * group) && fits(b, lanes * group) && fits(sums, lanes),
            "the vectors of a dot must have the same number of bytes");
  return intern({.op = Op::dot, .dtype = sums.dtype(), .lanes = lanes, .operands = {a, b, sums}});
}

Expr shuffle(Expr value, Expr distance) {
  invariant(value->lanes == 1 && distance.dtype() == DType::index && distance.is(Op::constant),
            "a shuffle moves a scalar by a constant distance");
  return intern({.op = Op::shuffle, .dtype = value.dtype(), .operands = {value, distance}});
}

Expr mma(Expr upper, Expr lower, Expr right, Expr sums) {
  const DType dtype = right.dtype();
  const auto is_fragment = [&](Expr part) {
    const bool is_real = part.dtype() == dtype && (dtype == DType::float16 || dtype == DType::float32);
    return part->lanes * size_of(dtype) == 8 && (is_real || (is_byte(part) && is_byte(right)));
  };
  invariant(std::ranges::all_of(Exprs{upper, lower, right}, is_fragment) && upper.dtype() == lower.dtype() &&
                sums.dtype() == (is_byte(right) ? DType::int32 : DType::float32) && sums->lanes == 4,
            "mma takes three vectors of 8 bytes, and four sums: float32 for floats, and int32 for bytes");
  return intern({.op = Op::mma, .dtype = sums.dtype(), .lanes = 4, .operands = {upper, lower, right, sums}});
}

}  // namespace ingot
