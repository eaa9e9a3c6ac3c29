#include "compiler/schedule/generic/tiling.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <ranges>
#include <tuple>
#include <utility>

#include "compiler/ir/expr/bounds.hpp"
#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {
namespace {

constexpr int64_t narrowest_vector_bytes = 16;
constexpr int64_t most_unrolled_parts = 8;  // as of a concatenation of columns
constexpr int64_t fewest_rows = 3;
constexpr int64_t most_vectors = 32;      // in a tile
constexpr int64_t most_operations = 512;  // likewise

/// The largest power of two up to `most` that `extent` may reach.
int fitting(int64_t most, Expr extent) {
  return static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(extent->bounds.high, 1, most)));
}

/// Undefined if the steps are uneven.
Expr stride_of(Expr place, Expr counter) {
  const auto affine = affine_in(place[0], counter);
  return affine ? affine->stride : Expr();
}

bool is_strided(Expr place, Expr counter) {
  const Expr stride = stride_of(place, counter);
  return stride.defined() && stride->bounds.high > 1;
}

bool are_even(const Exprs& places, Expr counter) {
  return std::ranges::all_of(places, [&](Expr place) { return stride_of(place, counter).defined(); });
}

/// Whether `place` runs through all of `counters` as through one, or depends on none.
bool is_dense(Expr place, const Exprs& counters) {
  Expr run = stride_of(place, counters.back()) == 0 ? 0 : 1;
  for (const Expr counter : std::views::reverse(counters)) {
    if (stride_of(place, counter) != run || depends_on(place[1], counter)) return false;
    run = run * counter[0];
  }
  return true;
}

int64_t widest_element(const Exprs& places) {
  int64_t bytes = 1;
  for (const Expr place : places) bytes = std::max(bytes, size_of(place.dtype()));
  return bytes;
}

bool is_under(Expr counter, int64_t limit) { return counter[0].as_integer().value_or(limit) < limit; }

/// The range of `counter` in which all comparisons of it with sizes hold.
std::pair<Expr, Expr> interior_of(const Exprs& places, Expr counter) {
  Expr begin = 0;
  Expr end = counter[0];
  const auto narrow = [&](Expr test) {
    if (test[0].dtype() != DType::index || !depends_on(test, counter)) return;
    const auto slack = affine_in(test[1] - test[0] - (test.is(Op::lt) ? 1 : 0), counter);
    if (!slack || !is_size_formula(slack->base)) return;
    if (slack->stride == 1) begin = max(begin, -slack->base);
    if (slack->stride == -1) end = min(end, slack->base + 1);
  };
  for (const Expr place : places) {
    for (const Op op : {Op::lt, Op::le}) for_each(op, place, narrow);
  }
  return {begin, end};
}

bool has_border(const Exprs& places, Expr counter) {
  return interior_of(places, counter) != std::pair<Expr, Expr>(0, counter[0]);
}

/// A loop along which one of the places that are `wanted` is contiguous.
std::optional<size_t> contiguous_loop(const Exprs& places, const Exprs& counters,
                                      const std::function<bool(Expr)>& wanted) {
  for (size_t loop = counters.size(); loop-- > 0;) {
    const auto fits = [&](Expr place) { return stride_of(place, counters[loop]) == 1 && wanted(place); };
    if (std::ranges::any_of(places, fits)) return loop;
  }
  return std::nullopt;
}

/// Whether a loop is better unrolled than a vector. `run` counts the rounds of those inside it.
bool is_too_short(const Exprs& places, const Exprs& counters, size_t loop, int64_t run, int lanes) {
  const Expr counter = counters[loop];
  if (is_under(counter, narrowest_vector_bytes / widest_element(places))) return true;
  if (has_border(places, counter)) return is_under(counter, most_unrolled_parts + 1);
  const auto is_crossed = [&](Expr place) { return stride_of(place, counter) != run; };
  return is_under(counter, lanes) && !is_under(counters[loop - 1], lanes) &&
         contiguous_loop(places, part_of(counters, 0, loop), is_crossed);
}

}  // namespace

bool is_plain_along(const Exprs& places, Expr counter) {
  return !is_under(counter, narrowest_vector_bytes / widest_element(places)) && are_even(places, counter) &&
         std::ranges::none_of(places, [&](Expr place) { return is_strided(place, counter); }) &&
         !has_border(places, counter);
}

std::optional<MapTiling> choose_tiling(const Target& target, const Exprs& counters, const Exprs& places,
                                       int64_t operations) {
  // Few CPUs shuffle narrow lanes across more than 16 bytes.
  const int64_t bytes = widest_element(places);
  const int64_t vector_bytes = target.lanes * size_of(DType::float32);
  MapTiling tiling{.lanes = static_cast<int>(
                       std::max(vector_bytes / std::max<int64_t>(bytes, 4), narrowest_vector_bytes / bytes))};
  int64_t room = std::clamp<int64_t>(most_operations / operations, 4, most_vectors);
  const auto try_to_unroll = [&](size_t loop) {
    if (!is_under(counters[loop], room + 1)) return false;
    tiling.unrolled.push_back(loop);
    room /= *counters[loop][0].as_integer();
    return true;
  };
  size_t& inner = tiling.along = counters.size() - 1;
  for (int64_t run = 1;
       inner > 0 && is_too_short(places, counters, inner, run, tiling.lanes) && try_to_unroll(inner);)
    run *= *counters[inner--][0].as_integer();

  auto crossing = contiguous_loop(places, counters, [&](Expr place) {
    const auto is_contiguous = [&](size_t loop) { return stride_of(place, counters[loop]) == 1; };
    return is_strided(place, counters[inner]) && std::ranges::none_of(tiling.unrolled, is_contiguous);
  });
  if (crossing && !(is_under(counters[*crossing], tiling.lanes) && try_to_unroll(*crossing))) {
    // Only the loop of the vectors has its border taken apart.
    if (has_border(places, counters[*crossing])) std::swap(*crossing, tiling.along);
    tiling.across = crossing;
    tiling.rows = fitting(std::min<int64_t>(tiling.lanes, room), counters[*crossing][0]);
  }
  // Otherwise the rows are those of the next loop that has enough of them.
  for (size_t loop = counters.size(); !tiling.across && loop-- > 0;) {
    if (loop == tiling.along || std::ranges::count(tiling.unrolled, loop) > 0) continue;
    if (!is_under(counters[loop], fewest_rows) || !try_to_unroll(loop)) tiling.across = loop;
  }

  const Expr along = counters[tiling.along];
  std::tie(tiling.begin, tiling.end) = interior_of(places, along);
  if (provably_le(tiling.end - 1, tiling.begin))
    std::tie(tiling.begin, tiling.end) = std::pair(Expr(0), along[0]);
  const Expr length = tiling.end - tiling.begin;
  const Expr inside = counter("inside", length);
  Exprs interior = substituting({along}, {tiling.begin + inside})(places);
  std::erase_if(interior, [](Expr place) { return !place.is(Op::load); });
  if (!are_even(interior, inside)) return std::nullopt;
  const Exprs innermost = concatenated({inside}, part_of(counters, tiling.along + 1));
  tiling.is_flat =
      !crossing && std::ranges::all_of(interior, [&](Expr place) { return is_dense(place, innermost); });
  tiling.lanes = fitting(tiling.is_flat ? vector_bytes / bytes : tiling.lanes, length);
  return tiling;
}

}  // namespace ingot
