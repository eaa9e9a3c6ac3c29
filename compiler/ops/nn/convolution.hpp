// What is built on the convolution of ops/core/linear.hpp. Like it, these have no bias.
#pragma once

#include "compiler/ops/nn/window.hpp"

namespace ingot {

/// The transpose of the convolution by `spec`, whose `weights` are [channels, filters / groups, window...].
/// Each axis gains its `extra` at the end, unless `sizes` has the output's. Halves give float32.
Value conv_transpose(Value x, Value weights, const WindowSpec& spec, int64_t groups, const Ints& extra,
                     const Ints& sizes);

/// How each tap is moved and weighted at each position. Both tensors are [batch, maps, positions...].
struct Deformation {
  Value offsets;  ///< a map for each group of channels, tap and axis
  Value mask;     ///< a map for each group and tap; may be undefined
  int64_t groups = 1;
};
Value deformable_conv(Value x, Value weights, const Window& window, int64_t groups, const Deformation& moves);

/// Sums the blocks in [batch, channels * taps, positions] into the image that they were cut from.
Value columns_to_image(Value columns, const Shape& image, const Window& window);

/// A depthwise convolution along [batch, channels, steps] that looks back into `past`, or into zeros if
/// that is undefined. Gives the result and the next past.
Values causal_conv(Value x, Value weights, int64_t dilation, Value past);

}  // namespace ingot
