// Cutting a tensor down, extending it, and moving its elements about. Bounds and sizes may be known only at
// run time. Unlike the primitives in movement.hpp, these check them.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// NumPy's slicing, with an entry for every axis. A bound as far as `largest_size` means "to that end".
Value strided_slice(Value x, Exprs starts, const Exprs& ends, Exprs steps);
/// The parts of `x` along `axis`, whose sizes must add up to its size.
Values split(Value x, int64_t axis, const Exprs& sizes);
Value tile(Value x, const Exprs& repeats);

/// How many elements to add at each end of each axis. A negative number takes some away.
struct Margins {
  Exprs before;
  Exprs after;
};
enum class PadMode : uint8_t { constant, edge, reflect, wrap };
/// Only PadMode::constant has a use for `fill`.
Value pad(Value x, const Margins& margins, PadMode mode, Expr fill);

/// How a square of pixels of a [batch, channels, height, width] tensor is laid out in the channels.
struct PixelBlocks {
  int64_t side = 1;
  bool has_channel_outermost = false;
};
Value depth_to_space(Value x, PixelBlocks blocks);
Value space_to_depth(Value x, PixelBlocks blocks);

/// Each entry along the axis `batch` has as many steps along `time` reversed as `lengths` says.
Value reverse_sequences(Value x, Value lengths, int64_t batch, int64_t time);

/// The size that `others` lack to hold the elements of `whole`: what -1 stands for in a reshape.
Expr missing_size(const Shape& whole, const Shape& others);

}  // namespace ingot
