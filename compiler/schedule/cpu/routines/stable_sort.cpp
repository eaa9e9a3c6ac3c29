#include "compiler/schedule/cpu/routines/stable_sort.hpp"

#include <cstdint>

#include "compiler/schedule/cpu/routines/routines.hpp"

namespace ingot {
namespace {

constexpr int digit_bits = 8;
constexpr int digit_values = 1 << digit_bits;

/// Up to this many entries, comparing all pairs costs less than the passes of a radix sort.
int most_ranked(int lanes) { return 32 + 8 * lanes; }

}  // namespace

Expr sort_key(Expr value) {
  const DType dtype = value.dtype();
  if (is_half(dtype)) return sort_key(cast(DType::float32, value));
  const DType key_type = size_of(dtype) == size_of(DType::int64) ? DType::int64 : DType::int32;
  const Expr lowest = identity_of(Op::max, key_type);
  const Expr highest = identity_of(Op::min, key_type);
  if (dtype == unsigned_like(key_type)) return bitcast(key_type, value) ^ lowest;
  if (!is_float(dtype)) return cast(key_type, value);
  const Expr bits = bitcast(key_type, value);
  return select(ne(value, value), highest, select(bits < 0, lowest - bits, bits));
}

SortList::SortList(Lowering& lowering, DType key_type, Expr capacity)
    : code_(&lowering.code),
      lanes_(lowering.target.lanes),
      capacity_(capacity),
      keys_(code_->buffer("keys", key_type, 2 * capacity, Scope::scratch)),
      items_(code_->buffer("items", DType::index, 2 * capacity, Scope::scratch)),
      start_(code_->let("start", 0)) {}

void SortList::sort(Expr count) const {
  const Expr is_short = capacity_ <= most_ranked(lanes_) || count <= most_ranked(lanes_);
  code_->branch(is_short, [&] { sort_by_ranks(count); }, [&] { sort_by_digits(count); });
}

/// An entry's rank is the number of those that come before it. A vector of entries meets each key in turn.
void SortList::sort_by_ranks(Expr count) const {
  Code& code = *code_;
  const DType dtype = keys_.dtype;
  const Buffer ranks = code.buffer("ranks", dtype, most_ranked(lanes_), Scope::local);
  code.loop("vector", ceil_div(count, lanes_), [&](Expr vector) {
    const Expr first = vector * lanes_;
    const Expr width = code.let_index("width", min(count - first, lanes_), lanes_ + 1);
    const Expr lane = ramp(0, 1, lanes_);
    const Expr keys = code.let("keys", masked_vector(key(first), lanes_, lane < width));
    const Expr rank = code.let("rank", splat(cast(dtype, 0), lanes_));
    const auto count_those = [&](Expr start, Expr length, const std::function<Expr(Expr, Expr)>& precedes) {
      code.loop("i", length,
                [&](Expr i) { code.assign(rank, rank + cast(dtype, precedes(key(start + i), i))); });
    };
    count_those(0, first, [&](Expr other, Expr) { return other <= keys; });
    count_those(first, width, [&](Expr other, Expr i) {
      return other < keys || (eq(other, keys) && cast(dtype, i) < cast(dtype, lane));
    });
    count_those(first + width, count - first - width, [&](Expr other, Expr) { return other < keys; });
    code.store(masked_vector(ranks[first], lanes_, true), rank);
  });
  move_entries(count, [&](Expr place) { return cast(DType::index, ranks[place]); });
}

/// A radix sort of the distances from the least key, lowest digit first. Small numbers take few passes.
void SortList::sort_by_digits(Expr count) const {
  Code& code = *code_;
  const DType dtype = keys_.dtype;
  const Expr lows = code.let("lows", splat(key(0), lanes_));
  const Expr highs = code.let("highs", lows);
  code.vector_loop("place", count, lanes_, [&](Expr place) {
    code.assign(lows, min(lows, key(place)));
    code.assign(highs, max(highs, key(place)));
  });
  const Expr least = code.let("least", reduce_lanes(Op::min, lows));
  const auto distance_to = [&](Expr other) { return bitcast(unsigned_like(dtype), other - least); };
  const Expr range = code.let("range", distance_to(reduce_lanes(Op::max, highs)));
  const Expr shift = code.let("shift", cast(range.dtype(), 0));

  const Buffer buckets = code.buffer("buckets", DType::index, digit_values, Scope::local);
  const auto bucket_of = [&](Expr place) {
    const Expr short_shift = shift & (8 * size_of(dtype) - 1);  // spares the test for a longer one
    const Expr digit = (distance_to(key(place)) >> short_shift) & (digit_values - 1);
    return buckets[code.let_index("digit", cast(DType::index, digit), digit_values)];
  };
  const auto increment = [&](Expr bucket) {
    const Expr before = code.let("before", bucket);
    code.store(bucket, before + 1);
    return before;
  };
  code.repeat(ne(range >> shift, 0), [&] {
    code.vector_loop("digit", digit_values, lanes_, [&](Expr digit) { code.store(buckets[digit], 0); });
    code.loop("place", count, [&](Expr place) { increment(bucket_of(place)); });
    code.branch(bucket_of(0) < count, [&] {
      const Expr end = code.let("end", 0);
      code.loop("digit", digit_values, [&](Expr digit) {
        const Expr size = code.let("size", buckets[digit]);
        code.store(buckets[digit], end);
        code.assign(end, end + size);
      });
      move_entries(count, [&](Expr place) { return increment(bucket_of(place)); });
    });
    code.assign(shift, shift + digit_bits);
  });
}

void SortList::move_entries(Expr count, const std::function<Expr(Expr place)>& destination) const {
  Code& code = *code_;
  const Expr other_half = code.let("half", capacity_ - start_);
  code.loop("place", count, [&](Expr place) {
    const Expr to = other_half + destination(place);
    code.store(keys_[to], key(place));
    code.store(items_[to], item(place));
  });
  code.assign(start_, other_half);
}

}  // namespace ingot
