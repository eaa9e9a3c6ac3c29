// Activations, of float32 or float64. They keep their accuracy near zero, and do not overflow on the way.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

Value leaky_relu(Value x, float slope);
Value thresholded_relu(Value x, float threshold);
/// Below zero, it is alpha (e^(x / width) - 1).
Value elu(Value x, float alpha, float width = 1);
Value hard_sigmoid(Value x, float slope, float offset);
Value hard_swish(Value x);
/// x sigmoid(alpha x)
Value swish(Value x, float alpha = 1);
Value softplus(Value x);
/// alpha softplus(beta x)
Value parametric_softplus(Value x, float alpha, float beta);
/// alpha tanh(beta x)
Value scaled_tanh(Value x, float alpha, float beta);
Value softsign(Value x);
Value exact_gelu(Value x);
Value tanh_gelu(Value x);

Value log_softmax(Value x, const std::vector<int64_t>& axes);
/// 1 at the first maximum over `axes`, which are consecutive and not negative, and 0 elsewhere.
Value hardmax(Value x, const std::vector<int64_t>& axes);

}  // namespace ingot
