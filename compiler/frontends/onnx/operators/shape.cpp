#include <algorithm>
#include <array>

#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/graph/zero_sizes.hpp"
#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/operators/axis_list.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/operators/packing.hpp"
#include "compiler/frontends/onnx/operators/slicing.hpp"
#include "compiler/ops/core/broadcast.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

Data identity(GeneralNode& node) {
  if (node.datum_count() == 0) refuse("input 0 is missing");
  return {node.datum(0)};
}

Value dimensions(OnnxNode& node) {
  const Value x = node.input(0);
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const Shape part = part_of(x.shape(), bound(node.attr("start", 0)), bound(node.attr("end", x.rank())));
  return literal(node.graph(), DType::int64, {part.size()}, part);
}

Value size(OnnxNode& node) {
  return scalar(node.graph(), DType::int64, element_count(node.input(0).shape()));
}

Exprs factors_of(const Shape& shape) {
  Exprs factors;
  for (const Expr size : shape) {
    factors = concatenated(factors, size.is(Op::mul) ? size->operands : Exprs{size});
  }
  return factors;
}

/// The size that `others` lack to hold the elements of `whole`. The simplifier cannot cancel a free factor,
/// which may be zero; here any answer would do in that case.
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

Value reshape_to(OnnxNode& node) {
  const Value x = node.input(0);
  const Exprs given = sizes_in(integer_input(node, 1));
  const bool zero_copies = !node.flag("allowzero");
  Shape shape;
  Expr unknowns = 0;
  for (int64_t axis = 0; axis < std::ssize(given); ++axis) {
    Expr size = given[axis];
    node.graph().require(size >= -1, "the new shape holds {}", {size});
    unknowns = unknowns + select(size < 0, 1, 0);
    if (zero_copies && axis < x.rank()) {
      size = node.zero_sizes().size_or_copy(node.graph(), size, x.dim(axis));
    } else if (zero_copies) {
      node.graph().require(ne(size, 0), "there is no axis {} to copy the size of", {axis});
    }
    shape.push_back(select(given[axis] < 0, 1, max(size, 0)));
  }
  node.graph().require(unknowns <= 1, "the new shape holds -1 more than once");
  const Expr missing = missing_size(x.shape(), shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = select(given[axis] < 0, missing, shape[axis]);
  }
  return reshape(x, shape);
}

Value flatten_to_matrix(OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t given = node.attr("axis", 1);
  const int64_t axis = given == x.rank() ? given : x.axis(given);
  return reshape(x, {element_count(part_of(x.shape(), 0, axis)), element_count(part_of(x.shape(), axis))});
}

/// Ranks are fixed when compiling, so a free dimension has to stay.
Value without_ones(Value x) {
  Shape shape = x.shape();
  std::erase(shape, Expr(1));
  for (const Expr size : shape) {
    x.builder().require(ne(size, 1),
                        "a free dimension is 1, which changes the rank: list the axes to squeeze");
  }
  return reshape(x, shape);
}

Value remove_axes(OnnxNode& node) {
  const Value x = node.input(0);
  const Exprs given = find_list(node, "axes", 1).value_or(Exprs{});
  if (given.empty()) return without_ones(x);
  const AxisList axes(node.graph(), given, x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    node.graph().require(!axes.contains(axis) || eq(x.dim(axis), 1),
                         "axis {} has size {}, so it cannot be squeezed", {axis, x.dim(axis)});
  }
  return reshape(x, axes.removed_from(x.shape()));
}

Value insert_axes(OnnxNode& node) {
  const Value x = node.input(0);
  const Exprs given = required_list(node, "axes", 1);
  return reshape(x, AxisList(node.graph(), given, x.rank() + std::ssize(given)).inserted_into(x.shape()));
}

Value permute(OnnxNode& node) {
  const Value x = node.input(0);
  Ints reversed = first_integers(x.rank());
  std::ranges::reverse(reversed);
  return transpose(x, node.attr("perm", reversed));
}

Value concatenate(OnnxNode& node) { return concat(node.inputs(), node.attr<int64_t>("axis")); }

Value expand(OnnxNode& node) {
  const Value x = node.input(0);
  Shape shape = sizes_in(integer_input(node, 1));
  for (Expr& size : shape) size = node.graph().dimension(size);
  return broadcast_to(x, broadcast_shapes(node.graph(), {x.shape(), shape}));
}

