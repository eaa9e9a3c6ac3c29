// Random tensors. Each element is a hash of its position and of a key that the plan draws anew on every
// execution, so the values depend on neither the schedule nor the number of threads.
#pragma once

#include <optional>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// SplitMix64's finaliser, for a uint64_t or a uint64 expression: each input bit affects each output bit.
template <class Word>
Word scrambled(Word x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

// The element type is float32 or float64. Without a seed, the numbers follow from that of the Context.

/// Uniform in [0, 1).
Value random_uniform(Builder& graph, const TensorType& type, std::optional<int64_t> seed);
/// With mean 0 and variance 1.
Value random_normal(Builder& graph, const TensorType& type, std::optional<int64_t> seed);
/// For each row of `logits`, `count` of its columns, as integers of `dtype`, with the chances of its softmax.
Value random_classes(Value logits, Expr count, DType dtype, std::optional<int64_t> seed);

}  // namespace ingot
