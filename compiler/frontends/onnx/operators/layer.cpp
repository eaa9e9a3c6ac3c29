#include "compiler/frontends/onnx/operators/layer.hpp"

#include <algorithm>

#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"

namespace ingot {

Value as_real(Value x) {
  if (!is_float(x.dtype())) refuse("a tensor is {} where floats are needed", name_of(x.dtype()));
  return is_half(x.dtype()) ? cast(DType::float32, x) : x;
}

Value along_axis(Value vector, Value x, int64_t axis) {
  Shape shape(x.rank() - x.axis(axis), 1);
  shape[0] = x.dim(axis);
  return reshape(require_shape(vector, {shape[0]}, "a parameter"), shape);
}

Value with_channels_first(Value x, bool has_channels_last, const std::function<Value(Value)>& layer) {
  if (!has_channels_last) return layer(x);
  Ints order = first_integers(x.rank());
  const auto second = order.begin() + x.axis(1);
  std::rotate(second, order.end() - 1, order.end());
  return transpose(layer(transpose(x, order)), inverse_of(order));
}

Value plus_bias(Value x, const OnnxNode& node, size_t position, int64_t axis) {
  return node.has_input(position) ? x + along_axis(node.input(position), x, axis) : x;
}

}  // namespace ingot
