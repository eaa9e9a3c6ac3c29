// One step of attention over a cache of keys and values, which each sample fills to its own length.
// A tensor may be left undefined, but for the two that say where the new tokens lie.
#pragma once

#include "compiler/ops/nn/attention.hpp"
#include "compiler/ops/nn/quantized_cache.hpp"

namespace ingot {

struct CachedAttention {
  DType dtype = DType::float32;  ///< of the results, and of a cache that is not quantized
  Value past_keys;               ///< as heads; empty if undefined
  Value past_values;
  std::optional<CacheQuantization> key_quantization;
  std::optional<CacheQuantization> value_quantization;
  Value total_length;             ///< one integer: no sample is longer after the step
  Value last_positions;           ///< of each sample's last token after the step
  std::string_view lengths_name;  ///< what messages call those
  /// How many of each sample's new tokens are not padding. Without it, only a prompt may have padding.
  Value token_counts;

  bool is_causal = true;
  std::optional<int64_t> window;  ///< how many tokens a query sees, itself included
  bool slides = false;            ///< whether the cache may drop what has left the window
  std::optional<float> scale;
  float softcap = 0;
  Value bias;   ///< added to the scores, with a column for each position in the text
  Value sinks;  ///< one more score for each head, whose share of the weight goes to no value
  /// [layouts, blocks, blocks]: whether a block of queries sees a block of keys. The heads take the layouts
  /// in turn.
  Value block_mask;
  int64_t block_size = 1;

  Value cosines;  ///< [positions, pairs], to rotate the queries and the new keys by
  Value sines;
  Value positions;  ///< of the new tokens, in place of those in the cache
  bool is_interleaved = false;
};

struct AttentionStep {
  Value result;  ///< as heads
  Value keys;    ///< the cache after the step. Zeros follow the new entries.
  Value values;
  /// Before and after the softmax, with 0 for a key that is not seen. A column is a row of the cache.
  Value scores;
  Value weights;
};

/// `heads` has a key and a value for each query, or none at all if the cache holds them already.
AttentionStep cached_attention(const Heads& heads, const CachedAttention& step);

/// A `block_mask` from compressed sparse rows. For each layout, `row_starts` says where each row's blocks
/// start in `columns`, and then where the last row's end.
Value block_mask_from_rows(Value row_starts, Value columns);

}  // namespace ingot
