#include "compiler/ops/core/indexing.hpp"

#include <algorithm>
#include <functional>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ops/core/basics.hpp"

namespace ingot {
namespace {

using Reduction = ScatterReduction;

/// Adds an index for an axis of `size`. A negative one counts from the end.
void append(CheckedPosition& position, Expr element, Expr size) {
  const Expr given = cast(DType::index, element);
  position.is_valid = position.is_valid && -size <= given && given < size;
  position.indices.push_back(select(given < 0, given + size, given));
}

Expr updated(Reduction reduction, Expr old, Expr update) {
  if (reduction == Reduction::add) return old.dtype() == DType::boolean ? old || update : old + update;
  if (reduction == Reduction::mul) return old.dtype() == DType::boolean ? old && update : old * update;
  if (reduction == Reduction::min) return min(old, update);
  return reduction == Reduction::max ? max(old, update) : update;
}

/// How many of the last axes the indices have no say in, so that the updates along them are a slice.
size_t slice_rank(const Positions& positions) {
  const Exprs axes = axis_counters(positions.shape);
  const Expr is_valid = positions.at(axes).is_valid;
  const auto picks = [&](Expr axis) { return axis != 0 && depends_on(is_valid, axis); };
  return std::ranges::find_if(axes.rbegin(), axes.rend(), picks) - axes.rbegin();
}

/// A routine's reads take no masks, so the rest that fills no vector goes one by one.
void for_each_in_vectors(Code& code, const Shape& shape, const std::function<void(const Exprs&)>& visit) {
  constexpr int lanes = 16;
  if (shape.empty()) return visit({});
  code.loops("i", part_of(shape, 0, shape.size() - 1), [&](const Exprs& outer) {
    const Expr whole = shape.back() / lanes * lanes;
    code.vector_loop("i", whole, lanes, [&](Expr i) { visit(concatenated(outer, {i})); });
    code.loop("i", shape.back() % lanes, [&](Expr i) { visit(concatenated(outer, {whole + i})); });
  });
}

/// The updates are applied in order, by one task, since several may go to one place. The pass
/// `update-in-place` takes the copy out.
Value scattered(Value data, const Positions& positions, Value updates, Reduction reduction) {
  const size_t rank = positions.shape.size() - slice_rank(positions);
  const Shape slice = part_of(positions.shape, rank);
  return routine(data.builder(), {data.type()}, [&](Code& code, const Results& out) {
    code.loops("i", data.shape(), [&](const Exprs& i) { code.store(out[0](i), data(i)); });
    code.loops("update", part_of(positions.shape, 0, rank), [&](const Exprs& outer) {
      const CheckedPosition first = positions.at(concatenated(outer, Exprs(slice.size(), 0)));
      const Expr origin = out[0](first.indices)[0];
      const auto update = [&] {
        const Expr start = code.let("start", origin);
        for_each_in_vectors(code, slice, [&](const Exprs& inner) {
          const Exprs i = concatenated(outer, inner);
          const Expr place = out[0].buffer[start + out[0](positions.at(i).indices)[0] - origin];
          code.store(place, updated(reduction, place, updates(i)));
        });
      };
      code.branch(first.is_valid, update,
                  [&] { code.require(eq(element_count(slice), 0), "an index is out of range"); });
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

/// As int64 arithmetic on tensors, which is exact, and which the builder turns into a size formula if it can.
/// Whether the scalar `x` is an int64 that may lie beyond all sizes.
bool may_be_huge(Value x) {
  if (x.dtype() != DType::int64) return false;
  const std::optional<Expr> known = x.builder().known_element(x.id(), 0);
  const int64_t number = known ? known->as_integer().value_or(0) : INT64_MAX;
  return number < -largest_size || number > largest_size;
}

/// The distance between any two int64 fits in a uint64.
Expr wide_range_length(Expr start, Expr limit, Expr delta) {
  const auto distance = [](Expr a, Expr b) {
    return cast(DType::uint64, max(a, b)) - cast(DType::uint64, min(a, b));
  };
  const Expr count = (distance(start, limit) - 1) / distance(delta, 0) + 1;
  const Expr has_elements = select(delta < 0, limit < start, start < limit);
  return select(has_elements, cast(DType::int64, min(count, largest_size)), 0);
}

/// Of sizes, this is a formula of sizes, which `wide_range_length` is not.
Expr range_length(Expr start, Expr limit, Expr delta) {
  if (is_float(delta.dtype())) {
    const Expr steps = cast(DType::float64, limit - start) / cast(DType::float64, delta);
    return max(cast(DType::int64, ceil(steps)), 0);
  }
  const Expr distance = cast(DType::int64, limit) - cast(DType::int64, start);
  const Expr stride = abs(cast(DType::int64, delta));
  return (max(select(delta < 0, -distance, distance), 0) + (stride - 1)) / stride;
}

}  // namespace

Positions element_positions(Value data, Value indices, int64_t axis) {
  axis = data.axis(axis);
  expect_rank(indices, data.rank(), "the indices");
  for (int64_t other = 0; other < data.rank(); ++other) {
    if (other == axis) continue;
    data.builder().require(indices.dim(other) <= data.dim(other),
                           "along axis {}, the indices have size {} but the data only {}",
                           {other, indices.dim(other), data.dim(other)});
  }
  return {indices.shape(), [=](const Exprs& i) {
            CheckedPosition position{part_of(i, 0, axis)};
            append(position, indices(i), data.dim(axis));
            position.indices = concatenated(position.indices, part_of(i, axis + 1));
            return position;
          }};
}

Positions slice_positions(Value data, Value indices, int64_t batch_axes) {
  if (batch_axes < 0 || batch_axes >= indices.rank() || batch_axes > data.rank()) {
    refuse("indices of rank {} into data of rank {} cannot have {} batch axes", indices.rank(), data.rank(),
           batch_axes);
  }
  const int64_t depth = indices.dim(-1).as_integer().value_or(-1);
  if (depth < 0 || depth > data.rank() - batch_axes) {
    refuse("the last size of the indices must be a constant up to {}, not {}", data.rank() - batch_axes,
           to_text(indices.dim(-1)));
  }
  for (int64_t axis = 0; axis < batch_axes; ++axis) {
    data.builder().require_equal(data.dim(axis), indices.dim(axis),
                                 "the batch sizes of the data and the indices");
  }
  const int64_t row_axes = indices.rank() - 1;
  return {concatenated(part_of(indices.shape(), 0, row_axes), part_of(data.shape(), batch_axes + depth)),
          [=](const Exprs& i) {
            CheckedPosition position{part_of(i, 0, batch_axes)};
            for (int64_t k = 0; k < depth; ++k) {
              append(position, indices(concatenated(part_of(i, 0, row_axes), {k})), data.dim(batch_axes + k));
            }
            position.indices = concatenated(position.indices, part_of(i, row_axes));
            return position;
          }};
}

Value gather(Value data, const Positions& positions) {
  return compute(data.builder(), positions.shape, [&](const Exprs& i) {
    const auto [indices, is_valid] = positions.at(i);
    return guarded(is_valid, data(indices), "an index is out of range");
  });
}

Value scatter(Value data, const Positions& positions, Value updates, ScatterReduction reduction) {
  require_shape(expect_type(updates, data.dtype(), "the updates"), positions.shape, "the updates");
  return reduction == Reduction::mean ? averaged(data, positions, updates)
                                      : scattered(data, positions, updates, reduction);
}

Value write_cache(Value cache, Value entries, Value starts, int64_t axis, bool wraps) {
  axis = cache.axis(axis);
  if (axis == 0) refuse("the axis to write along cannot be the batch");
  const Expr capacity = cache.dim(axis);
  const Expr length = entries.dim(axis);
  expect_type(entries, cache.dtype(), "the update");
  require_shape(entries, with_entry(cache.shape(), axis, length), "the update");
  cache.builder().require(length <= capacity, "an update of length {} does not fit a cache of {}",
                          {length, capacity});
  if (starts.defined()) require_shape(starts, {cache.dim(0)}, "the write indices");

  const Value checked = compute(cache.builder(), {cache.dim(0)}, [&](const Exprs& i) {
    const Expr start = starts.defined() ? cast(DType::index, starts(i)) : 0;
    if (wraps) return cast(DType::int64, start % capacity);
    return check(start >= 0 && start <= capacity - length,
                 cast(DType::int64, max(min(start, capacity - length), 0)),
                 "the update does not fit the cache at its write index");
  });
  return update(cache, capacity, entries, checked, {.axis = axis, .wraps = wraps});
}

Value rows_at(Value table, Value positions) {
  const Shape shape =
      concatenated(integers(positions, "positions").shape(), {expect_rank(table, 2, "a table").dim(1)});
  return compute(table.builder(), shape, [&](const Exprs& i) {
    const Expr row = cast(DType::index, positions(part_of(i, 0, positions.rank())));
    return guarded(row >= 0 && row < table.dim(0), table(row, i.back()), "an index is out of range");
  });
}

Value one_hot(Value indices, Expr depth, Value values, int64_t axis, bool wraps) {
  require_shape(values, {2}, "the values");
  axis = distinct_axes({axis}, indices.rank() + 1)[0];
  Shape shape = indices.shape();
  shape.insert(shape.begin() + axis, depth);
  return compute(indices.builder(), shape, [&](const Exprs& i) {
    const Expr hot = cast(
        DType::index, cast(DType::int64, indices(concatenated(part_of(i, 0, axis), part_of(i, axis + 1)))));
    return select(eq(hot, i[axis]) || (wraps && eq(hot, i[axis] - depth)), values(1), values(0));
  });
}

Value range(Value start, Value limit, Value delta) {
  expect_type(limit, start.dtype(), "the limit");
  expect_type(delta, start.dtype(), "the step");
  const auto length_of =
      may_be_huge(start) || may_be_huge(limit) || may_be_huge(delta) ? wide_range_length : range_length;
  const Value length = map({start, limit, delta}, [&](const Exprs& x) {
    return check(ne(x[2], 0), length_of(x[0], x[1], x[2]), "the step of a range is 0");
  });
  return compute(start.builder(), {max(start.builder().size_at(length, 0), 0)},
                 [&](const Exprs& i) { return start() + cast(start.dtype(), i[0]) * delta(); });
}

}  // namespace ingot
