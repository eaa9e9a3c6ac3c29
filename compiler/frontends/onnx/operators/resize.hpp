// Resize, in two halves: where each output position lies in the input, and what is read there.
#pragma once

#include "compiler/frontends/onnx/graph/node.hpp"

namespace ingot {

enum class CoordinateRule : uint8_t {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
  tf_half_pixel_for_nn,
  tf_crop_and_resize,
};

/// An axis that may change. The floats are for use in definitions: they may be elements of the node's inputs.
struct ResizedAxis {
  int64_t axis = 0;
  CoordinateRule rule = CoordinateRule::half_pixel;
  Expr from;
  Expr to;
  Expr scale;
  Expr crop_start = 0;
  Expr crop_end = 1;

  /// Where output `position` lies in the input, in the type of `scale`.
  [[nodiscard]] Expr source(Expr position) const;
};

/// The axes that `node` resizes, with coordinates of type `real`. Those that surely stay as they are are left
/// out.
std::vector<ResizedAxis> resized_axes(const OnnxNode& node, DType real);

/// A float that is a whole number, as a size. It is worked out at run time if need be.
Expr size_from(Builder& graph, Expr whole);

/// Also Upsample, which Resize was before opset 11.
Value resize(OnnxNode& node);

}  // namespace ingot
