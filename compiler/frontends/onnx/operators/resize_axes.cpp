#include <algorithm>
#include <cmath>

#include "compiler/frontends/onnx/operators/layer.hpp"
#include "compiler/frontends/onnx/operators/resize.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/quantized/quantized.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using Axes = std::vector<ResizedAxis>;

enum class AspectPolicy : uint8_t { stretch, not_larger, not_smaller };

/// Before opset 13, an empty tensor stood for an input that is left out.
bool is_given(const OnnxNode& node, size_t position) {
  return node.has_input(position) && element_count(node.input(position).shape()) != 0;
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

void apply_scales(Axes& axes, Value scales, DType real) {
  const Exprs factors = reals_in(scales, axes.size(), real, "scales");
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].scale = factors[i];
    axes[i].to = scaled_size(scales.builder(), axes[i].from, factors[i]);
  }
}

void apply_sizes(Axes& axes, const OnnxNode& node, AspectPolicy policy, DType real) {
  const Exprs sizes = sizes_in(require_shape(node.input(3), {axes.size()}, "sizes"));
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& axis = axes[i];
    axis.to = node.graph().dimension(sizes[i]);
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
    axis.to = size_from(node.graph(), floor(common * cast(real, axis.from) + 0.5));
  }
}

Value scales_of(const OnnxNode& node, DType real) {
  if (node.opset() >= 9) return node.input(node.opset() >= 11 ? 2 : 1);
  const auto scales = node.attr<std::vector<float>>("scales");
  return literal(node.graph(), real, {scales.size()}, Exprs(scales.begin(), scales.end()));
}

CoordinateRule rule_of(const OnnxNode& node) {
  if (node.opset() < 11) return CoordinateRule::asymmetric;
  return choice_attr<CoordinateRule>(
      node, "coordinate_transformation_mode",
      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
       "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

}  // namespace

Expr ResizedAxis::source(Expr position) const {
  const DType real = scale.dtype();
  const Expr at = cast(real, position);
  const Expr last = cast(real, from - 1);
  const Expr steps = cast(real, max(to - 1, 1));
  const Expr centred = (at + 0.5) / scale - 0.5;
  switch (rule) {
    case CoordinateRule::half_pixel: return centred;
    case CoordinateRule::half_pixel_symmetric: return (cast(real, 2 * position + 1 - to) / scale + last) / 2;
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

Expr size_from(Builder& graph, Expr whole) {
  return graph.dimension(graph.size_at(scalar(graph, DType::int64, saturated(DType::int64, whole)), 0));
}

std::vector<ResizedAxis> resized_axes(const OnnxNode& node, DType real) {
  const Value x = node.input(0);
  const CoordinateRule rule = rule_of(node);
  const Ints listed = node.attr("axes", first_integers(x.rank()));
  distinct_axes(listed, x.rank());
  Axes axes;
  for (const int64_t axis : listed) axes.push_back({.axis = x.axis(axis), .rule = rule, .from = x.dim(axis)});

  const auto policy =
      choice_attr<AspectPolicy>(node, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (is_given(node, 3)) {
    if (is_given(node, 2)) refuse("it has both scales and sizes");
    apply_sizes(axes, node, policy, real);
  } else {
    apply_scales(axes, scales_of(node, real), real);
  }
  if (rule == CoordinateRule::tf_crop_and_resize) {
    const Exprs region = reals_in(node.input(1), 2 * axes.size(), real, "roi");
    for (size_t i = 0; i < axes.size(); ++i) {
      axes[i].crop_start = region[i];
      axes[i].crop_end = region[axes.size() + i];
    }
  } else {
    node.ignore_input(1);  // only cropping has a use for the region
  }
  std::erase_if(axes, [](const ResizedAxis& axis) {
    return axis.to == axis.from &&
           (eq(axis.scale, 1) && eq(axis.crop_start, 0) && eq(axis.crop_end, 1)) == true;
  });
  for (const ResizedAxis& axis : axes) {
    node.graph().require(axis.from > 0 || eq(axis.to, 0), "an empty axis cannot be resized to {}", {axis.to});
  }
  std::ranges::sort(axes, {}, &ResizedAxis::axis);
  return axes;
}

}  // namespace ingot
