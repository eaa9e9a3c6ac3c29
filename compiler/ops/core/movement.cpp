#include "compiler/ops/core/movement.hpp"

#include <algorithm>

#include "compiler/ir/expr/running_totals.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// Finds the part that holds an element with a balanced tree of tests. `starts` ends with the total.
Expr element_of_parts(const Values& parts, const Exprs& starts, Exprs indices, int64_t axis, size_t begin,
                      size_t end) {
  if (end - begin == 1) {
    indices[axis] = indices[axis] - starts[begin];
    return parts[begin](indices);
  }
  const size_t middle = (begin + end) / 2;
  return when(indices[axis] < starts[middle], element_of_parts(parts, starts, indices, axis, begin, middle),
              element_of_parts(parts, starts, indices, axis, middle, end));
}

}  // namespace

std::vector<int64_t> distinct_axes(std::vector<int64_t> axes, int64_t rank) {
  const std::string given = list_text(axes);
  for (int64_t& axis : axes) {
    if (axis < -rank || axis >= rank) refuse("the axes {} are out of range for rank {}", given, rank);
    if (axis < 0) axis += rank;
  }
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) refuse("the axes {} repeat one", given);
  return axes;
}

Value reshape(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  x.builder().require_equal(element_count(x.shape()), element_count(shape),
                            "the element counts of a reshape");
  return x.builder().define(primitive::Reshape{}, {x}, shape,
                            [&](const Exprs& i) { return x(reshaped_indices(i, shape, x.shape())); });
}

Value flattened(Value x) { return reshape(x, {element_count(x.shape())}); }

