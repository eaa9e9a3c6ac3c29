#include "compiler/frontends/onnx/operators/resize.hpp"

#include "compiler/frontends/onnx/operators/interpolation.hpp"
#include "compiler/frontends/onnx/operators/layer.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/reduction.hpp"
#include "compiler/ops/quantized/quantized.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using Axes = std::vector<ResizedAxis>;

enum class Mode : uint8_t { nearest, linear, cubic };
enum class Rounding : uint8_t { prefer_floor, prefer_ceil, floor, ceil, before_opset_11 };

Mode mode_of(const OnnxNode& node) {
  if (node.opset() < 11 && node.attr("mode", "") == "bilinear") return Mode::linear;
  return choice_attr<Mode>(node, "mode", {"nearest", "linear", "cubic"});
}

Rounding rounding_of(const OnnxNode& node) {
  if (node.opset() < 11) return Rounding::before_opset_11;
  return choice_attr<Rounding>(node, "nearest_mode",
                               {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
}

Expr rounded(Rounding rounding, Expr point, Expr scale) {
  const Expr below = floor(point);
  switch (rounding) {
    case Rounding::prefer_floor: return select(point - below > 0.5, below + 1, below);
    case Rounding::prefer_ceil: return select(point - below >= 0.5, below + 1, below);
    case Rounding::floor: return below;
    case Rounding::ceil: return ceil(point);
    case Rounding::before_opset_11: return select(scale < 1, ceil(point), below);
  }
  bug("unknown rounding");
}

/// A position in the input, as the tables hold it.
Expr table_entry(const ResizedAxis& axis, Expr index) {
  return cast(DType::int32, clamp(index, 0, axis.from - 1));
}

/// Whether the nearest element to output i is simply i / scale, for a whole scale.
bool only_repeats(const ResizedAxis& axis, Rounding rounding) {
  if (eq(axis.scale, floor(axis.scale)) != true || axis.to != axis.from * cast(DType::index, axis.scale)) {
    return false;
  }
  switch (axis.rule) {
    case CoordinateRule::half_pixel:
    case CoordinateRule::half_pixel_symmetric:
    case CoordinateRule::pytorch_half_pixel:
      return rounding == Rounding::prefer_floor || rounding == Rounding::prefer_ceil;
    case CoordinateRule::asymmetric:
    case CoordinateRule::tf_half_pixel_for_nn:
      return rounding == Rounding::floor || rounding == Rounding::before_opset_11;
    default: return false;
  }
}

Value resize_nearest(Value x, const Axes& axes, Rounding rounding) {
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

struct Filtering {
  Filter filter;
  bool antialiases = false;
  bool excludes_outside = false;
};

Filtering filtering_of(const OnnxNode& node, Mode mode) {
  const float coefficient = node.attr("cubic_coeff_a", -0.75F);
  return {mode == Mode::cubic ? cubic_filter(coefficient) : linear_filter(), node.flag("antialias"),
          node.flag("exclude_outside")};
}

Taps taps_for(Builder& graph, const ResizedAxis& axis, const Filtering& filtering) {
  const DType real = axis.scale.dtype();
  const Filter& filter = filtering.filter;
  const bool antialiases = filtering.antialiases;
  const bool excludes_outside = filtering.excludes_outside;
  // Antialiasing widens the filter as much as the axis shrinks.
  const Expr sharpness = antialiases ? select(axis.to > 0, min(axis.scale, 1), 1) : cast(real, 1);
  const Expr radius = size_from(graph, ceil(filter.radius / sharpness));
  const Shape shape{2 * radius, axis.to};

  const auto base = [&](const Exprs& i) { return floor(axis.source(i[1])); };
  const auto step = [&](const Exprs& i) { return i[0] + 1 - radius; };
  const Value weights = compute(graph, shape, [&](const Exprs& i) {
    const Expr weight = filter.weight(abs(axis.source(i[1]) - base(i) - cast(real, step(i))) * sharpness);
    const Expr source = to_index(base(i)) + step(i);
    return excludes_outside ? select(source >= 0 && source < axis.from, weight, 0) : weight;
  });
  // A tap without weight stays at the centre, so that it does not spread a neighbour's NaN.
  const Value sources = compute(graph, shape, [&](const Exprs& i) {
    return table_entry(axis, to_index(base(i)) + select(eq(weights(i), 0), 0, step(i)));
  });
  return {sources, antialiases || excludes_outside ? weights / reduce(Op::add, weights, {0}) : weights};
}

Value filter_along(Value x, const ResizedAxis& axis, const Taps& taps) {
  constexpr int64_t most_unrolled = 4;
  const Expr count = taps.weights.dim(0);
  Shape shape = x.shape();
  shape[axis.axis] = axis.to;
  return compute(x.builder(), shape, [&](const Exprs& i) {
    const auto term = [&](Expr tap) {
      Exprs source = i;
      source[axis.axis] = cast(DType::index, taps.sources(tap, i[axis.axis]));
      return x(source) * taps.weights(tap, i[axis.axis]);
    };
    if (count.as_integer().value_or(INT64_MAX) > most_unrolled) return sum(count, term);
    Expr total = term(0);
    for (int64_t tap = 1; Expr(tap) != count; ++tap) total = total + term(tap);
    return total;
  });
}

/// One axis at a time. The innermost, which has to gather, goes first, while an enlarged image is still
/// small.
Value resize_filtered(Value x, const Axes& axes, const Filtering& filtering, DType real) {
  const DType dtype = x.dtype();
  Value y = cast(real, x);
  for (size_t i = axes.size(); i-- > 0;)
    y = filter_along(y, axes[i], taps_for(x.builder(), axes[i], filtering));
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

Value resize(OnnxNode& node) {
  const Value x = node.input(0);
  const Mode mode = mode_of(node);
  // Nearest takes float32, the type of the scales: in it, 3 / 0.6 is the 5 that was meant.
  const bool is_wide = mode != Mode::nearest && x.dtype() != DType::float32 && size_of(x.dtype()) >= 4;
  const DType real = is_wide ? DType::float64 : DType::float32;
  const Axes axes = resized_axes(node, real);
  const Rounding rounding = rounding_of(node);
  const Filtering filtering = filtering_of(node, mode);
  const float fill = node.attr("extrapolation_value", 0.0F);
  if (axes.empty()) return x;
  const Value y =
      mode == Mode::nearest ? resize_nearest(x, axes, rounding) : resize_filtered(x, axes, filtering, real);
  return axes[0].rule == CoordinateRule::tf_crop_and_resize ? with_extrapolation(y, axes, fill) : y;
}

}  // namespace ingot
