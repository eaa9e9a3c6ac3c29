#include "compiler/ops/nn/attention.hpp"

#include <utility>

#include "compiler/ops/core/basics.hpp"

namespace ingot {
namespace {

Expr hidden(DType dtype) { return identity_of(Op::max, dtype); }

/// Each head of `x` repeated, to give `heads` in all.
Value shared_heads(Value x, Expr heads) {
  if (x.dim(1) == heads) return x;
  x.builder().require(x.dim(1) > 0 && eq(heads % x.dim(1), 0),
                      "{} query heads cannot share {} key or value heads", {heads, x.dim(1)});
  return compute(x.builder(), {x.dim(0), heads, x.dim(2), x.dim(3)},
                 [&](const Exprs& i) { return x(i[0], i[1] / (heads / x.dim(1)), i[2], i[3]); });
}

/// The mask, as something to add to `scores`.
Value mask_bias(Value scores, const AttentionOptions& options) {
  const DType real = scores.dtype();
  const Value bias = map(options.mask, [&](Expr entry) {
    return entry.dtype() == DType::boolean ? select(entry, 0, hidden(real)) : cast(real, entry);
  });
  if (!options.may_mask_be_short || bias.rank() == 0 || bias.dim(-1) == scores.dim(3)) {
    return broadcastable(bias, scores.shape(), "the mask");
  }
  scores.builder().require(bias.dim(-1) <= scores.dim(3), "the mask covers {} keys, but there are {}",
                           {bias.dim(-1), scores.dim(3)});
  const Shape shape = with_entry(bias.shape(), bias.rank() - 1, scores.dim(3));
  const Value padded = compute(scores.builder(), shape, [&](const Exprs& i) {
    return when(i.back() < bias.dim(-1), bias(i), hidden(real));
  });
  return broadcastable(padded, scores.shape(), "the mask");
}

bool limits_reach(const AttentionOptions& options) {
  return options.left_reach || options.right_reach || options.key_counts.defined();
}

/// The first key that the reach and the padding leave a query of `scores`, and the one after the last.
std::pair<Expr, Expr> keys_in_reach(Value scores, const AttentionOptions& options, Expr sample, Expr query) {
  const Value counts = options.key_counts;
  const Expr length =
      counts.defined() ? clamp(cast(DType::index, counts(sample)), 0, largest_size) : scores.dim(3);
  const Expr usual_first = counts.defined() ? length - scores.dim(2) : 0;
  const Expr own = query + (options.first_position.defined() ? options.first_position : usual_first);
  return {options.left_reach ? max(own - *options.left_reach, 0) : 0,
          options.right_reach ? min(own + *options.right_reach + 1, length) : length};
}

/// All that is added to `scores`: the mask, the reach and the padding. Undefined if there is nothing.
Value total_bias(Value scores, const AttentionOptions& options) {
  const Value mask = options.mask.defined() ? mask_bias(scores, options) : Value();
  if (!limits_reach(options)) return mask;
  const Value visibility =
      visibility_bias(scores, options.key_counts.defined(), [&](Expr sample, Expr query, Expr key) {
        const auto [first, end] = keys_in_reach(scores, options, sample, query);
        return first <= key && key < end;
      });
  return mask.defined() ? mask + visibility : visibility;
}

/// Whether `bias` leaves a query of `scores` no key to see. Undefined if that cannot be.
Value blind_rows(Value scores, Value bias, const AttentionOptions& options) {
  if (options.mask.defined())
    return eq(reduce(Op::max, bias, bias.rank() == 0 ? Ints{} : Ints{-1}), hidden(bias.dtype()));
  if (!options.key_counts.defined() && !options.left_reach) return {};
  return compute(scores.builder(), with_entry(bias.shape(), 3, 1), [&](const Exprs& i) {
    const auto [first, end] = keys_in_reach(scores, options, i[0], i[2]);
    return min(end, scores.dim(3)) <= first;
  });
}

/// How many of `key` any query can see. A cache of a fixed length is mostly padding.
Expr keys_in_use(Value key, const AttentionOptions& options) {
  constexpr int64_t most_read_lengths = 8;
  const auto batch = key.dim(0).as_integer();
  if (!options.key_counts.defined() || options.scores_all_keys || !batch || *batch > most_read_lengths)
    return key.dim(2);
  Expr longest = 1;
  for (int64_t sample = 0; sample < *batch; ++sample) {
    longest = max(longest, key.builder().size_at(options.key_counts, sample));
  }
  return min(longest, key.dim(2));
}

}  // namespace

Value split_heads(Value x, Expr heads) {
  expect_rank(x, 3, "a sequence of heads");
  x.builder().require(eq(x.dim(2) % heads, 0), "a width of {} does not divide into {} heads",
                      {x.dim(2), heads});
  return swap_axes(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), 1, 2);
}

