// The window arithmetic that convolutions and pooling share.
#pragma once

#include "compiler/frontends/onnx/graph/node.hpp"

namespace ingot {

/// The sizes of the axes after [batch, channels]. Refuses a tensor that has none.
Shape spatial_shape(Value x);

/// An attribute with `count` entries of at least `least`, which is also what they default to.
Ints axis_attr(const OnnxNode& node, std::string_view name, size_t count, int64_t least);

enum class AutoPad : uint8_t { none, valid, same_upper, same_lower };
AutoPad auto_pad_of(const OnnxNode& node);

struct PaddedWindow {
  Window window;
  Exprs pads_after;
};

/// How a window of size `kernel` slides over `image`, by the node's strides, dilations and padding. If it
/// `rounds_up`, the last window may pass the end.
PaddedWindow slide_window(const OnnxNode& node, const Shape& image, const Shape& kernel,
                          bool rounds_up = false);

/// The window's size, from `weights`. Refuses a kernel_shape attribute that disagrees.
Shape kernel_of(const OnnxNode& node, Value weights);

/// Whether each of `indices` is in range for its size in `shape`.
Expr is_within(const Exprs& indices, const Shape& shape);

Shape sizes_of(const Window& window);
Shape positions_of(const Window& window);

}  // namespace ingot
