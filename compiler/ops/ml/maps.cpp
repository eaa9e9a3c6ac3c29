#include "compiler/ops/ml/maps.hpp"

#include <algorithm>

#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/core/indexing.hpp"
#include "compiler/ops/core/lookup.hpp"
#include "compiler/ops/core/selection.hpp"

namespace ingot {
namespace {

/// `count` slots with `values` at `slots`, and one more for those that nobody wants.
Value in_slots(Value values, Value slots, int64_t count, Expr fill) {
  const Value empty = literal(values.builder(), values.dtype(), {count + 1}, {fill});
  return scatter(empty, element_positions(empty, slots, 0), values, ScatterReduction::none);
}

}  // namespace

Value values_for(const Map& map, std::span<const int64_t> vocabulary) {
  const int64_t count = std::ssize(vocabulary);
  const Value slots = in_slots(map.values, positions_among(map.keys, vocabulary), count, 0);
  // A word that is listed twice has its value in one slot only.
  const Tensor words(DType::int64, {count});
  std::ranges::copy(vocabulary, words.elements<int64_t>().begin());
  const Value homes = positions_among(slots.builder().constant(words), vocabulary);
  return compute(slots.builder(), {count},
                 [&](const Exprs& i) { return slots(cast(DType::index, homes(i))); });
}

Value values_below(const Map& map, int64_t count, Expr fill) {
  const Value slots = compute(map.keys.builder(), map.keys.shape(), [&](const Exprs& i) {
    return check(map.keys(i) >= 0, clamp(map.keys(i), 0, count), "a key is negative");
  });
  return slice(in_slots(map.values, slots, count, fill), 0, 0, count);
}

Value sorted_values(const Map& map) {
  const Value lasts = unique(reversed(map.keys, 0), 0, true)[1];
  return gather(reversed(map.values, 0), lasts, 0);
}

}  // namespace ingot
