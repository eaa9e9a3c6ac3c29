// Reading an image, [batch, channels, spatial...], between its pixels.
#pragma once

#include "compiler/ops/core/checks.hpp"

namespace ingot {

/// The weight of an element by its distance from the point that is read. It is zero from `radius` on.
struct Filter {
  int64_t radius = 1;
  std::function<Expr(Expr distance)> weight;
};

Filter linear_filter();
/// Keys's cubic convolution. `a` is its slope at a distance of 1.
Filter cubic_filter(double a);

/// A float that is a whole number, as an index. NaN and huge values give one that is merely far away.
Expr to_index(Expr whole);

/// For use in a definition: the weighted sum of the pixels around `point`, which may be out of range.
Expr interpolate(const Filter& filter, const Exprs& point, const Builder::Definition& pixel);

enum class Interpolation : uint8_t { linear, nearest, cubic };
enum class GridPadding : uint8_t { zeros, border, reflection };

/// `x` at each point of `grid`, which is [batch, points..., coordinates] with the last axis's coordinate
/// first. They run from -1 to 1: between the corner pixels' centres if it `aligns_corners`, or their edges.
Value grid_sample(Value x, Value grid, Interpolation mode, GridPadding padding, bool aligns_corners);
/// Such a grid for `image`, moved by each matrix of `theta`, which is [batch, rank, rank + 1].
Value affine_grid(Value theta, const Shape& image, bool aligns_corners);

/// Each region of a 2-D image is scaled, cut into bins, and pooled to [regions, channels, bins...].
struct RegionPooling {
  Ints bins;  ///< down and across
  float scale = 1;
  // Only `roi_align` has a use for these.
  int64_t samples = 0;  ///< along each axis of a bin; 0 for one to each pixel
  bool is_average = true;
  bool is_centred = false;  ///< whether whole coordinates are the pixels' edges
};
/// A region is its image's number and x1, y1, x2, y2. Its bins are rounded to whole pixels.
Value max_roi_pool(Value x, Value regions, const RegionPooling& how);
/// A region is x1, y1, x2, y2, and `images` has its image's number.
Value roi_align(Value x, Value regions, Value images, const RegionPooling& how);

}  // namespace ingot
