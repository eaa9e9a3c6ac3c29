#include "compiler/ops/core/rearranging.hpp"

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ops/core/basics.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// A slice's bound, counted from the start. One beyond any real axis means "to the end", and keeps out of the
/// formulas.
Expr from_start(Expr bound, Expr size) {
  constexpr int64_t beyond_any_axis = int64_t{1} << 40;
  if (bound->bounds.low >= beyond_any_axis) return size;
  if (bound->bounds.high <= -beyond_any_axis) return -1;
  return select(bound < 0, bound + size, bound);
}

/// All steps past `size` pick the same element. Offsets multiply a step by strides, so a large one is cut
/// down. A small one stays a constant, for the sake of plain kernels.
Expr within_reach(Expr step, Expr size) {
  constexpr int64_t far = 1 << 16;
  return (abs(step) < far) == true ? step : clamp(step, -size, size);
}

/// Whether it depends on a signed integer that the run reads, which unlike a dimension may well be huge.
bool comes_from_data(Expr formula) {
  bool found = false;
  for_each(Op::size, formula, [&](Expr size) { found = found || size->bounds.low < 0; });
  return found;
}

/// Brings a position that may lie outside an axis of `size` back into it.
Expr folded(PadMode mode, Expr position, Expr size) {
  if (mode == PadMode::edge) return clamp(position, 0, size - 1);
  if (mode == PadMode::wrap) return position % size;
  const Expr period = max(2 * size - 2, 1);
  return min(position % period, period - position % period);
}

Exprs factors_of(const Shape& shape) {
  Exprs factors;
  for (const Expr size : shape) {
    factors = concatenated(factors, size.is(Op::mul) ? size->operands : Exprs{size});
  }
  return factors;
}

}  // namespace

Value strided_slice(Value x, Exprs starts, const Exprs& ends, Exprs steps) {
  // Each bound is clamped only on the side where that can leave elements, which keeps the formulas short.
  Shape sizes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Expr size = x.dim(axis);
    const Expr is_backward = steps[axis] < 0;
    x.builder().require(ne(steps[axis], 0), "the step along axis {} is 0", {axis});
    steps[axis] = within_reach(steps[axis], max(size, 1));
    Expr start = max(from_start(starts[axis], size), 0);
    if (comes_from_data(start)) start = min(start, size);
    const Expr end = from_start(ends[axis], size);
    starts[axis] = select(is_backward, min(start, size - 1), start);
    const Expr distance = select(is_backward, starts[axis] - max(end, -1), min(end, size) - start);
    sizes.push_back(ceil_div(max(distance, 0), max(abs(steps[axis]), 1)));
  }
  if (const auto constants = static_sizes(steps)) return slice(x, starts, sizes, *constants);
  return compute(x.builder(), sizes, [&](Exprs i) {
    for (size_t axis = 0; axis < i.size(); ++axis) i[axis] = starts[axis] + i[axis] * steps[axis];
    return x(i);
  });
}

Values split(Value x, int64_t axis, const Exprs& sizes) {
  Exprs starts{0};
  for (const Expr size : sizes) starts.push_back(starts.back() + size);
  x.builder().require_equal(starts.back(), x.dim(axis), "the sum of the parts and the size of the axis");
  x.builder().require(sizes.back() >= 0, "the size {} is too small for {} parts",
                      {x.dim(axis), sizes.size()});
  Values parts;
  for (size_t k = 0; k < sizes.size(); ++k) parts.push_back(slice(x, axis, starts[k], sizes[k]));
  return parts;
}

Value tile(Value x, const Exprs& repeats) {
  if (std::ssize(repeats) != x.rank()) {
    refuse("it has {} for rank {}", counted(repeats.size(), "repeat"), x.rank());
  }
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    shape.push_back(x.dim(axis) * x.builder().dimension(repeats[axis]));
  }
  if (shape == x.shape()) return x;
  return compute(x.builder(), shape, [&](Exprs i) {
    for (int64_t axis = 0; axis < x.rank(); ++axis) i[axis] = i[axis] % x.dim(axis);
    return x(i);
  });
}

