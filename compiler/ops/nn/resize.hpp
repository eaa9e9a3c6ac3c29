// Resizing along any axes, by scales or to sizes that may be known only at run time.
#pragma once

#include "compiler/ops/nn/sampling.hpp"

namespace ingot {

/// Where an output position lies in the input.
enum class CoordinateRule : uint8_t {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
  tf_half_pixel_for_nn,
  tf_crop_and_resize,
};
/// Which element is the nearest. The last rounds up where the axis shrinks, and down otherwise.
enum class NearestRule : uint8_t { prefer_floor, prefer_ceil, floor, ceil, by_scale };
/// Whether all axes take one scale, and if so, on which side of their sizes they end up.
enum class AspectPolicy : uint8_t { stretch, not_larger, not_smaller };

struct Resizing {
  Ints axes;
  Value scales;  ///< one for each of the axes; or undefined, and then there are
  Value sizes;
  AspectPolicy aspect = AspectPolicy::stretch;
  CoordinateRule rule = CoordinateRule::half_pixel;
  Value crop;      ///< for tf_crop_and_resize: the starts and then the ends, as fractions of the axes
  float fill = 0;  ///< where that lies outside the input
  Interpolation mode = Interpolation::nearest;
  NearestRule rounding = NearestRule::prefer_floor;
  float cubic_slope = -0.75F;
  bool antialiases = false;
  bool excludes_outside = false;  ///< whether taps beyond the edges lose their weight to the others
};

Value resize(Value x, const Resizing& how);

}  // namespace ingot
