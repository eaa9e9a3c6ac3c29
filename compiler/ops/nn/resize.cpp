// In two halves: where each output position lies in the input, and what is read there.
#include "compiler/ops/nn/resize.hpp"

#include <algorithm>
#include <cmath>

#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/quantized/quantized.hpp"

namespace ingot {
namespace {

/// An axis that may change. The floats are for use in definitions: they may be elements of tensors.
struct ResizedAxis {
  int64_t axis = 0;
  CoordinateRule rule = CoordinateRule::half_pixel;
  Expr from;
  Expr to;
  Expr scale;
  Expr crop_start = 0;
  Expr crop_end = 1;

  /// Where output `position` lies in the input, in the type of `scale`.
  [[nodiscard]] Expr source(Expr position) const {
    const DType real = scale.dtype();
    const Expr at = cast(real, position);
    const Expr last = cast(real, from - 1);
    const Expr steps = cast(real, max(to - 1, 1));
    const Expr centred = (at + 0.5) / scale - 0.5;
    switch (rule) {
      case CoordinateRule::half_pixel: return centred;
      case CoordinateRule::half_pixel_symmetric:
        return (cast(real, 2 * position + 1 - to) / scale + last) / 2;
      case CoordinateRule::pytorch_half_pixel: return select(to > 1, centred, 0);
      case CoordinateRule::align_corners: return at * last / steps;
      case CoordinateRule::asymmetric: return at / scale;
      case CoordinateRule::tf_half_pixel_for_nn: return select(eq(scale, 1), at, (at + 0.5) / scale);
      case CoordinateRule::tf_crop_and_resize:
        return select(to > 1, crop_start * last + at * (crop_end - crop_start) * last / steps,
                      0.5 * (crop_start + crop_end) * last);
    }
    bug("unknown coordinate rule");
  }
};
using Axes = std::vector<ResizedAxis>;

/// A float that is a whole number, as a size. It is worked out at run time if need be.
Expr size_from(Builder& graph, Expr whole) {
  return graph.dimension(graph.size_at(scalar(graph, DType::int64, saturated(DType::int64, whole)), 0));
}

Exprs reals_in(Value tensor, size_t count, DType real, const std::string& what) {
  const Value checked = require_shape(as_real(tensor), {count}, what);
  Exprs reals;
  for (int64_t i = 0; i < static_cast<int64_t>(count); ++i) {
    reals.push_back(cast(real, tensor.builder().known_element(checked.id(), i).value_or(checked(i))));
  }
  return reals;
}

/// Rounded down. A scale such as 2 or 0.75 gives a formula, which later nodes can reason about.
Expr scaled_size(Builder& graph, Expr size, Expr scale) {
  constexpr int64_t denominator = 64;
  constexpr double largest_numerator = 1 << 16;
  if (scale.is(Op::constant)) {
    const double numerator = scale->payload.real() * denominator;
    if (!(numerator > 0)) refuse("a scale is {}, but must be positive", scale->payload.real());
    if (numerator == std::floor(numerator) && numerator <= largest_numerator) {
      return size * static_cast<int64_t>(numerator) / denominator;
    }
  }
  const Expr product = cast(DType::float32, size) * cast(DType::float32, scale);
  return size_from(graph, check(scale > 0, floor(product), "a scale is not positive"));
}

void apply_sizes(Axes& axes, Value given, AspectPolicy policy, DType real) {
  const Exprs sizes = sizes_in(require_shape(given, {axes.size()}, "sizes"));
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& axis = axes[i];
    axis.to = given.builder().dimension(sizes[i]);
    const Expr factor = axis.to == axis.from ? 1 : axis.to / axis.from;
    const bool is_multiple = factor.is(Op::constant) && factor * axis.from == axis.to;
    axis.scale = is_multiple ? cast(real, factor) : cast(real, axis.to) / cast(real, axis.from);
  }
  if (policy == AspectPolicy::stretch) return;
  const Op choose = policy == AspectPolicy::not_larger ? Op::min : Op::max;
  Expr common = identity_of(choose, real);
  for (const ResizedAxis& axis : axes) common = make(choose, {common, axis.scale});
  for (ResizedAxis& axis : axes) {
    axis.scale = common;
    axis.to = size_from(given.builder(), floor(common * cast(real, axis.from) + 0.5));
  }
}

/// With coordinates of type `real`. The axes that surely stay as they are are left out.
Axes resized_axes(Value x, const Resizing& how, DType real) {
  distinct_axes(how.axes, x.rank());
  Axes axes;
  for (const int64_t axis : how.axes) axes.push_back({x.axis(axis), how.rule, x.dim(axis)});
  if (how.sizes.defined()) {
    apply_sizes(axes, how.sizes, how.aspect, real);
  } else {
    const Exprs scales = reals_in(how.scales, axes.size(), real, "scales");
    for (size_t i = 0; i < axes.size(); ++i) {
      axes[i].scale = scales[i];
      axes[i].to = scaled_size(x.builder(), axes[i].from, scales[i]);
    }
  }
  if (how.rule == CoordinateRule::tf_crop_and_resize) {
    const Exprs region = reals_in(how.crop, 2 * axes.size(), real, "roi");
    for (size_t i = 0; i < axes.size(); ++i) {
      axes[i].crop_start = region[i];
      axes[i].crop_end = region[axes.size() + i];
    }
  }
  std::erase_if(axes, [](const ResizedAxis& axis) {
    return axis.to == axis.from &&
           (eq(axis.scale, 1) && eq(axis.crop_start, 0) && eq(axis.crop_end, 1)) == true;
  });
  for (const ResizedAxis& axis : axes) {
    x.builder().require(axis.from > 0 || eq(axis.to, 0), "an empty axis cannot be resized to {}", {axis.to});
  }
  std::ranges::sort(axes, {}, &ResizedAxis::axis);
  return axes;
}

Expr rounded(NearestRule rounding, Expr point, Expr scale) {
  const Expr below = floor(point);
  switch (rounding) {
    case NearestRule::prefer_floor: return select(point - below > 0.5, below + 1, below);
    case NearestRule::prefer_ceil: return select(point - below >= 0.5, below + 1, below);
    case NearestRule::floor: return below;
    case NearestRule::ceil: return ceil(point);
    case NearestRule::by_scale: return select(scale < 1, ceil(point), below);
  }
  bug("unknown rounding");
}

/// A position in the input, as the tables hold it.
Expr table_entry(const ResizedAxis& axis, Expr index) {
  return cast(DType::int32, clamp(index, 0, axis.from - 1));
}

/// Whether the nearest element to output i is simply i / scale, for a whole scale.
bool only_repeats(const ResizedAxis& axis, NearestRule rounding) {
  if (eq(axis.scale, floor(axis.scale)) != true || axis.to != axis.from * cast(DType::index, axis.scale)) {
    return false;
  }
  switch (axis.rule) {
    case CoordinateRule::half_pixel:
    case CoordinateRule::half_pixel_symmetric:
    case CoordinateRule::pytorch_half_pixel:
      return rounding == NearestRule::prefer_floor || rounding == NearestRule::prefer_ceil;
    case CoordinateRule::asymmetric:
    case CoordinateRule::tf_half_pixel_for_nn:
      return rounding == NearestRule::floor || rounding == NearestRule::by_scale;
    default: return false;
  }
}

Value resize_nearest(Value x, const Axes& axes, NearestRule rounding) {
  Shape shape = x.shape();
  Values tables(x.rank());
  for (const ResizedAxis& axis : axes) {
    shape[axis.axis] = axis.to;
    if (only_repeats(axis, rounding)) continue;
    tables[axis.axis] = compute(x.builder(), {axis.to}, [&](const Exprs& i) {
      return table_entry(axis, to_index(rounded(rounding, axis.source(i[0]), axis.scale)));
    });
  }
  return compute(x.builder(), shape, [&](Exprs i) {
    for (const ResizedAxis& axis : axes) {
      const Value table = tables[axis.axis];
      Expr& index = i[axis.axis];
      index = table.defined() ? cast(DType::index, table(index)) : index / cast(DType::index, axis.scale);
    }
    return x(i);
  });
}

/// For each tap and output position of one axis: the element that it reads, and its weight.
struct Taps {
  Value sources;
  Value weights;
};

Taps taps_for(Builder& graph, const ResizedAxis& axis, const Resizing& how) {
  const DType real = axis.scale.dtype();
  const Filter filter = how.mode == Interpolation::cubic ? cubic_filter(how.cubic_slope) : linear_filter();
  // Antialiasing widens the filter as much as the axis shrinks.
  const Expr sharpness = how.antialiases ? select(axis.to > 0, min(axis.scale, 1), 1) : cast(real, 1);
  const Expr radius = size_from(graph, ceil(filter.radius / sharpness));
  const Shape shape{2 * radius, axis.to};

  const auto base = [&](const Exprs& i) { return floor(axis.source(i[1])); };
  const auto step = [&](const Exprs& i) { return i[0] + 1 - radius; };
  const Value weights = compute(graph, shape, [&](const Exprs& i) {
    const Expr weight = filter.weight(abs(axis.source(i[1]) - base(i) - cast(real, step(i))) * sharpness);
    const Expr source = to_index(base(i)) + step(i);
    return how.excludes_outside ? select(source >= 0 && source < axis.from, weight, 0) : weight;
  });
  // A tap without weight stays at the centre, so that it does not spread a neighbour's NaN.
  const Value sources = compute(graph, shape, [&](const Exprs& i) {
    return table_entry(axis, to_index(base(i)) + select(eq(weights(i), 0), 0, step(i)));
  });
  return {sources,
          how.antialiases || how.excludes_outside ? weights / reduce(Op::add, weights, {0}) : weights};
}

Value resize_filtered(Value x, const Axes& axes, const Resizing& how, DType real) {
  Shape shape = x.shape();
  Shape window;
  std::vector<Taps> taps;
  for (const ResizedAxis& axis : axes) {
    shape[axis.axis] = axis.to;
    window.push_back(taps.emplace_back(taps_for(x.builder(), axis, how)).weights.dim(0));
  }
  const Value y = compute(x.builder(), shape, [&](const Exprs& i) {
    return reduce(Op::add, window, [&](const Exprs& tap) {
      Exprs source = i;
      for (size_t k = 0; k < axes.size(); ++k)
        source[axes[k].axis] = cast(DType::index, taps[k].sources(tap[k], i[axes[k].axis]));
      Expr term = cast(real, x(source));
      for (size_t k = 0; k < axes.size(); ++k) term = term * taps[k].weights(tap[k], i[axes[k].axis]);
      return term;
    });
  });
  const DType dtype = x.dtype();
  return is_integer(dtype) ? map(y, [&](Expr value) { return saturated(dtype, value); }) : cast(dtype, y);
}

Value with_extrapolation(Value y, const Axes& axes, float fill) {
  return compute(y.builder(), y.shape(), [&](const Exprs& i) {
    Expr is_inside = true;
    for (const ResizedAxis& axis : axes) {
      const Expr point = axis.source(i[axis.axis]);
      is_inside = is_inside && point >= 0 && point <= cast(point.dtype(), axis.from - 1);
    }
    return select(is_inside, y(i), cast(y.dtype(), fill));
  });
}

}  // namespace

Value resize(Value x, const Resizing& how) {
  const bool is_nearest = how.mode == Interpolation::nearest;
  // Nearest takes float32, the type of the scales: in it, 3 / 0.6 is the 5 that was meant.
  const bool is_wide = !is_nearest && x.dtype() != DType::float32 && size_of(x.dtype()) >= 4;
  const DType real = is_wide ? DType::float64 : DType::float32;
  const Axes axes = resized_axes(x, how, real);
  if (axes.empty()) return x;
  const Value y = is_nearest ? resize_nearest(x, axes, how.rounding) : resize_filtered(x, axes, how, real);
  return how.rule == CoordinateRule::tf_crop_and_resize ? with_extrapolation(y, axes, how.fill) : y;
}

}  // namespace ingot
