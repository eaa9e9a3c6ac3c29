#include "compiler/frontends/onnx/operators/scatter.hpp"

#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/operators/positions.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

enum class Reduction : uint8_t { none, add, mul, min, max, mean };

Expr updated(Reduction reduction, Expr old, Expr update) {
  if (reduction == Reduction::add) return old.dtype() == DType::boolean ? old || update : old + update;
  if (reduction == Reduction::mul) return old.dtype() == DType::boolean ? old && update : old * update;
  if (reduction == Reduction::min) return min(old, update);
  return reduction == Reduction::max ? max(old, update) : update;
}

/// The updates are applied in order, by one task, since several may go to one place.
Value scattered(Value data, const Positions& positions, Value updates, Reduction reduction) {
  return routine(data.builder(), {data.type()}, [&](Code& code, const Results& out) {
    code.loops("i", data.shape(), [&](const Exprs& i) { code.store(out[0](i), data(i)); });
    code.loops("update", positions.shape, [&](const Exprs& i) {
      const CheckedPosition position = positions.at(i);
      const Expr place = out[0](position.indices);
      code.require(position.is_valid, "an index is out of range");
      code.branch(position.is_valid, [&] { code.store(place, updated(reduction, place, updates(i))); });
    });
  })[0];
}

/// The mean of each element and its updates. That of integers is rounded down.
Value averaged(Value data, const Positions& positions, Value updates) {
  if (data.dtype() == DType::boolean) refuse("booleans have no mean");
  DType wide = is_signed(data.dtype()) ? DType::int64 : DType::uint64;
  if (is_float(data.dtype())) wide = DType::float64;
  const auto ones = [&](Value like) { return map(like, [&](Expr) { return cast(wide, 1); }); };
  const Value sums = scattered(cast(wide, data), positions, cast(wide, updates), Reduction::add);
  const Value counts = scattered(ones(data), positions, ones(updates), Reduction::add);
  return map({sums, counts}, [&](const Exprs& x) {
    const Expr quotient = x[0] / x[1];
    return cast(data.dtype(), is_signed(wide) ? quotient - cast(wide, x[0] % x[1] < 0) : quotient);
  });
}

Value scatter(const OnnxNode& node, const Positions& positions) {
  const Value data = node.input(0);
  const Value updates = node.input(2);
  expect_type(updates, data.dtype(), "the updates");
  require_shape(updates, positions.shape, "the updates");
  const auto reduction =
      choice_attr<Reduction>(node, "reduction", {"none", "add", "mul", "min", "max", "mean"});
  return reduction == Reduction::mean ? averaged(data, positions, updates)
                                      : scattered(data, positions, updates, reduction);
}

}  // namespace

Value scatter_elements(OnnxNode& node) {
  return scatter(node, element_positions(node.input(0), integer_input(node, 1), node.attr("axis", 0)));
}

Value scatter_nd(OnnxNode& node) {
  return scatter(node, slice_positions(node.input(0), integer_input(node, 1), 0));
}

Value tensor_scatter(OnnxNode& node) {
  const Value cache = node.input(0);
  const Value entries = node.input(1);
  const int64_t axis = cache.axis(node.attr("axis", -2));
  if (axis == 0) refuse("the axis to write along cannot be the batch");

  const Expr capacity = cache.dim(axis);
  const Expr length = entries.dim(axis);
  Shape update_shape = cache.shape();
  update_shape[axis] = length;
  expect_type(entries, cache.dtype(), "the update");
  require_shape(entries, update_shape, "the update");
  node.graph().require(length <= capacity, "an update of length {} does not fit a cache of {}",
                       {length, capacity});
  if (node.has_input(2)) require_shape(integer_input(node, 2), {cache.dim(0)}, "the write indices");

  const bool wraps = choice_index(node, "mode", {"linear", "circular"}) == 1;
  const Value starts = compute(node.graph(), {cache.dim(0)}, [&](const Exprs& i) {
    const Expr start = node.has_input(2) ? cast(DType::index, node.input(2)(i[0])) : 0;
    if (wraps) return cast(DType::int64, start % capacity);
    return check(start >= 0 && start <= capacity - length,
                 cast(DType::int64, max(min(start, capacity - length), 0)),
                 "the update does not fit the cache at its write index");
  });
  return update(cache, capacity, entries, starts, {.axis = axis, .wraps = wraps});
}

}  // namespace ingot
