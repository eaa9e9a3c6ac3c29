#include "compiler/frontends/onnx/operators/slicing.hpp"

#include <algorithm>

#include "compiler/frontends/onnx/operators/axis_list.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// The axes that the node lists, or else the first `count`.
AxisList listed_axes(const OnnxNode& node, size_t position, size_t count) {
  const int64_t rank = node.input(0).rank();
  const auto axes = find_list(node, "axes", position);
  return axes ? AxisList(node.graph(), *axes, rank) : AxisList::leading(node.graph(), count, rank);
}

/// A slice's bound, counted from the start. The extremes mean "to the end", and keep out of the formulas.
Expr from_start(Expr bound, Expr size) {
  if (bound == largest_size) return size;
  if (bound == -largest_size) return -1;
  return select(bound < 0, bound + size, bound);
}

/// A list with a size for each output may be longer than other lists of sizes.
Exprs listed_parts(const OnnxNode& node, int64_t count) {
  if (!node.has_input(1) || element_count(node.input(1).shape()) != count) {
    return find_list(node, "split", 1).value_or(Exprs{});
  }
  Exprs sizes;
  for (int64_t k = 0; k < count; ++k) sizes.push_back(node.graph().size_at(integer_input(node, 1), k));
  return sizes;
}

Exprs split_sizes(const OnnxNode& node, Expr whole) {
  const auto count = static_cast<int64_t>(node.output_count());
  if (count == 0 || node.attr("num_outputs", count) != count) {
    refuse("it has {}, but is to make {}", counted(count, "output"), node.attr("num_outputs", 1));
  }
  if (Exprs sizes = listed_parts(node, count); !sizes.empty()) {
    if (std::ssize(sizes) != count) {
      refuse("it has {} for {}", counted(sizes.size(), "size"), counted(count, "output"));
    }
    for (Expr& size : sizes) size = node.graph().dimension(size);
    return sizes;
  }
  if (node.opset() < 18) {
    node.graph().require(eq(whole % count, 0), "the size {} does not split into {} equal parts",
                         {whole, count});
  }
  Exprs sizes(count, ceil_div(whole, count));
  sizes.back() = whole - sizes[0] * (count - 1);
  return sizes;
}

/// How many elements to add at each end of each axis. A negative number takes some away.
struct Margins {
  Exprs before;
  Exprs after;

  [[nodiscard]] Shape around(Shape shape) const {
    for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = before[axis] + shape[axis] + after[axis];
    return shape;
  }
};

Value filled_around(Value x, const Margins& margins, Expr fill) {
  return compute(x.builder(), margins.around(x.shape()), [&](Exprs i) {
    Expr is_inside = true;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      i[axis] = i[axis] - margins.before[axis];
      is_inside = is_inside && i[axis] >= 0 && i[axis] < x.dim(axis);
    }
    return when(is_inside, x(i), fill);
  });
}

/// Brings a position that may lie outside an axis of `size` back into it.
using Folding = Expr (*)(Expr position, Expr size);

enum class PadMode : uint8_t { constant, edge, reflect, wrap };

Folding folding_of(PadMode mode) {
  if (mode == PadMode::edge) return [](Expr position, Expr size) { return clamp(position, 0, size - 1); };
  if (mode == PadMode::wrap) return [](Expr position, Expr size) { return position % size; };
  return [](Expr position, Expr size) {
    const Expr period = max(2 * size - 2, 1);
    return min(position % period, period - position % period);
  };
}

/// Negative margins are cut off first, and the padding repeats what is left.
Value repeated_around(Value x, const Margins& margins, Folding fold) {
  const Shape shape = margins.around(x.shape());
  return compute(x.builder(), shape, [&](Exprs i) {
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      const Expr before = margins.before[axis];
      const Expr after = margins.after[axis];
      if (before == 0 && after == 0) continue;
      const Expr left = x.dim(axis) + min(before, 0) + min(after, 0);
      x.builder().require(left > 0 || eq(shape[axis], 0), "axis {} has no elements to pad with", {axis});
      i[axis] = fold(i[axis] - max(before, 0), left) - min(before, 0);
    }
    return x(i);
  });
}

}  // namespace

