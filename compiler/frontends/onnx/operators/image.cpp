#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/nn/resize.hpp"

namespace ingot {
namespace {

Value grid_sample(OnnxNode& node) {
  const auto mode = node.opset() >= 20
                        ? choice_attr<Interpolation>(node, "mode", {"linear", "nearest", "cubic"})
                        : choice_attr<Interpolation>(node, "mode", {"bilinear", "nearest", "bicubic"});
  const auto padding = choice_attr<GridPadding>(node, "padding_mode", {"zeros", "border", "reflection"});
  return grid_sample(node.input(0), node.input(1), mode, padding, node.flag("align_corners"));
}

Value affine_grid(OnnxNode& node) {
  const Shape size = sizes_in(node.input(1));
  if (size.size() != 4 && size.size() != 5) refuse("size has {} entries, but must have 4 or 5", size.size());
  const Value theta =
      require_shape(as_real(node.input(0)), {size[0], size.size() - 2, size.size() - 1}, "theta");
  return affine_grid(theta, part_of(size, 2), node.flag("align_corners"));
}

Value roi_align(OnnxNode& node) {
  const RegionPooling how{
      .bins = {count_attr(node, "output_height", 1), count_attr(node, "output_width", 1)},
      .scale = node.attr("spatial_scale", 1.0F),
      .samples = find_count(node, "sampling_ratio").value_or(0),
      .is_average = choice_index(node, "mode", {"avg", "max"}) == 0,
      .is_centred = node.opset() >= 16 && choice_index(node, "coordinate_transformation_mode",
                                                       {"half_pixel", "output_half_pixel"}) == 0};
  return roi_align(as_real(node.input(0)), as_real(node.input(1)), node.input(2), how);
}

/// Before opset 13, an empty tensor stood for an input that is left out.
bool is_given(const OnnxNode& node, size_t position) {
  return node.has_input(position) && element_count(node.input(position).shape()) != 0;
}

Value scales_of(const OnnxNode& node) {
  if (node.opset() >= 9) return node.input(node.opset() >= 11 ? 2 : 1);
  const auto scales =
      node.opset() < 7 && !node.has_attr("scales")
          ? std::vector{1.0F, 1.0F, node.attr<float>("height_scale"), node.attr<float>("width_scale")}
          : node.attr<std::vector<float>>("scales");
  return literal(node.graph(), DType::float32, {scales.size()}, Exprs(scales.begin(), scales.end()));
}

/// Also Upsample, which Resize was before opset 11.
Value resize(OnnxNode& node) {
  Resizing how{.axes = node.attr("axes", first_integers(node.input(0).rank())),
               .aspect = choice_attr<AspectPolicy>(node, "keep_aspect_ratio_policy",
                                                   {"stretch", "not_larger", "not_smaller"}),
               .rule = CoordinateRule::asymmetric,
               .fill = node.attr("extrapolation_value", 0.0F),
               .mode = Interpolation::linear,
               .rounding = NearestRule::by_scale,
               .cubic_slope = node.attr("cubic_coeff_a", -0.75F),
               .antialiases = node.flag("antialias"),
               .excludes_outside = node.flag("exclude_outside")};
  if (node.opset() >= 11 || node.attr("mode", "") != "bilinear") {
    constexpr std::array modes{Interpolation::nearest, Interpolation::linear, Interpolation::cubic};
    how.mode = modes.at(choice_index(node, "mode", {"nearest", "linear", "cubic"}));
  }
  if (node.opset() >= 11) {
    how.rule = choice_attr<CoordinateRule>(
        node, "coordinate_transformation_mode",
        {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
         "tf_half_pixel_for_nn", "tf_crop_and_resize"});
    how.rounding = choice_attr<NearestRule>(node, "nearest_mode",
                                            {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  }
  if (is_given(node, 3)) {
    if (is_given(node, 2)) refuse("it has both scales and sizes");
    how.sizes = node.input(3);
  } else {
    how.scales = scales_of(node);
  }
  // Only cropping has a use for the region.
  how.crop = how.rule == CoordinateRule::tf_crop_and_resize ? node.input(1) : node.find_input(1);
  return resize(node.input(0), how);
}

// Those that keep halves have coordinates of another type than their data.
constexpr auto operators = std::to_array<Operator>({
    {"AffineGrid", affine_grid},
    {"GridSample", grid_sample, Halves::keep},
    {"Resize", resize, Halves::keep},
    {"RoiAlign", roi_align},
    {"Upsample", resize, Halves::keep},
    {"com.microsoft.GridSample", grid_sample, Halves::keep},
});

}  // namespace

OperatorFamily image_operators() { return {"Images", operators}; }

}  // namespace ingot
