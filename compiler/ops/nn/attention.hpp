// Attention, and the parts that it is made of. Heads are [batch, heads, sequence, width], and scores are
// [batch, heads, queries, keys]. A tensor among the options may be left undefined.
#pragma once

#include "compiler/ir/graph/builder.hpp"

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

struct AttentionOptions {
  std::optional<float> scale;
  float softcap = 0;
  Value mask;                      ///< of the keys that are seen, or of numbers to add to the scores
  bool may_mask_be_short = false;  ///< then the keys beyond it are hidden
  /// How far a query sees to either side of its own position. Causal attention sees 0 to the right.
  std::optional<int64_t> left_reach;
  std::optional<int64_t> right_reach;
  Expr first_position;  ///< of the queries; if undefined, 0, or where they end with `key_counts`
  Value key_counts;     ///< for each sample; the keys after them are padding
  bool has_softmax_of_doubles = false;
  bool scores_all_keys = false;  ///< whether the stages must cover even the keys that no query sees
};

/// The result, and then the scores at four stages: scaled, capped, masked, and after the softmax. A query
/// that sees no key gives zeros. Halves give float32.
Values attention(const Heads& heads, const AttentionOptions& options);

/// Keeps a matrix for each head, which every token decays, corrects, adds to and then reads. All is float32.
struct LinearAttention {
  Heads heads;
  Value state;  ///< [batch, heads, key width, value width]; zeros if undefined
  Value decay;  ///< the logarithm of the share that stays, as heads; none if undefined
  Value rate;   ///< of the delta rule, as [batch, tokens, heads]; no correction if undefined
  std::optional<float> scale;
  bool keeps_history = false;
};

/// The result, the last state, and perhaps the state after each token.
Values linear_attention(LinearAttention x);

}  // namespace ingot
