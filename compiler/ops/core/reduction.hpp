// Reductions over axes, and the normalisations made of them. The reduced axes stay, with size 1.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// `combiner` is add, mul, min or max. No axes means no reduction.
Value reduce(Op combiner, Value x, std::vector<int64_t> axes);
Value mean(Value x, const std::vector<int64_t>& axes);
Value softmax(Value x, const std::vector<int64_t>& axes);

/// The axes of `x` from `first` to the last.
std::vector<int64_t> axes_from(Value x, int64_t first);

}  // namespace ingot
