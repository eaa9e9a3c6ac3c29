#pragma once

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// Follows `access` through the views and the widenings of 16-bit floats that are inlined.
Access behind_widening(const Lowering& lowering, Access access);

/// A constant, seen through strides.
struct StridedConstant {
  ValueId value = 0;
  Tensor tensor;
  int64_t start = 0;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;

  [[nodiscard]] std::string key() const;
  /// Of the whole tensor, which must hold float32.
  [[nodiscard]] bool is_finite() const;
  /// How far from the first each element along axes `begin` to `end` lies, in row-major order.
  [[nodiscard]] std::vector<int64_t> offsets(size_t begin, size_t end) const;
};
/// The tensor of shape `shape` whose elements are `element`, if that is such a view.
std::optional<StridedConstant> as_strided_constant(const Lowering& lowering, const Shape& shape,
                                                   const std::function<Access(const Exprs&)>& element);
/// The value in float32, if it is such a view of a constant of any width.
std::optional<StridedConstant> as_real_constant(const Lowering& lowering, ValueId value);

}  // namespace ingot