Value pad(Value x, const Margins& margins, PadMode mode, Expr fill) {
  Shape shape = x.shape();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    shape[axis] = margins.before[axis] + shape[axis] + margins.after[axis];
  }
  return compute(x.builder(), shape, [&](Exprs i) {
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      const Expr before = margins.before[axis];
      const Expr after = margins.after[axis];
      if (mode == PadMode::constant) {
        i[axis] = i[axis] - before;
      } else if (before != 0 || after != 0) {
        // Negative margins are cut off first, and the padding repeats what is left.
        const Expr left = x.dim(axis) + min(before, 0) + min(after, 0);
        x.builder().require(left > 0 || eq(shape[axis], 0), "axis {} has no elements to pad with", {axis});
        // The test is for the schedules, which take the interior apart by it.
        const Expr position = i[axis] - max(before, 0);
        i[axis] =
            select(is_within({position}, {left}), position, folded(mode, position, left)) - min(before, 0);
      }
    }
    return mode == PadMode::constant ? when(is_within(i, x.shape()), x(i), fill) : x(i);
  });
}

Value depth_to_space(Value x, PixelBlocks blocks) {
  const auto [side, has_channel_outermost] = blocks;
  expect_rank(x, 4, "the input");
  x.builder().require(eq(x.dim(1) % (side * side), 0), "{} channels do not fill blocks of side {}",
                      {x.dim(1), side});
  const Expr channels = x.dim(1) / (side * side);
  const Value spread =
      has_channel_outermost
          ? transpose(reshape(x, {x.dim(0), channels, side, side, x.dim(2), x.dim(3)}), {0, 1, 4, 2, 5, 3})
          : transpose(reshape(x, {x.dim(0), side, side, channels, x.dim(2), x.dim(3)}), {0, 3, 4, 1, 5, 2});
  return reshape(spread, {x.dim(0), channels, x.dim(2) * side, x.dim(3) * side});
}

Value space_to_depth(Value x, PixelBlocks blocks) {
  const auto [side, has_channel_outermost] = blocks;
  expect_rank(x, 4, "the input");
  x.builder().require(eq(x.dim(2) % side, 0) && eq(x.dim(3) % side, 0),
                      "an image of {} by {} does not divide into blocks of side {}",
                      {x.dim(2), x.dim(3), side});
  const Expr height = x.dim(2) / side;
  const Expr width = x.dim(3) / side;
  const Value squares = reshape(x, {x.dim(0), x.dim(1), height, side, width, side});
  const Value stacked =
      transpose(squares, has_channel_outermost ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4});
  return reshape(stacked, {x.dim(0), x.dim(1) * side * side, height, width});
}

Value reverse_sequences(Value x, Value lengths, int64_t batch, int64_t time) {
  batch = x.axis(batch);
  time = x.axis(time);
  if (batch == time) refuse("axis {} cannot be both the batch and the time", batch);
  require_shape(lengths, {x.dim(batch)}, "the lengths");
  return compute(x.builder(), x.shape(), [&](Exprs i) {
    const Expr given = cast(DType::index, lengths(i[batch]));
    const Expr length = clamp(given, 0, x.dim(time));
    i[time] = select(i[time] < length, length - 1 - i[time], i[time]);
    return check(eq(given, length), x(i), "a sequence's length is out of range");
  });
}

/// The simplifier cannot cancel a free factor, which may be zero; here any answer would do in that case.
Expr missing_size(const Shape& whole, const Shape& others) {
  Exprs dividend = factors_of(whole);
  Exprs divisor;
  for (const Expr factor : factors_of(others)) {
    if (const auto same = std::ranges::find(dividend, factor); same != dividend.end()) {
      dividend.erase(same);
    } else {
      divisor.push_back(factor);
    }
  }
  return element_count(dividend) / element_count(divisor);
}

}  // namespace ingot
