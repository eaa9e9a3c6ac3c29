#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/nn/sampling.hpp"

namespace ingot {
namespace {

/// `value`, which reads image `sample` of `x`, if there is such an image.
Expr for_image(Value x, Expr sample, Expr value) {
  return guarded(sample >= 0 && sample < x.dim(0), value, "a region's batch index is out of range");
}

Expr round_half_away(Expr real) { return select(real < 0, ceil(real - 0.5), floor(real + 0.5)); }

/// The samples that `roi_align` takes along one axis of a bin: evenly spaced, half a step from its edges.
struct Samples {
  Expr start;
  Expr step;
  Expr count;    ///< a float
  Expr skipped;  ///< how many come before the first that can be in the image
  Expr visited;

  [[nodiscard]] Expr at(Expr index) const {
    return start + (skipped + cast(step.dtype(), index) + 0.5) * step;
  }
};

/// Where a ratio of 0 lets their number grow with the region, only those near the image are visited.
Samples samples_in(Expr start, Expr length, int64_t ratio, Expr image_size) {
  const DType real = start.dtype();
  if (ratio > 0) return {start, length / ratio, cast(real, ratio), cast(real, 0), ratio};
  const Expr count = ceil(length);
  const Expr step = length / count;  // from 0.5 to 1, if there are several
  const Expr skipped = max(floor((-1 - start) / step) - 1, 0);
  return {start, step, count, skipped, clamp(to_index(count - skipped), 0, 2 * image_size + 6)};
}

}  // namespace

Value max_roi_pool(Value x, Value regions, const RegionPooling& how) {
  expect_rank(x, 4, "the input");
  require_shape(regions, {any_size, 5}, "the regions");
  return compute(x.builder(), {regions.dim(0), x.dim(1), how.bins[0], how.bins[1]}, [&](const Exprs& i) {
    Exprs starts;
    Shape sizes;
    for (const int64_t axis : {0, 1}) {
      const auto corner = [&](int64_t column) {
        return round_half_away(regions(i[0], column - axis) * how.scale);
      };
      const Expr bin_size = max(corner(4) - corner(2) + 1, 1) / how.bins[axis];
      const Expr bin = cast(regions.dtype(), i[axis + 2]);
      const auto edge = [&](Expr offset) { return clamp(to_index(corner(2) + offset), 0, x.dim(axis + 2)); };
      starts.push_back(edge(floor(bin * bin_size)));
      sizes.push_back(max(edge(ceil((bin + 1) * bin_size)) - starts.back(), 0));
    }
    const Expr sample = to_index(regions(i[0], 0));
    const Expr largest = reduce(Op::max, sizes, [&](const Exprs& r) {
      return element_or_zero(x, {sample, i[1], starts[0] + r[0], starts[1] + r[1]});
    });
    return for_image(x, sample, select(sizes[0] > 0 && sizes[1] > 0, largest, 0));
  });
}

Value roi_align(Value x, Value regions, Value images, const RegionPooling& how) {
  expect_rank(x, 4, "the input");
  regions = cast(x.dtype(), require_shape(regions, {any_size, 4}, "the regions"));
  require_shape(integers(images, "batch_indices"), {regions.dim(0)}, "batch_indices");
  return compute(x.builder(), {regions.dim(0), x.dim(1), how.bins[0], how.bins[1]}, [&](const Exprs& i) {
    std::vector<Samples> samples;
    for (const int64_t axis : {0, 1}) {
      const auto corner = [&](int64_t column) {
        return regions(i[0], column - axis) * how.scale - (how.is_centred ? 0.5 : 0.0);
      };
      const Expr length = corner(3) - corner(1);
      const Expr bin_size = (how.is_centred ? length : max(length, 1)) / how.bins[axis];
      samples.push_back(samples_in(corner(1) + cast(x.dtype(), i[axis + 2]) * bin_size, bin_size, how.samples,
                                   x.dim(axis + 2)));
    }
    const Expr image = cast(DType::index, images(i[0]));
    // The maximum, as ONNX's tests and ONNX Runtime have it, is over each sample's four weighted pixels.
    const Op combiner = how.is_average ? Op::add : Op::max;
    const Expr pooled = reduce(combiner, {samples[0].visited, samples[1].visited, 2, 2}, [&](const Exprs& r) {
      Exprs pixel{image, i[1]};
      Expr weight = 1;
      Expr is_near = true;
      for (const int64_t axis : {0, 1}) {
        const Expr size = cast(x.dtype(), x.dim(axis + 2));
        const Expr point = samples[axis].at(r[axis]);
        const Expr inside = clamp(point, 0, size - 1);
        const Expr fraction = inside - floor(inside);
        is_near = is_near && point >= -1 && point <= size;
        pixel.push_back(min(to_index(floor(inside)) + r[axis + 2], x.dim(axis + 2) - 1));
        weight = weight * select(eq(r[axis + 2], 0), 1 - fraction, fraction);
      }
      return select(is_near, weight, 0) * when(is_near && is_within(pixel, x.shape()), x(pixel), 0);
    });
    if (how.is_average) return for_image(x, image, pooled / max(samples[0].count * samples[1].count, 1));
    const auto is_whole = [&](const Samples& along) {
      return along.visited > 0 && eq(cast(x.dtype(), along.visited), along.count);
    };
    return for_image(x, image, select(is_whole(samples[0]) && is_whole(samples[1]), pooled, max(pooled, 0)));
  });
}

}  // namespace ingot
