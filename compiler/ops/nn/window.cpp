#include "compiler/ops/nn/window.hpp"

#include "compiler/ops/core/basics.hpp"

namespace ingot {

PaddedWindow slide_window(Builder& graph, const Shape& image, const WindowSpec& spec) {
  const size_t rank = image.size();
  if (spec.kernel.size() != rank)
    refuse("the window is {}-D, but the input is {}-D", spec.kernel.size(), rank);
  const Ints& pads = spec.pads;
  PaddedWindow result;
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis axis{spec.kernel[i], spec.strides[i], spec.dilations[i], pads[i]};
    Expr pad_after = pads[rank + i];
    if (spec.keeps_size()) {
      axis.positions = ceil_div(image[i], axis.stride);
      const Expr total = max((axis.positions - 1) * axis.stride + axis.span() - image[i], 0);
      axis.pad_before = spec.first_pad(total);
      pad_after = total - axis.pad_before;
      // Some converters write both, or zeros for the pads.
      if (pads != Ints(2 * rank, 0)) {
        graph.require(eq(axis.pad_before, pads[i]) && eq(pad_after, pads[rank + i]),
                      "pads contradicts auto_pad, which pads axis {} by {} and {}",
                      {i + 2, axis.pad_before, pad_after});
      }
    } else if (const Expr room = axis.pad_before + image[i] + pad_after - axis.span(); spec.rounds_up) {
      // The extra window counts only if it starts before the padding at the end.
      const Expr last = ceil_div(room, axis.stride);
      axis.positions = last + select(last * axis.stride < axis.pad_before + image[i], 1, 0);
    } else {
      axis.positions = room / axis.stride + 1;
    }
    graph.require(axis.positions >= 0, "a window that spans {} does not fit in a size of {}",
                  {axis.span(), image[i]});
    axis.positions = graph.dimension(axis.positions);
    result.window.push_back(axis);
    result.pads_after.push_back(pad_after);
  }
  return result;
}

Shape spatial_shape(Value x) {
  if (x.rank() < 3) refuse("a tensor has rank {}, so it has no axes after its batch and channels", x.rank());
  return part_of(x.shape(), 2);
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

Value with_channels_first(Value x, bool has_channels_last, const std::function<Value(Value)>& layer) {
  return has_channels_last ? move_axis(layer(move_axis(x, -1, 1)), 1, -1) : layer(x);
}

}  // namespace ingot
