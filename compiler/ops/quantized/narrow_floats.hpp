// Constants of real numbers in types narrower than float32.
#pragma once

#include <optional>
#include <span>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// Each element as the nearest of `dtype`, which is a float type.
Tensor rounded_to(DType dtype, const Tensor& tensor);

/// The float32 tensor as float16, bfloat16 or uint8, if that changes none of its elements.
std::optional<Tensor> held_exactly(DType dtype, const Tensor& tensor);

/// Whether all are whole multiples of a small power of two, as those of a count or of a binomial blur are.
/// Their plain sum over a mask is exact, and a model may rely on that.
bool gives_exact_sums(std::span<const float> weights);

/// A 16-bit constant as float32. Unlike a cast of it, this is a node even if the constant is small.
Value widened_constant(Builder& graph, Tensor halves);

}  // namespace ingot
