#include "compiler/onnx/operators/layer.hpp"

#include <algorithm>

#include "compiler/onnx/operators/operands.hpp"
#include "compiler/ops/elementwise.hpp"
#include "compiler/ops/movement.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {

Value as_real(Value x) {
  if (!is_float(x.dtype())) refuse("a tensor is {} where floats are needed", name_of(x.dtype()));
  return is_half(x.dtype()) ? cast(DType::float32, x) : x;
}

Expr saturated(DType dtype, Expr real) {
  const Expr lowest(dtype, lowest_of(dtype));
  const Expr highest(dtype, highest_of(dtype));
  const Expr low = cast(real.dtype(), lowest);
  const Expr high = cast(real.dtype(), highest);
  const Expr raised = select(real > low, round(real), low);
  if (size_of(dtype) < size_of(real.dtype())) return cast(dtype, select(raised < high, raised, high));
  // Here `high` has been rounded up, out of the range.
  return select(raised < high, cast(dtype, select(raised < high, raised, low)), highest);
}

Value with_rank(Value x, int64_t rank, std::string_view what) {
  expect_rank(x, rank, what);
  return x;
}

Value with_shape(Value x, Shape shape, const std::string& what) {
  expect_rank(x, std::ssize(shape), what);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (shape[axis] == any_size) shape[axis] = x.dim(axis);
  }
  require_shape(x, shape, what);
  return x;
}

Value broadcastable(Value x, const Shape& shape, std::string_view what) {
  if (x.rank() > std::ssize(shape))
    refuse("{} must have rank {} or less, not {}", what, shape.size(), x.rank());
  for (int64_t axis = -x.rank(); axis < 0; ++axis) {
    const Expr wanted = shape.end()[axis];
    x.builder().require(eq(x.dim(axis), wanted) || eq(x.dim(axis), 1),
                        fmt::format("the size {{}} of {} does not broadcast to {{}}", what),
                        {x.dim(axis), wanted});
  }
  return x;
}

Value single(Value x, std::string_view what) {
  const Expr count = element_count(x.shape());
  x.builder().require(eq(count, 1), fmt::format("{} must have one element, not {{}}", what), {count});
  return reshape(x, {});
}

Value integers(Value x, std::string_view what) {
  if (!is_integer(x.dtype())) refuse("{} must be integers, not {}", what, name_of(x.dtype()));
  return x;
}

int64_t count_attr(const OnnxNode& node, std::string_view name, std::optional<int64_t> fallback) {
  const int64_t count = fallback ? node.attr(name, *fallback) : node.attr<int64_t>(name);
  if (count < 1 || count > INT32_MAX) refuse("{} is {}, but must be from 1 to {}", name, count, INT32_MAX);
  return count;
}

size_t choice_index(const OnnxNode& node, std::string_view name,
                    std::initializer_list<std::string_view> choices) {
  const std::string given = node.attr(name, "");
  if (given.empty()) return 0;
  const auto* found = std::ranges::find(choices, given);
  if (found == choices.end())
    refuse("{} is {}, but must be one of {}", name, in_quotes(given), join(choices, ", "));
  return found - choices.begin();
}

Value along_axis(Value vector, Value x, int64_t axis) {
  Shape shape(x.rank() - x.axis(axis), 1);
  shape[0] = x.dim(axis);
  return reshape(with_shape(vector, {shape[0]}, "a parameter"), shape);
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
