#include "compiler/ops/nn/sampling.hpp"

#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/nn/window.hpp"

namespace ingot {
namespace {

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

}  // namespace

Filter linear_filter() {
  return {1, [](Expr distance) { return max(1 - distance, 0); }};
}

Filter cubic_filter(double a) {
  return {2, [a](Expr d) {
            const Expr near = ((a + 2) * d - (a + 3)) * d * d + 1;
            const Expr far = a * (d - 1) * (d - 2) * (d - 2);
            return select(d >= 2, 0, select(d >= 1, far, near));
          }};
}

Expr to_index(Expr whole) {
  constexpr double far = 1 << 30;
  return cast(DType::index, cast(DType::int32, select(whole > -far, min(whole, far), -far)));
}

Expr interpolate(const Filter& filter, const Exprs& point, const Builder::Definition& pixel) {
  return reduce(Op::add, Shape(point.size(), 2 * filter.radius), [&](const Exprs& tap) {
    Exprs indices;
    Expr weight = 1;
    for (size_t axis = 0; axis < point.size(); ++axis) {
      const Expr base = floor(point[axis]);
      const Expr step = tap[axis] + 1 - filter.radius;
      indices.push_back(to_index(base) + step);
      weight = weight * filter.weight(abs(point[axis] - base - cast(base.dtype(), step)));
    }
    const Expr value = pixel(indices);
    return cast(value.dtype(), weight) * value;
  });
}

Value grid_sample(Value x, Value grid, Interpolation mode, GridPadding padding, bool aligns_corners) {
  const DType dtype = x.dtype();
  const int64_t rank = std::ssize(spatial_shape(x));
  const Shape points = concatenated({x.dim(0)}, Shape(rank, any_size));
  grid = require_shape(as_real(grid), concatenated(points, {rank}), "the grid");
  if (mode != Interpolation::nearest) x = is_float(dtype) ? as_real(x) : cast(DType::float64, x);
  const Shape shape = concatenated({x.dim(0), x.dim(1)}, part_of(grid.shape(), 1, rank + 1));
  const auto along = [&](int64_t axis) { return GridAxis{x.dim(axis + 2), aligns_corners}; };

  const Value y = compute(x.builder(), shape, [&](const Exprs& i) {
    Exprs point;
    for (int64_t axis = 0; axis < rank; ++axis) {
      const Expr at =
          along(axis).to_pixels(grid(concatenated(concatenated({i[0]}, part_of(i, 2)), {rank - 1 - axis})));
      point.push_back(padding == GridPadding::border ? along(axis).at_border(at) : at);
    }
    const auto pixel = [&](Exprs at) {
      for (int64_t axis = 0; axis < rank; ++axis) {
        if (padding == GridPadding::border) at[axis] = clamp(at[axis], 0, along(axis).size - 1);
        if (padding == GridPadding::reflection) at[axis] = along(axis).reflected(at[axis]);
      }
      return element_or_zero(x, concatenated({i[0], i[1]}, at));
    };
    if (mode == Interpolation::linear) return interpolate(linear_filter(), point, pixel);
    if (mode == Interpolation::cubic) return interpolate(cubic_filter(-0.75), point, pixel);
    for (Expr& at : point) at = to_index(round(at));
    return pixel(point);
  });
  return cast(dtype, y);
}

/// A row's points and their coordinates are one axis here, which is long enough for vectors.
Value affine_grid(Value theta, const Shape& image, bool aligns_corners) {
  Builder& graph = theta.builder();
  const int64_t rank = std::ssize(image);
  const Expr row = image.back() * rank;
  const auto position = [&](int64_t axis, Expr pixel) {
    return GridAxis{image[axis], aligns_corners}.from_pixel(theta.dtype(), pixel);
  };
  // What the row is at the image's centre, and then how it changes along each of the other axes.
  const Value terms = compute(graph, {theta.dim(0), rank, row}, [&](const Exprs& i) {
    const Expr factor = theta(i[0], i[2] % rank, i[1]);
    return select(eq(i[1], 0), theta(i[0], i[2] % rank, rank) + factor * position(rank - 1, i[2] / rank),
                  factor);
  });
  const Shape rows = concatenated({theta.dim(0)}, part_of(image, 0, rank - 1));
  const Value grid = compute(graph, concatenated(rows, {row}), [&](const Exprs& i) {
    Expr coordinate = terms(i[0], 0, i.back());
    for (int64_t axis = 0; axis + 1 < rank; ++axis)
      coordinate = coordinate + terms(i[0], rank - 1 - axis, i.back()) * position(axis, i[axis + 1]);
    return coordinate;
  });
  return reshape(grid, concatenated(rows, {image.back(), rank}));
}

}  // namespace ingot
