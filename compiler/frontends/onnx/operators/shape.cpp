#include <algorithm>

#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/graph/zero_sizes.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/values/any_rank.hpp"
#include "compiler/ops/core/concatenation.hpp"
#include "compiler/ops/core/rearranging.hpp"
#include "compiler/ops/quantized/bit_stream.hpp"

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

Value reshape_to(OnnxNode& node) {
  const Value x = node.input(0);
  const Exprs given = node.opset() < 5 ? required_list(node, "shape", 1) : sizes_in(integer_input(node, 1));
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

Data remove_axes(GeneralNode& node) {
  const Datum listed = node.datum(1);
  const Exprs given = listed.kind != Datum::Kind::none ? sizes_in(integers(listed.numbers(), "input 1"))
                                                       : shape_of(node.attr("axes", Ints{}));
  if (given.empty()) return {without_ones(node.datum(0))};
  const Value x = node.datum(0).tensor();
  const AxisList axes(node.graph(), given, x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    node.graph().require(!axes.contains(axis) || eq(x.dim(axis), 1),
                         "axis {} has size {}, so it cannot be squeezed", {axis, x.dim(axis)});
  }
  return {Datum::of(reshape(x, axes.removed_from(x.shape())), node.datum(0).coding)};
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

Value concatenate(OnnxNode& node) {
  return concat_ignoring_empty(node.inputs(),
                               node.opset() < 4 ? node.attr("axis", 1) : node.attr<int64_t>("axis"));
}

Value expand(OnnxNode& node) {
  const Value x = node.input(0);
  Shape shape = sizes_in(integer_input(node, 1));
  for (Expr& size : shape) size = node.graph().dimension(size);
  return broadcast_to(x, broadcast_shapes(node.graph(), {x.shape(), shape}));
}

/// The first versions of Tile and Split take their counts in the type of the data.
Exprs counts_in(const OnnxNode& node, size_t position) {
  return sizes_in(cast(DType::int64, node.input(position)));
}

Value tile(OnnxNode& node) {
  const Value x = node.input(0);
  if (node.opset() >= 6 || !node.has_input(2)) return tile(x, sizes_in(integer_input(node, 1)));
  return tile(x, AxisList(node.graph(), counts_in(node, 2), x.rank()).spread(counts_in(node, 1), 1));
}

template <Value (*move)(Value, PixelBlocks)>
Value in_blocks(OnnxNode& node) {
  const auto side = node.attr<int64_t>("blocksize");
  if (side < 1 || side > INT16_MAX) refuse("the block size is {}", side);
  return move(node.input(0), {side, choice_index(node, "mode", {"DCR", "CRD"}) == 1});
}

Value reverse_sequence(OnnxNode& node) {
  return reverse_sequences(node.input(0), integer_input(node, 1), node.attr("batch_axis", 1),
                           node.attr("time_axis", 0));
}

/// The axes that the node lists, or else the first `count`.
AxisList listed_axes(const OnnxNode& node, size_t position, size_t count) {
  const int64_t rank = node.input(0).rank();
  const auto axes = find_list(node, "axes", position);
  return axes ? AxisList(node.graph(), *axes, rank) : AxisList::leading(node.graph(), count, rank);
}

Value strided_slice(OnnxNode& node) {
  const Exprs starts = required_list(node, "starts", 1);
  const AxisList axes = listed_axes(node, 3, starts.size());
  const Exprs ends = required_list(node, "ends", 2);
  const Exprs steps = find_list(node, "steps", 4).value_or(Exprs(axes.size(), 1));
  return strided_slice(node.input(0), axes.spread(starts, 0), axes.spread(ends, largest_size),
                       axes.spread(steps, 1));
}

/// A list with a size for each output may be longer than other lists of sizes.
Exprs listed_parts(const OnnxNode& node, int64_t count) {
  if (node.opset() < 2 && node.has_input(1)) return counts_in(node, 1);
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

Values split(OnnxNode& node) {
  const int64_t axis = node.attr("axis", 0);
  return split(node.input(0), axis, split_sizes(node, node.input(0).dim(axis)));
}

Value pad(OnnxNode& node) {
  const Value x = node.input(0);
  const AxisList axes = listed_axes(node, 3, x.rank());
  const Exprs pads = required_list(node, node.opset() < 2 && !node.has_attr("pads") ? "paddings" : "pads", 1);
  if (pads.size() != 2 * axes.size()) {
    refuse("it has {} where {} are needed", counted(pads.size(), "pad"), 2 * axes.size());
  }
  const auto mode = choice_attr<PadMode>(node, "mode", {"constant", "edge", "reflect", "wrap"});
  const Value given_fill = node.find_input(2);
  const float fill = node.opset() < 11 ? node.attr("value", 0.0F) : 0;
  if (std::ranges::all_of(pads, [](Expr margin) { return margin == 0; })) return x;
  const Margins margins{axes.spread(part_of(pads, 0, axes.size()), 0),
                        axes.spread(part_of(pads, axes.size()), 0)};
  if (mode != PadMode::constant || !given_fill.defined()) return pad(x, margins, mode, cast(x.dtype(), fill));
  expect_type(given_fill, x.dtype(), "the constant value");
  return pad(x, margins, mode, scalar_input(node, 2)());
}

Value center_crop_pad(OnnxNode& node) {
  const Value x = node.input(0);
  const auto listed = node.attr("axes", first_integers(x.rank()));
  const AxisList axes(node.graph(), shape_of(listed), x.rank());
  const Shape shape = axes.spread(sizes_in(integer_input(node, 1)), x.shape());
  Margins margins;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Expr growth = shape[axis] - x.dim(axis);
    margins.before.push_back(select(growth < 0, -(-growth / 2), growth / 2));
    margins.after.push_back(growth - margins.before.back());
  }
  return pad(x, margins, PadMode::constant, cast(x.dtype(), 0));
}

CodeGroups code_groups(const OnnxNode& node) {
  const auto bits = node.find_attr<int64_t>("bits");
  if (!bits) return {node.attr<int64_t>("radix"), node.attr<int64_t>("group_size")};
  if (node.has_attr("radix") || node.has_attr("group_size")) refuse("bits excludes radix and group_size");
  if (*bits < 1 || *bits > 8) refuse("a code has 1 to 8 bits, not {}", *bits);
  return {int64_t{1} << *bits};
}

Value to_bits(OnnxNode& node) {
  return to_bit_stream(expect_type(node.input(0), DType::uint8, "the codes"), node.attr("axis", -1),
                       code_groups(node), node.attr("output_type", DType::uint8));
}

Value from_bits(OnnxNode& node) {
  const Expr count = sizes_in(scalar_input(node, 1))[0];
  return from_bit_stream(node.input(0), node.attr("axis", -1), code_groups(node), count);
}

constexpr auto operators = std::to_array<Operator>({
    {"CenterCropPad", center_crop_pad, Halves::keep, moves_codes},
    {"Concat", concatenate, Halves::keep, CodeUse{.takes_any_number = true}},
    {"DepthToSpace", in_blocks<depth_to_space>, Halves::keep, moves_codes},
    {"Expand", expand, Halves::keep, moves_codes},
    {"Flatten", flatten_to_matrix, Halves::keep, moves_codes},
    {"Identity", identity},
    {"MemcpyFromHost", identity},  // ONNX Runtime puts these two around what it runs on a GPU
    {"MemcpyToHost", identity},
    {"Pack", to_bits},
    {"Pad", pad, Halves::keep, CodeUse{{0, 2}}},
    {"Reshape", reshape_to, Halves::keep, moves_codes},
    {"ReverseSequence", reverse_sequence, Halves::keep, moves_codes},
    {"Shape", dimensions, Halves::keep, CodeUse{{}, false}},
    {"Size", size, Halves::keep, CodeUse{{}, false}},
    {"Slice", strided_slice, Halves::keep, moves_codes},
    {"SpaceToDepth", in_blocks<space_to_depth>, Halves::keep, moves_codes},
    {"Split", split, Halves::keep, moves_codes},
    {"Squeeze", remove_axes},
    {"Tile", tile, Halves::keep, moves_codes},
    {"Transpose", permute, Halves::keep, moves_codes},
    {"Unpack", from_bits},
    {"Unsqueeze", insert_axes, Halves::keep, moves_codes},
});

}  // namespace

OperatorFamily shape_operators() { return {"Shapes and movement", operators}; }

}  // namespace ingot
