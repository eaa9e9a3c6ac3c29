// Checks and conversions for the operands of neural network layers.
#pragma once

#include <initializer_list>

#include "compiler/onnx/node.hpp"

namespace ingot {

/// `x` in the type that its arithmetic happens in. Refuses a tensor that is not of floats.
Value as_real(Value x);

/// The nearest integer of type `dtype`, with ties to even. NaN gives the lowest.
Expr saturated(DType dtype, Expr real);

/// For `with_shape`: any size will do.
inline const Expr any_size;

/// Refuses `x`, now or at run time, unless it has this shape.
Value with_shape(Value x, Shape shape, const std::string& what);
Value with_rank(Value x, int64_t rank, std::string_view what);

/// Refuses `x` unless it broadcasts to `shape`, and leaves it as small as it is.
Value broadcastable(Value x, const Shape& shape, std::string_view what);
/// The one element of a tensor of any rank, as a scalar.
Value single(Value x, std::string_view what);
Value integers(Value x, std::string_view what);

/// An attribute that must be at least 1.
int64_t count_attr(const OnnxNode& node, std::string_view name, std::optional<int64_t> fallback = {});
/// Which of `choices` a string attribute is. The first is the default.
size_t choice_index(const OnnxNode& node, std::string_view name,
                    std::initializer_list<std::string_view> choices);
/// The same, for an enumeration that lists the choices in order.
template <class Enum>
Enum choice_attr(const OnnxNode& node, std::string_view name,
                 std::initializer_list<std::string_view> choices) {
  return static_cast<Enum>(choice_index(node, name, choices));
}

/// A vector with an entry for each index of `axis` in `x`, shaped to broadcast against `x`.
Value along_axis(Value vector, Value x, int64_t axis);

/// `layer`, which works on [batch, channels, ...], applied to an `x` that may be [batch, ..., channels].
Value with_channels_first(Value x, bool has_channels_last, const std::function<Value(Value)>& layer);

/// `x` plus the vector at input `position` along `axis`, if the node has that input.
Value plus_bias(Value x, const OnnxNode& node, size_t position, int64_t axis);

}  // namespace ingot
