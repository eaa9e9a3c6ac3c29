// The activations that other operators contain.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

Value exact_gelu(Value x);
Value tanh_gelu(Value x);
Value log_softmax(Value x, const std::vector<int64_t>& axes);

}  // namespace ingot
