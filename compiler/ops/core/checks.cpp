#include "compiler/ops/core/checks.hpp"

#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"

namespace ingot {

Value require_shape(Value x, const Shape& shape, const std::string& what) {
  expect_rank(x, std::ssize(shape), what);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (shape[axis] == any_size) continue;
    x.builder().require(eq(x.dim(axis), shape[axis]), "axis {} of " + what + " must have size {}, not {}",
                        {axis, shape[axis], x.dim(axis)});
  }
  return x;
}

Value expect_rank(Value x, int64_t rank, std::string_view what) {
  if (x.rank() != rank) refuse("{} must have rank {}, not {}", what, rank, x.rank());
  return x;
}

Value expect_type(Value x, DType dtype, std::string_view what) {
  if (x.dtype() != dtype) refuse("{} must be {}, not {}", what, name_of(dtype), name_of(x.dtype()));
  return x;
}

Value integers(Value x, std::string_view what) {
  if (!is_integer(x.dtype())) refuse("{} must be integers, not {}", what, name_of(x.dtype()));
  return x;
}

Value broadcastable(Value x, const Shape& shape, std::string_view what) {
  if (x.rank() > std::ssize(shape)) {
    refuse("{} must have rank {} or less, not {}", what, shape.size(), x.rank());
  }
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

Value as_real(Value x) {
  if (!is_float(x.dtype())) refuse("a tensor is {} where floats are needed", name_of(x.dtype()));
  return is_half(x.dtype()) ? cast(DType::float32, x) : x;
}

Expr channels_per_group(Builder& graph, Expr channels, int64_t groups) {
  graph.require(eq(channels % groups, 0), "{} channels do not divide into {} groups", {channels, groups});
  return channels / groups;
}

}  // namespace ingot
