// One step of attention over a cache of keys and values, which each sample fills to its own length.
// A tensor may be left undefined, but for the two that say where the new tokens lie.
#pragma once

#include "compiler/ops/nn/attention.hpp"

namespace ingot {

struct CachedAttention {
  DType dtype = DType::float32;  ///< of the cache
  Value past_keys;               ///< as heads; empty if undefined
  Value past_values;
  Value total_length;    ///< one integer: no sample is longer after the step
  Value last_positions;  ///< of each sample's last token after the step
  /// How many of each sample's new tokens are not padding. Without it, only a prompt may have padding.
  Value token_counts;

  bool is_causal = true;
  std::optional<int64_t> window;  ///< how many tokens a query sees, itself included
  bool slides = false;            ///< whether the cache may drop what has left the window
  std::optional<float> scale;
  float softcap = 0;
  Value bias;   ///< added to the scores, with a column for each position in the text
  Value sinks;  ///< one more score for each head, whose share of the weight goes to no value

  Value cosines;  ///< [positions, pairs], to rotate the queries and the new keys by
  Value sines;
  Value positions;  ///< of the new tokens, in place of those in the cache
  bool is_interleaved = false;
};

/// The result as heads, and the cache's keys and values after the step. Zeros follow the new entries.
Values cached_attention(const Heads& heads, const CachedAttention& step);

}  // namespace ingot