Value merge_heads(Value x) { return reshape(swap_axes(x, 1, 2), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)}); }

Value attention_scores(Value query, Value key, std::optional<float> scale) {
  require_shape(key, {query.dim(0), any_size, any_size, query.dim(3)}, "the keys");
  const Value products = matmul(query, swap_axes(shared_heads(key, query.dim(1)), 2, 3));
  return products * (scale ? *scale : 1 / sqrt(cast(DType::float64, query.dim(3))));
}

Value soft_capped(Value scores, float cap) { return cap > 0 ? tanh(scores / cap) * cap : scores; }

Value attend(Value weights, Value value) {
  require_shape(value, {weights.dim(0), any_size, weights.dim(3), any_size}, "the values");
  return matmul(weights, shared_heads(value, weights.dim(1)));
}

Value visibility_bias(Value scores, bool varies_by_sample,
                      const std::function<Expr(Expr, Expr, Expr)>& is_visible) {
  return compute(
      scores.builder(), {varies_by_sample ? scores.dim(0) : 1, 1, scores.dim(2), scores.dim(3)},
      [&](const Exprs& i) { return select(is_visible(i[0], i[2], i[3]), 0, hidden(scores.dtype())); });
}

Value rotate(Value heads, Value cosines, Value sines, bool is_interleaved) {
  const Expr pairs = expect_rank(cosines, 3, "the cosines").dim(2);
  heads.builder().require(2 * pairs <= heads.dim(3), "{} pairs do not fit in a head of {}",
                          {pairs, heads.dim(3)});
  const auto spread = [&](Value x) {
    return cast(heads.dtype(), broadcast_to(as_real(x), {heads.dim(0), heads.dim(2), pairs}));
  };
  const Value cosine = spread(cosines);
  const Value sine = spread(require_shape(sines, cosines.shape(), "the sines"));
  return compute(heads.builder(), heads.shape(), [&](const Exprs& i) {
    const Expr is_first = is_interleaved ? eq(i[3] % 2, 0) : i[3] < pairs;
    const Exprs angle{i[0], i[2], is_interleaved ? i[3] / 2 : i[3] % pairs};
    const Expr distance = is_interleaved ? 1 : pairs;
    const auto along = [&](Expr offset) { return heads(i[0], i[1], i[2], i[3] + offset); };
    const Expr turned =
        heads(i) * cosine(angle) + when(is_first, -along(distance), along(-distance)) * sine(angle);
    return when(i[3] < 2 * pairs, turned, heads(i));
  });
}

Values attention(const Heads& heads, const AttentionOptions& options) {
  const Value query = as_real(heads.query);
  const auto scores_of = [&](Value keys) { return attention_scores(query, as_real(keys), options.scale); };
  Value raw = scores_of(heads.key);
  Value bias = total_bias(raw, options);
  Value values = require_shape(heads.value, {any_size, any_size, heads.key.dim(2), any_size}, "the values");
  if (const Expr used = keys_in_use(heads.key, options); used != heads.key.dim(2)) {
    raw = scores_of(slice(heads.key, 2, 0, used));
    bias = slice(bias, 3, 0, used);
    values = slice(values, 2, 0, used);
  }
  const Value is_blind = blind_rows(raw, bias, options);
  const auto without_blind_rows = [&](Value x) { return is_blind.defined() ? where(is_blind, 0, x) : x; };
  const Value capped = soft_capped(raw, options.softcap);
  const Value scores = bias.defined() ? capped + bias : capped;
  const Value weights =
      cast(raw.dtype(), softmax(options.has_softmax_of_doubles ? cast(DType::float64, scores) : scores, {3}));
  const Value y = without_blind_rows(attend(weights, cast(raw.dtype(), as_real(values))));
  return {y, raw, capped, scores, without_blind_rows(weights)};
}

}  // namespace ingot
