#include "compiler/frontends/onnx/operators/window.hpp"

#include "compiler/frontends/onnx/operators/layer.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {

Shape spatial_shape(Value x) {
  if (x.rank() < 3) refuse("a tensor has rank {}, so it has no axes after its batch and channels", x.rank());
  return part_of(x.shape(), 2);
}

Ints axis_attr(const OnnxNode& node, std::string_view name, size_t count, int64_t least) {
  Ints values = node.attr(name, Ints{});
  if (values.empty()) values.assign(count, least);
  if (values.size() != count) refuse("{} is {}, but its length must be {}", name, list_text(values), count);
  for (const int64_t value : values) {
    if (value < least || value > INT32_MAX) {
      refuse("{} is {}, but each must be from {} to {}", name, list_text(values), least, INT32_MAX);
    }
  }
  return values;
}

AutoPad auto_pad_of(const OnnxNode& node) {
  if (node.attr("auto_pad", "").empty()) return AutoPad::none;
  return choice_attr<AutoPad>(node, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

PaddedWindow slide_window(const OnnxNode& node, const Shape& image, const Shape& kernel, bool rounds_up) {
  const size_t rank = image.size();
  if (kernel.size() != rank) refuse("the window is {}-D, but the input is {}-D", kernel.size(), rank);
  const Ints strides = axis_attr(node, "strides", rank, 1);
  const Ints dilations = axis_attr(node, "dilations", rank, 1);
  const AutoPad rule = auto_pad_of(node);
  const Ints pads = axis_attr(node, "pads", 2 * rank, 0);
  const bool is_padded = pads != Ints(2 * rank, 0);
  if (rule == AutoPad::valid && is_padded) refuse_malformed("it has pads, but auto_pad is VALID");

  PaddedWindow result;
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis axis{kernel[i], strides[i], dilations[i], pads[i]};
    Expr pad_after = pads[rank + i];
    if (rule == AutoPad::same_upper || rule == AutoPad::same_lower) {
      axis.positions = ceil_div(image[i], axis.stride);
      const Expr total = max((axis.positions - 1) * axis.stride + axis.span() - image[i], 0);
      axis.pad_before = (rule == AutoPad::same_upper ? total : total + 1) / 2;
      pad_after = total - axis.pad_before;
      // Some converters write both, or zeros for the pads.
      if (is_padded) {
        node.graph().require(eq(axis.pad_before, pads[i]) && eq(pad_after, pads[rank + i]),
                             "pads contradicts auto_pad, which pads axis {} by {} and {}",
                             {i + 2, axis.pad_before, pad_after});
      }
    } else if (const Expr room = axis.pad_before + image[i] + pad_after - axis.span(); rounds_up) {
      // The extra window counts only if it starts before the padding at the end.
      const Expr last = ceil_div(room, axis.stride);
      axis.positions = last + select(last * axis.stride < axis.pad_before + image[i], 1, 0);
    } else {
      axis.positions = room / axis.stride + 1;
    }
    node.graph().require(axis.positions >= 0, "a window that spans {} does not fit in a size of {}",
                         {axis.span(), image[i]});
    axis.positions = node.graph().dimension(axis.positions);
    result.window.push_back(axis);
    result.pads_after.push_back(pad_after);
  }
  return result;
}

Shape kernel_of(const OnnxNode& node, Value weights) {
  Shape kernel = spatial_shape(weights);
  if (node.attr("kernel_shape", Ints{}).empty()) return kernel;
  const Ints stated = axis_attr(node, "kernel_shape", kernel.size(), 1);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    kernel[axis] = node.graph().require_equal(kernel[axis], stated[axis], "the weights and kernel_shape");
  }
  return kernel;
}

Expr is_within(const Exprs& indices, const Shape& shape) {
  Expr result = true;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    result = result && indices[axis] >= 0 && indices[axis] < shape[axis];
  }
  return result;
}

Shape sizes_of(const Window& window) {
  Shape sizes;
  for (const WindowAxis& axis : window) sizes.push_back(axis.size);
  return sizes;
}

Shape positions_of(const Window& window) {
  Shape positions;
  for (const WindowAxis& axis : window) positions.push_back(axis.positions);
  return positions;
}

}  // namespace ingot
