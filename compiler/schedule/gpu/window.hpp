#pragma once

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot::gpu {

/// The element of a convolution's input under one tap of its window, or zero in the padding. `pixel` is the
/// image and then the position in the output.
inline Expr under_window(Lowering& lowering, const Node& conv, const Exprs& pixel, Expr channel,
                         const Exprs& tap) {
  const Window& window = conv.as<primitive::Conv>()->window;
  const Shape& input = lowering.graph.shape(conv.inputs[0]);
  Exprs indices{pixel[0], channel};
  Expr is_inside = true;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const Expr source = indices.emplace_back(window[axis].source(pixel[axis + 1], tap[axis]));
    is_inside = is_inside && source >= 0 && source < input[axis + 2];
  }
  const Expr element = predicated(lowering.read({conv.inputs[0], indices}), is_inside);
  const bool is_masked =
      element.is(Op::load) || (element.is(Op::cast) && element[0].is(Op::load));  // so zero
  return is_masked ? element : select(is_inside, element, 0);
}

}  // namespace ingot::gpu
