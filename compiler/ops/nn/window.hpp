// The window arithmetic that convolutions and pooling share. An image is [batch, channels, spatial...].
#pragma once

#include "compiler/ops/core/checks.hpp"

namespace ingot {

/// The two "same" rules give a position for every stride of the image, and put an odd pad last or first.
enum class AutoPad : uint8_t { none, valid, same_upper, same_lower };

/// A window before it meets an image. The lists have an entry for each spatial axis.
struct WindowSpec {
  Shape kernel;
  Ints strides;
  Ints dilations;
  Ints pads;  ///< before each axis, and then after each; unless all are 0, they must agree with `auto_pad`
  AutoPad auto_pad = AutoPad::none;
  bool rounds_up = false;  ///< whether the last window may pass the end

  [[nodiscard]] bool keeps_size() const { return auto_pad >= AutoPad::same_upper; }
  /// The part of `total` padding that goes before an axis.
  [[nodiscard]] Expr first_pad(Expr total) const {
    return (auto_pad == AutoPad::same_upper ? total : total + 1) / 2;
  }
};

struct PaddedWindow {
  Window window;
  Exprs pads_after;
};
PaddedWindow slide_window(Builder& graph, const Shape& image, const WindowSpec& spec);

/// The sizes of the axes after [batch, channels]. Refuses a tensor that has none.
Shape spatial_shape(Value x);
Shape sizes_of(const Window& window);
Shape positions_of(const Window& window);

/// `layer`, which works on [batch, channels, ...], applied to an `x` that may be [batch, ..., channels].
Value with_channels_first(Value x, bool has_channels_last, const std::function<Value(Value)>& layer);

}  // namespace ingot