Value strided_slice(OnnxNode& node) {
  const Value x = node.input(0);
  const Exprs given_starts = required_list(node, "starts", 1);
  const AxisList axes = listed_axes(node, 3, given_starts.size());
  Exprs starts = axes.spread(given_starts, 0);
  const Exprs ends = axes.spread(required_list(node, "ends", 2), largest_size);
  const Exprs steps = axes.spread(find_list(node, "steps", 4).value_or(Exprs(axes.size(), 1)), 1);

  // Each bound is clamped only on the side where that can leave elements, which keeps the formulas short.
  Shape sizes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Expr size = x.dim(axis);
    const Expr step = steps[axis];
    node.graph().require(ne(step, 0), "the step along axis {} is 0", {axis});
    const Expr start = max(from_start(starts[axis], size), 0);
    const Expr end = from_start(ends[axis], size);
    starts[axis] = select(step < 0, min(start, size - 1), start);
    const Expr distance = select(step < 0, starts[axis] - max(end, -1), min(end, size) - start);
    sizes.push_back(ceil_div(max(distance, 0), max(abs(step), 1)));
  }
  if (const auto constants = static_sizes(steps)) return slice(x, starts, sizes, *constants);
  return compute(node.graph(), sizes, [&](Exprs i) {
    for (size_t axis = 0; axis < i.size(); ++axis) i[axis] = starts[axis] + i[axis] * steps[axis];
    return x(i);
  });
}

Values split(OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t axis = x.axis(node.attr("axis", 0));
  const Exprs sizes = split_sizes(node, x.dim(axis));
  Exprs starts{0};
  for (const Expr size : sizes) starts.push_back(starts.back() + size);
  node.graph().require_equal(starts.back(), x.dim(axis), "the sum of the parts and the size of the axis");
  node.graph().require(sizes.back() >= 0, "the size {} is too small for {} parts",
                       {x.dim(axis), sizes.size()});
  Values parts;
  for (size_t k = 0; k < sizes.size(); ++k) parts.push_back(slice(x, axis, starts[k], sizes[k]));
  return parts;
}

Value pad(OnnxNode& node) {
  const Value x = node.input(0);
  const AxisList axes = listed_axes(node, 3, x.rank());
  const Exprs pads = required_list(node, "pads", 1);
  if (pads.size() != 2 * axes.size()) {
    refuse("it has {} where {} are needed", counted(pads.size(), "pad"), 2 * axes.size());
  }
  const auto mode = choice_attr<PadMode>(node, "mode", {"constant", "edge", "reflect", "wrap"});
  const Value given_fill = node.has_input(2) ? node.input(2) : Value();
  const float fill = node.opset() < 11 ? node.attr("value", 0.0F) : 0;
  if (std::ranges::all_of(pads, [](Expr margin) { return margin == 0; })) return x;
  const Margins margins{axes.spread(part_of(pads, 0, axes.size()), 0),
                        axes.spread(part_of(pads, axes.size()), 0)};
  if (mode != PadMode::constant) return repeated_around(x, margins, folding_of(mode));
  if (!given_fill.defined()) return filled_around(x, margins, cast(x.dtype(), fill));
  expect_type(given_fill, x.dtype(), "the constant value");
  return filled_around(x, margins, scalar_input(node, 2)());
}

Value center_crop_pad(OnnxNode& node) {
  const Value x = node.input(0);
  const auto listed = node.find_attr<Ints>("axes").value_or(first_integers(x.rank()));
  const AxisList axes(node.graph(), shape_of(listed), x.rank());
  const Shape shape = axes.spread(sizes_in(integer_input(node, 1)), x.shape());
  Margins margins;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Expr growth = shape[axis] - x.dim(axis);
    margins.before.push_back(select(growth < 0, -(-growth / 2), growth / 2));
    margins.after.push_back(growth - margins.before.back());
  }
  return filled_around(x, margins, cast(x.dtype(), 0));
}

}  // namespace ingot
