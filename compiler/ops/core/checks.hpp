// Checks on operands. Each refuses now what is wrong already, leaves free sizes to be checked at run time,
// and gives its operand back. `what` names the operand in the message.
#pragma once

#include <string_view>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

using Ints = std::vector<int64_t>;

/// For `require_shape`: any size will do.
inline const Expr any_size;

Value require_shape(Value x, const Shape& shape, const std::string& what);
Value expect_rank(Value x, int64_t rank, std::string_view what);
Value expect_type(Value x, DType dtype, std::string_view what);
Value integers(Value x, std::string_view what);
/// Refuses `x` unless it broadcasts to `shape`, and leaves it as small as it is.
Value broadcastable(Value x, const Shape& shape, std::string_view what);
/// The one element of a tensor of any rank, as a scalar.
Value single(Value x, std::string_view what);
/// A tensor of floats, in the type that its arithmetic happens in.
Value as_real(Value x);

/// How many of `channels` each group has.
Expr channels_per_group(Builder& graph, Expr channels, int64_t groups);

}  // namespace ingot
