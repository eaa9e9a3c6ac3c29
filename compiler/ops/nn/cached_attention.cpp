#include "compiler/ops/nn/cached_attention.hpp"

#include <limits>

#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/core/indexing.hpp"

namespace ingot {
namespace {

/// Where a step's new tokens lie. The tensors are int64, with an entry for each sample.
struct Placement {
  Expr tokens;         ///< how many queries a sample has
  Expr total;          ///< no sample is longer
  Expr capacity;       ///< of the cache after the step
  Expr is_prompt;      ///< whether nothing is cached yet, and shorter samples are padded at the end
  Value starts;        ///< how many tokens came before the new ones
  Value ends;          ///< the same with the new ones, but without their padding
  Value write_starts;  ///< where the new keys go: the starts, or the ends if there are none
  bool has_counts = false;
  /// If there is one, the cache holds only the latest tokens, and at least so many of them.
  std::optional<int64_t> window;

  [[nodiscard]] Expr start(Expr sample) const { return cast(DType::index, starts(sample)); }
  [[nodiscard]] Expr end(Expr sample) const { return cast(DType::index, ends(sample)); }
  /// Whether the counts leave this one of the new tokens out.
  [[nodiscard]] Expr is_padding(Expr sample, Expr token) const {
    return has_counts ? start(sample) + token >= end(sample) : false;
  }
  /// How many of a sample's first `length` tokens have left the cache by then. A full cache drops all that it
  /// can at once: what leaves room for one token to complete the window.
  [[nodiscard]] Expr evicted(Expr length) const {
    if (!window) return 0;
    const Expr batch = max(capacity - *window + 1, 1);
    return ceil_div(max(length - capacity, 0), batch) * batch;
  }
  /// Where the token in a row of the visible cache lies in its sample's text.
  [[nodiscard]] Expr position(Expr sample, Expr row) const { return evicted(start(sample)) + row; }
};

Placement placement_of(const CachedAttention& step, Expr batch, Expr tokens, Expr new_keys) {
  Builder& graph = step.total_length.builder();
  const auto for_samples = [&](Value x, std::string_view name) {
    return cast(DType::int64, reshape(integers(x, name), {batch}));
  };
  const Value counts =
      step.token_counts.defined() ? for_samples(step.token_counts, "query_seqlens") : Value();
  const Expr given = graph.size_at(single(step.total_length, "total_sequence_length"), 0);
  const Expr cached = step.past_keys.defined() ? step.past_keys.dim(2) : 0;

  Placement placement{
      .tokens = tokens, .has_counts = counts.defined(), .window = step.slides ? step.window : std::nullopt};
  if (placement.window) {
    graph.require(cached >= *placement.window || eq(cached, 0), "a cache of {} cannot hold a window of {}",
                  {cached, *placement.window});
  }
  if (!placement.window || !counts.defined()) {
    graph.require(given >= tokens, "total_sequence_length is {}, but there are {} new tokens",
                  {given, tokens});
  }
  const Expr total = placement.total = graph.dimension(given);
  placement.is_prompt = counts.defined() ? false : eq(total, tokens);
  placement.capacity = graph.dimension(max(placement.window ? *placement.window : total, cached));
  placement.ends = for_samples(step.last_positions, step.lengths_name) + 1;

  const Expr room = counts.defined() ? placement.capacity : total;
  const Expr latest = placement.window ? select(cached > 0, total, 0) : min(cached, room - tokens);
  placement.starts = compute(graph, {batch}, [&](const Exprs& i) {
    const Expr end = placement.end(i[0]);
    const Expr count = counts.defined() ? cast(DType::index, counts(i)) : tokens;
    const Expr start = select(placement.is_prompt, 0, end - count);
    return check(end > 0 && end <= total && count >= 0 && count <= tokens && start >= 0 && start <= latest,
                 cast(DType::int64, max(min(start, latest), 0)),
                 fmt::format("{} {} not fit the cache", step.lengths_name,
                             counts.defined() ? "and query_seqlens do" : "does"));
  });

  placement.write_starts = placement.starts;
  if (new_keys == tokens) return placement;
  const Expr adds_keys = eq(new_keys, tokens);
  const bool may_only_read = !placement.window && !counts.defined();
  graph.require(adds_keys || (may_only_read ? eq(new_keys, 0) : false),
                "there are {} new keys for {} queries", {new_keys, tokens});
  graph.require(adds_keys || total <= cached,
                "total_sequence_length is {}, but the cache holds {} and there are no new keys",
                {total, cached});
  placement.write_starts = compute(graph, {batch}, [&](const Exprs& i) {
    return select(adds_keys, placement.starts(i), cast(DType::int64, clamp(placement.end(i[0]), 0, total)));
  });
  return placement;
}

Value rotated(Value x, const CachedAttention& step, const Placement& placement) {
  if (!step.cosines.defined()) return x;
  const Value given = step.positions.defined()
                          ? broadcast_to(cast(DType::int64, step.positions), {x.dim(0), placement.tokens})
                          : Value();
  const Value positions = compute(x.builder(), {x.dim(0), x.dim(2)}, [&](const Exprs& i) {
    const Expr token = cast(DType::int64, i[1]);
    const Expr position = given.defined() ? select(placement.is_prompt, given(0, 0) + token, given(i))
                                          : placement.starts(i[0]) + token;
    return select(placement.is_padding(i[0], i[1]), 0, position);
  });
  return rotate(x, rows_at(step.cosines, positions), rows_at(step.sines, positions), step.is_interleaved);
}

struct ExtendedCache {
  /// What the step's queries can see. Its first row is the first that was not evicted before the step.
  Value visible;
  Value present;
};

/// `past` and `entries` have the same type.
ExtendedCache extended(Value past, Value entries, const Placement& placement) {
  if (!placement.window) {
    const auto updated = [&](Expr length) {
      return update(past, length, entries, placement.write_starts,
                    {.axis = 2, .cleared_to = placement.total});
    };
    const Value present = updated(placement.capacity);
    // A layer that only reads another's cache seldom gives it out, and must not pay for a copy of it all.
    if (entries.dim(2) == 0) return {updated(placement.total), present};
    // A cache may be much longer than what is in it.
    return {slice(present, 2, 0, placement.total), present};
  }

  // The first queries may need rows that the last ones evict, so those leave only afterwards.
  const auto for_each_sample = [&](const std::function<Expr(Expr start, Expr end)>& row) {
    return compute(past.builder(), placement.starts.shape(), [&](const Exprs& i) {
      return cast(DType::int64, row(placement.start(i[0]), placement.end(i[0])));
    });
  };
  const Value filled = for_each_sample([&](Expr start, Expr) { return start - placement.evicted(start); });
  const Value shifts = for_each_sample(
      [&](Expr start, Expr end) { return min(placement.evicted(start) - placement.evicted(end), 0); });
  const Expr length = min(placement.capacity + entries.dim(2), placement.total);
  const Value visible = update(past, length, entries, filled, {.axis = 2, .cleared_to = length});
  return {visible, update(visible, placement.capacity, visible, shifts,
                          {.axis = 2, .cleared_to = placement.capacity})};
}

/// The same for any types. What is visible comes out as real numbers.
ExtendedCache cache_with(Value past, Value entries, const std::optional<CacheQuantization>& quantization,
                         const CachedAttention& step, const Placement& placement) {
  if (placement.has_counts) {
    // Padding may hold anything, and a weight of 0 does not hide a NaN.
    entries = compute(entries.builder(), entries.shape(), [&](const Exprs& i) {
      return select(placement.is_padding(i[0], i[2]), 0, entries(i));
    });
  }
  entries = cast(step.dtype, entries);
  if (quantization) entries = quantize_cache(entries, *quantization);

  if (!past.defined()) {
    past = zeros(entries.builder(), entries.dtype(), with_entry(entries.shape(), 2, 0));
  } else {
    if (quantization || !is_float(past.dtype())) expect_type(past, entries.dtype(), "a cache");
    require_shape(past, with_entry(entries.shape(), 2, step.past_keys.dim(2)), "a cache");
  }
  const auto [visible, present] = extended(cast(entries.dtype(), past), entries, placement);
  return {quantization ? dequantize_cache(visible, *quantization) : as_real(visible), present};
}

Value with_bias(Value scores, Value bias, const Placement& placement) {
  if (!bias.defined()) return scores;
  bias = expect_rank(as_real(bias), 4, "attention_bias");
  if (placement.window) bias = broadcast_to(bias, with_entry(bias.shape(), 0, scores.dim(0)));
  const Value columns = compute(bias.builder(), with_entry(bias.shape(), 3, scores.dim(3)), [&](Exprs i) {
    i[3] = placement.position(i[0], i[3]);
    return when(i[3] < bias.dim(3), bias(i), 0);
  });
  return scores + broadcastable(columns, scores.shape(), "attention_bias");
}

/// A query whose blocks are all hidden weighs its keys alike, as in ONNX Runtime.
Value with_block_mask(Value scores, const CachedAttention& step, const Placement& placement) {
  const Value mask = step.block_mask;
  if (!mask.defined()) return scores;
  return compute(scores.builder(), scores.shape(), [&](const Exprs& i) {
    const Expr own = min(placement.start(i[0]) + i[2], placement.total - 1);
    const Expr is_seen = mask(i[1] % mask.dim(0), own / step.block_size, i[3] / step.block_size);
    return select(is_seen, scores(i), std::numeric_limits<float>::lowest());
  });
}

Value softmax_with_sinks(Value scores, Value sinks) {
  if (!sinks.defined()) return softmax(scores, {3});
  const Value sink = along_axis(as_real(sinks), scores, 1);
  const Value highest =
      map({reduce(Op::max, scores, {3}), sink}, [](const Exprs& v) { return max(v[0], v[1]); });
  const auto power = [&](Value x) {
    return map({x, highest}, [](const Exprs& v) { return exp(min(v[0] - v[1], 0)); });
  };
  const Value powers = power(scores);
  return powers * (1 / (reduce(Op::add, powers, {3}) + power(sink)));
}

}  // namespace

AttentionStep cached_attention(const Heads& heads, const CachedAttention& step) {
  const Expr batch = heads.query.dim(0);
  const Expr new_keys = heads.key.dim(2);
  for (const Value x : {heads.key, heads.value}) {
    require_shape(x, {batch, any_size, new_keys, any_size}, "the keys and values");
  }
  const Placement placement = placement_of(step, batch, heads.query.dim(2), new_keys);
  if (const Value mask = step.block_mask; mask.defined()) {
    const Expr covered = mask.dim(1) * step.block_size;
    mask.builder().require(mask.dim(0) > 0, "the block mask has no layout");
    mask.builder().require(placement.total <= covered, "the block mask covers {} tokens, but there are {}",
                           {covered, placement.total});
  }
  const ExtendedCache keys =
      cache_with(step.past_keys, rotated(heads.key, step, placement), step.key_quantization, step, placement);
  const ExtendedCache values =
      cache_with(step.past_values, heads.value, step.value_quantization, step, placement);

  const Value raw = attention_scores(rotated(heads.query, step, placement), keys.visible, step.scale);
  const Value scores =
      with_block_mask(with_bias(soft_capped(raw, step.softcap), step.bias, placement), step, placement);
  const Value visibility = visibility_bias(scores, true, [&](Expr sample, Expr token, Expr row) {
    const Expr seen = placement.position(sample, row);
    const Expr last = placement.end(sample) - 1;
    // A query that is only padding sees what the last real one does.
    const Expr own = step.is_causal ? min(placement.start(sample) + token, last) : last;
    return seen <= own && own - seen < step.window.value_or(largest_size);
  });
  const Value weights = softmax_with_sinks(scores + visibility, step.sinks);
  return {.result = cast(step.dtype, attend(weights, values.visible)),
          .keys = keys.present,
          .values = values.present,
          .scores = cast(step.dtype, where(eq(visibility, 0), scores, 0)),
          .weights = cast(step.dtype, weights)};
}

Value block_mask_from_rows(Value row_starts, Value columns) {
  Builder& graph = row_starts.builder();
  const Expr layouts = expect_rank(integers(row_starts, "the blocks' rows"), 2, "the blocks' rows").dim(0);
  const Expr blocks = graph.dimension(row_starts.dim(1) - 1);
  require_shape(integers(columns, "the blocks' columns"), {layouts, any_size}, "the blocks' columns");
  return routine(
      graph, {{DType::boolean, {layouts, blocks, blocks}}}, [&](Code& code, const Results& results) {
        const Exprs task = unflatten(code.tasks(layouts * blocks), {layouts, blocks});
        const auto place = [&](Expr column) { return results[0](task[0], task[1], column); };
        code.loop("column", blocks, [&](Expr column) { code.store(place(column), false); });

        const Expr first = code.let("first", cast(DType::index, row_starts(task)));
        const Expr end = code.let("end", cast(DType::index, row_starts(task[0], task[1] + 1)));
        const Expr is_valid = first >= 0 && first <= end && end <= columns.dim(1);
        code.require(is_valid, "a row of the block mask is out of range");
        code.loop("entry", select(is_valid, end - first, 0), [&](Expr entry) {
          const Expr column = code.let("column", cast(DType::index, columns(task[0], first + entry)));
          code.require(column >= 0 && column < blocks, "a column of the block mask is out of range");
          code.store(place(clamp(column, 0, blocks - 1)), true);
        });
      })[0];
}

}  // namespace ingot
