#include "compiler/onnx/operators/layer.hpp"

#include "compiler/ops/elementwise.hpp"
#include "compiler/ops/movement.hpp"
#include "compiler/support/error.hpp"

namespace ingot {

Value as_real(Value x) {
  if (!is_float(x.dtype())) refuse("a tensor is {} where floats are needed", name_of(x.dtype()));
  return is_half(x.dtype()) ? cast(DType::float32, x) : x;
}

Value with_rank(Value x, int64_t rank, std::string_view what) {
  if (x.rank() != rank) refuse("{} must have rank {}, not {}", what, rank, x.rank());
  return x;
}

Value with_shape(Value x, const Shape& shape, std::string_view what) {
  with_rank(x, std::ssize(shape), what);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!shape[axis].defined()) continue;
    x.builder().require(eq(x.dim(axis), shape[axis]),
                        fmt::format("axis {} of {} has size {{}} where {{}} is needed", axis, what),
                        {x.dim(axis), shape[axis]});
  }
  return x;
}

Value along_axis(Value vector, Value x, int64_t axis) {
  Shape shape(x.rank() - x.axis(axis), 1);
  shape[0] = x.dim(axis);
  return reshape(with_shape(vector, {shape[0]}, "a parameter"), shape);
}

Value plus_bias(Value x, const OnnxNode& node, size_t position, int64_t axis) {
  return node.has_input(position) ? x + along_axis(node.input(position), x, axis) : x;
}

}  // namespace ingot