Value tile(OnnxNode& node) {
  const Value x = node.input(0);
  const Exprs repeats = sizes_in(integer_input(node, 1));
  if (std::ssize(repeats) != x.rank()) {
    refuse("it has {} for rank {}", counted(repeats.size(), "repeat"), x.rank());
  }
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    shape.push_back(x.dim(axis) * node.graph().dimension(repeats[axis]));
  }
  if (shape == x.shape()) return x;
  return compute(node.graph(), shape, [&](Exprs i) {
    for (int64_t axis = 0; axis < x.rank(); ++axis) i[axis] = i[axis] % x.dim(axis);
    return x(i);
  });
}

/// How DepthToSpace and SpaceToDepth lay a square of pixels out in the channels.
struct Blocks {
  int64_t side = 1;
  bool has_channel_outermost = false;
};

Blocks blocks_of(const OnnxNode& node) {
  expect_rank(node.input(0), 4, "the input");
  const auto side = node.attr<int64_t>("blocksize");
  if (side < 1 || side > INT16_MAX) refuse("the block size is {}", side);
  return {side, choice_index(node, "mode", {"DCR", "CRD"}) == 1};
}

Value depth_to_space(OnnxNode& node) {
  const auto [side, has_channel_outermost] = blocks_of(node);
  const Value x = node.input(0);
  node.graph().require(eq(x.dim(1) % (side * side), 0), "{} channels do not fill blocks of side {}",
                       {x.dim(1), side});
  const Expr channels = x.dim(1) / (side * side);
  const Value spread =
      has_channel_outermost
          ? transpose(reshape(x, {x.dim(0), channels, side, side, x.dim(2), x.dim(3)}), {0, 1, 4, 2, 5, 3})
          : transpose(reshape(x, {x.dim(0), side, side, channels, x.dim(2), x.dim(3)}), {0, 3, 4, 1, 5, 2});
  return reshape(spread, {x.dim(0), channels, x.dim(2) * side, x.dim(3) * side});
}

Value space_to_depth(OnnxNode& node) {
  const auto [side, has_channel_outermost] = blocks_of(node);
  const Value x = node.input(0);
  node.graph().require(eq(x.dim(2) % side, 0) && eq(x.dim(3) % side, 0),
                       "an image of {} by {} does not divide into blocks of side {}",
                       {x.dim(2), x.dim(3), side});
  const Expr height = x.dim(2) / side;
  const Expr width = x.dim(3) / side;
  const Value blocks = reshape(x, {x.dim(0), x.dim(1), height, side, width, side});
  const Value stacked =
      transpose(blocks, has_channel_outermost ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4});
  return reshape(stacked, {x.dim(0), x.dim(1) * side * side, height, width});
}

Value reverse_sequence(OnnxNode& node) {
  const Value x = node.input(0);
  const Value lengths = integer_input(node, 1);
  const int64_t batch = x.axis(node.attr("batch_axis", 1));
  const int64_t time = x.axis(node.attr("time_axis", 0));
  if (batch == time) refuse("axis {} cannot be both the batch and the time", batch);
  require_shape(lengths, {x.dim(batch)}, "the lengths");
  return compute(node.graph(), x.shape(), [&](Exprs i) {
    const Expr given = cast(DType::index, lengths(i[batch]));
    const Expr length = clamp(given, 0, x.dim(time));
    i[time] = select(i[time] < length, length - 1 - i[time], i[time]);
    return check(eq(given, length), x(i), "a sequence's length is out of range");
  });
}

constexpr auto operators = std::to_array<Operator>({
    {"CenterCropPad", center_crop_pad, Halves::keep},
    {"Concat", concatenate, Halves::keep},
    {"DepthToSpace", depth_to_space, Halves::keep},
    {"Expand", expand, Halves::keep},
    {"Flatten", flatten_to_matrix, Halves::keep},
    {"Identity", identity},
    {"Pack", pack},
    {"Pad", pad, Halves::keep},
    {"Reshape", reshape_to, Halves::keep},
    {"ReverseSequence", reverse_sequence, Halves::keep},
    {"Shape", dimensions, Halves::keep},
    {"Size", size, Halves::keep},
    {"Slice", strided_slice, Halves::keep},
    {"SpaceToDepth", space_to_depth, Halves::keep},
    {"Split", split, Halves::keep},
    {"Squeeze", remove_axes, Halves::keep},
    {"Tile", tile, Halves::keep},
    {"Transpose", permute, Halves::keep},
    {"Unpack", unpack},
    {"Unsqueeze", insert_axes, Halves::keep},
});

}  // namespace

OperatorFamily shape_operators() { return {"Shapes and movement", operators}; }

}  // namespace ingot
