#include <array>

#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/operators/interpolation.hpp"
#include "compiler/frontends/onnx/operators/layer.hpp"
#include "compiler/frontends/onnx/operators/regions.hpp"
#include "compiler/frontends/onnx/operators/resize.hpp"
#include "compiler/frontends/onnx/operators/window.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

enum class GridMode : uint8_t { linear, nearest, cubic };
enum class GridPadding : uint8_t { zeros, border, reflection };

/// One axis of an image that a grid refers to, with coordinates from -1 to 1.
struct GridAxis {
  Expr size;
  bool aligns_corners = false;

  [[nodiscard]] Expr to_pixels(Expr coordinate) const {
    const Expr length = cast(coordinate.dtype(), size);
    return aligns_corners ? (coordinate + 1) / 2 * (length - 1) : ((coordinate + 1) * length - 1) / 2;
  }

  [[nodiscard]] Expr from_pixel(DType real, Expr pixel) const {
    if (!aligns_corners) return cast(real, 2 * pixel + 1 - size) / cast(real, size);
    return cast(real, 2 * pixel) / cast(real, max(size - 1, 1)) - 1;
  }

  /// A point in pixels, moved to the nearest pixel if it is beyond the edges.
  [[nodiscard]] Expr at_border(Expr point) const {
    const double margin = aligns_corners ? 0 : 0.5;
    const Expr last = cast(point.dtype(), size - 1);
    return select(point < -margin, 0, select(point > last + margin, last, point));
  }

  [[nodiscard]] Expr reflected(Expr index) const {
    const Expr period = max(2 * (aligns_corners ? size - 1 : size), 1);
    return min(index % period, period - (aligns_corners ? 0 : 1) - index % period);
  }
};

Expr sample_grid(const OnnxNode& node, GridMode mode, Value x, Value grid, const Exprs& i) {
  const auto padding = choice_attr<GridPadding>(node, "padding_mode", {"zeros", "border", "reflection"});
  const int64_t rank = x.rank() - 2;
  std::vector<GridAxis> axes;
  Exprs point;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const GridAxis& along = axes.emplace_back(GridAxis{x.dim(axis + 2), node.flag("align_corners")});
    const Expr at =
        along.to_pixels(grid(concatenated(concatenated({i[0]}, part_of(i, 2)), {rank - 1 - axis})));
    point.push_back(padding == GridPadding::border ? along.at_border(at) : at);
  }
  const auto pixel = [&](Exprs at) {
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (padding == GridPadding::border) at[axis] = clamp(at[axis], 0, axes[axis].size - 1);
      if (padding == GridPadding::reflection) at[axis] = axes[axis].reflected(at[axis]);
    }
    return element_or_zero(x, concatenated({i[0], i[1]}, at));
  };
  if (mode == GridMode::linear) return interpolate(linear_filter(), point, pixel);
  if (mode == GridMode::cubic) return interpolate(cubic_filter(-0.75), point, pixel);
  for (Expr& at : point) at = to_index(round(at));
  return pixel(point);
}

Value grid_sample(OnnxNode& node) {
  Value x = node.input(0);
  const Shape points(spatial_shape(x).size(), any_size);
  const Value grid = require_shape(
      as_real(node.input(1)), concatenated(concatenated({x.dim(0)}, points), {points.size()}), "the grid");
  const auto mode = node.opset() >= 20
                        ? choice_attr<GridMode>(node, "mode", {"linear", "nearest", "cubic"})
                        : choice_attr<GridMode>(node, "mode", {"bilinear", "nearest", "bicubic"});
  if (mode != GridMode::nearest) x = is_float(x.dtype()) ? as_real(x) : cast(DType::float64, x);
  const Shape shape = concatenated({x.dim(0), x.dim(1)}, part_of(grid.shape(), 1, x.rank() - 1));
  const Value y =
      compute(node.graph(), shape, [&](const Exprs& i) { return sample_grid(node, mode, x, grid, i); });
  return cast(node.input(0).dtype(), y);
}

Value affine_grid(OnnxNode& node) {
  const Shape size = sizes_in(node.input(1));
  if (size.size() != 4 && size.size() != 5) refuse("size has {} entries, but must have 4 or 5", size.size());
  const Shape image = part_of(size, 2);
  const int64_t rank = std::ssize(image);
  const Value theta = require_shape(as_real(node.input(0)), {size[0], rank, rank + 1}, "theta");
  return compute(
      node.graph(), concatenated(concatenated({theta.dim(0)}, image), {rank}), [&](const Exprs& i) {
        Expr coordinate = theta(i[0], i.back(), rank);
        for (int64_t axis = 0; axis < rank; ++axis) {
          const GridAxis along{image[axis], node.flag("align_corners")};
          coordinate = coordinate +
                       theta(i[0], i.back(), rank - 1 - axis) * along.from_pixel(theta.dtype(), i[axis + 1]);
        }
        return coordinate;
      });
}

// Those that keep halves have coordinates of another type than their data.
constexpr auto operators = std::to_array<Operator>({
    {"AffineGrid", affine_grid},
    {"GridSample", grid_sample, Halves::keep},
    {"Resize", resize, Halves::keep},
    {"RoiAlign", roi_align},
    {"Upsample", resize, Halves::keep},
});

}  // namespace

OperatorFamily image_operators() { return {"Images", operators}; }

}  // namespace ingot
