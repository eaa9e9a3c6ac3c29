// The parts that the attention operators are made of. Heads are [batch, heads, sequence, width], and scores
// are [batch, heads, queries, keys].
#pragma once

#include "compiler/frontends/onnx/graph/node.hpp"

namespace ingot {

struct Heads {
  Value query;
  Value key;
  Value value;
};

/// From [batch, sequence, heads * width], and back.
Value split_heads(Value x, Expr heads);
Value merge_heads(Value x);

/// The scaled products of queries and keys. Neighbouring query heads share a key head if there are fewer of
/// those. The usual scale is 1 / sqrt(width).
Value attention_scores(Value query, Value key, std::optional<float> scale);
/// The scale of one of ONNX Runtime's operators, for which 0 stands for the usual one.
std::optional<float> nonzero_scale(const OnnxNode& node);
/// `scores` bent to stay within `cap` of 0, unless `cap` is 0.
Value soft_capped(Value scores, float cap);
/// The sums of `value` that `weights` ask for.
Value attend(Value weights, Value value);

/// To add to `scores`: 0 where a query may see a key and minus infinity elsewhere. `is_visible` takes the
/// sample, the query and the key, but the sample is 0 unless `varies_by_sample`.
Value visibility_bias(Value scores, bool varies_by_sample,
                      const std::function<Expr(Expr, Expr, Expr)>& is_visible);

/// Turns pairs of elements at the start of each head by angles that are given as [batch, sequence, pairs]. A
/// pair is two neighbours if `is_interleaved`, and otherwise has one element in each half.
Value rotate(Value heads, Value cosines, Value sines, bool is_interleaved);
/// The rows of `table` at `positions`, none of which may be negative.
Value rows_at(Value table, Value positions);

Values group_query_attention(OnnxNode& node);
Values linear_attention(OnnxNode& node);

}  // namespace ingot