Value unsqueeze(Value x, std::vector<int64_t> axes) {
  Shape shape = x.shape();
  const int64_t rank = x.rank() + std::ssize(axes);
  for (const int64_t axis : distinct_axes(std::move(axes), rank)) shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Value squeeze(Value x, std::vector<int64_t> axes) {
  Shape shape = x.shape();
  int64_t removed = 0;
  for (const int64_t axis : distinct_axes(std::move(axes), x.rank())) {
    x.builder().require(eq(x.dim(axis), 1), "axis {} has size {}, so it cannot be squeezed",
                        {axis, x.dim(axis)});
    shape.erase(shape.begin() + axis - removed++);
  }
  return reshape(x, shape);
}

Value transpose(Value x, std::vector<int64_t> order) {
  if (std::ssize(distinct_axes(order, x.rank())) != x.rank()) {
    refuse("{} is not an order of {} axes", list_text(order), x.rank());
  }
  for (int64_t& axis : order) axis = x.axis(axis);
  if (std::ranges::is_sorted(order)) return x;
  return x.builder().define(primitive::Transpose{order}, {x}, permuted(x.shape(), order),
                            [&](const Exprs& i) { return x(permuted(i, inverse_of(order))); });
}

Value swap_axes(Value x, int64_t a, int64_t b) {
  std::vector<int64_t> order = first_integers(x.rank());
  std::swap(order[x.axis(a)], order[x.axis(b)]);
  return transpose(x, order);
}

Value move_axis(Value x, int64_t from, int64_t to) {
  std::vector<int64_t> order = first_integers(x.rank());
  order.erase(order.begin() + x.axis(from));
  order.insert(order.begin() + x.axis(to), x.axis(from));
  return transpose(x, order);
}

Value slice(Value x, const Exprs& starts, const Shape& sizes, const std::vector<int64_t>& steps) {
  const bool is_whole =
      sizes == x.shape() && starts == Exprs(x.rank(), 0) && steps == std::vector<int64_t>(x.rank(), 1);
  if (is_whole) return x;
  return x.builder().define(primitive::Slice{starts, steps}, {x}, sizes, [&](Exprs i) {
    for (size_t axis = 0; axis < i.size(); ++axis) i[axis] = starts[axis] + i[axis] * steps[axis];
    return x(i);
  });
}

Value slice(Value x, int64_t axis, Expr start, Expr size) {
  return slice(x, with_entry(Exprs(x.rank(), 0), x.axis(axis), start),
               with_entry(x.shape(), x.axis(axis), size), std::vector<int64_t>(x.rank(), 1));
}

Value entry_of(Value x, int64_t axis, Expr index) { return squeeze(slice(x, axis, index, 1), {axis}); }

Value reversed(Value x, int64_t axis) {
  std::vector<int64_t> steps(x.rank(), 1);
  steps[x.axis(axis)] = -1;
  return slice(x, with_entry(Exprs(x.rank(), 0), x.axis(axis), x.dim(axis) - 1), x.shape(), steps);
}

Value concat(const Values& parts, int64_t axis) {
  if (parts.empty()) refuse("there is nothing to concatenate");
  const Value first = parts[0];
  axis = first.axis(axis);
  Shape shape = first.shape();
  for (const Value part : parts) {
    expect_alike(first, part);
    for (int64_t other = 0; other < first.rank(); ++other) {
      if (other != axis) {
        shape[other] = first.builder().require_equal(shape[other], part.dim(other), "the parts' sizes");
      }
    }
  }
  return concat(parts, axis, shape);
}

Value concat(const Values& parts, int64_t axis, Shape shape) {
  Values filled;
  Exprs lengths;
  for (const Value part : parts) {
    if (part.dim(axis) == 0) continue;
    filled.push_back(part);
    lengths.push_back(part.dim(axis));
  }
  if (filled.size() <= 1) return filled.empty() ? parts[0] : filled[0];
  const Exprs starts = running_totals(lengths);
  shape[axis] = starts.back();
  return parts[0].builder().define(primitive::Concat{axis}, filled, shape, [&](const Exprs& i) {
    return element_of_parts(filled, starts, i, axis, 0, filled.size());
  });
}

void expect_alike(Value a, Value b) {
  if (a.dtype() != b.dtype())
    refuse("the parts' types differ: {} and {}", name_of(a.dtype()), name_of(b.dtype()));
  if (a.rank() != b.rank()) refuse("the parts' ranks differ: {} and {}", a.rank(), b.rank());
}

Value update(Value cache, Expr length, Value entries, Value starts, const primitive::Update& where) {
  const Shape shape = with_entry(cache.shape(), where.axis, length);
  return cache.builder().define(where, {cache, entries, starts}, shape, [&](const Exprs& i) {
    Exprs source = i;
    Expr& entry = source[where.axis];
    entry = entry - cast(DType::index, starts(i[0]));
    if (where.wraps) entry = entry % length;
    const Expr is_kept = cache.dim(where.axis) != 0 && (where.cleared_to == 0 || entry < 0);
    const Expr old = when(is_kept, cache(i), 0);
    return when(entry >= 0 && entry < entries.dim(where.axis), entries(source), old);
  });
}

Value gather(Value x, Value indices, int64_t axis) {
  if (!is_integer(indices.dtype())) refuse("indices must be integers, not {}", name_of(indices.dtype()));
  axis = x.axis(axis);
  const Expr size = x.dim(axis);
  const Shape shape =
      concatenated(concatenated(part_of(x.shape(), 0, axis), indices.shape()), part_of(x.shape(), axis + 1));
  if (indices.constant() != nullptr && indices.constant()->size() == 1) {
    const Expr given = x.builder().size_at(indices, 0);
    x.builder().require(-size <= given && given < size, "the index {} is out of range for size {}",
                        {given, size});
    return reshape(slice(x, axis, select(given < 0, given + size, given), 1), shape);
  }
  return compute(x.builder(), shape, [&](const Exprs& i) {
    const Expr given = cast(DType::index, indices(part_of(i, axis, axis + indices.rank())));
    const Expr is_valid = -size <= given && given < size;
    const Exprs position =
        concatenated(concatenated(part_of(i, 0, axis), {select(given < 0, given + size, given)}),
                     part_of(i, axis + indices.rank()));
    return guarded(is_valid, x(position), "an index is out of range");
  });
}

Value copy(Value x) {
  return x.builder().define(primitive::Copy{}, {x}, x.shape(), [&](const Exprs& i) { return x(i); });
}

}  // namespace ingot
