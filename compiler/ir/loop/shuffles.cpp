// Of n elements, a transposition moves the one at p to p * rows, modulo n - 1. A zip of the two halves is the
// transposition with 2 rows, and an unzip the one with 2 columns, so a few of either make up most others.
// Each vector of their results comes from only two vectors, which is what CPUs can shuffle.
#include "compiler/ir/loop/shuffles.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

namespace ingot {
namespace {

/// Element p of the result is element `source(p)` of `vectors`.
Exprs moved(const Exprs& vectors, const Namer& name, const std::function<int64_t(int64_t)>& source) {
  Exprs result;
  std::vector<int64_t> numbers(vectors[0]->lanes);
  for (int64_t position = 0; result.size() < vectors.size();) {
    for (int64_t& number : numbers) number = source(position++);
    result.push_back(name(picked(vectors, numbers)));
  }
  return result;
}

Exprs transposed_at_once(const Exprs& vectors, int64_t rows, const Namer& name) {
  const int64_t columns = std::ssize(vectors) * vectors[0]->lanes / rows;
  return moved(vectors, name, [&](int64_t p) { return p % rows * columns + p / rows; });
}

/// Swaps ever smaller blocks across the diagonal. Unlike zips, most of that stays within the halves of a
/// vector, between which AVX2 is slow to move.
Exprs transposed_square(Exprs rows, const Namer& name) {
  const int64_t side = std::ssize(rows);
  for (int64_t size = side / 2; size > 0; size /= 2) {
    const int64_t both = size * side + size;
    rows = moved(rows, name, [&](int64_t p) { return (p & both) == 0 || (p & both) == both ? p : p ^ both; });
  }
  return rows;
}

Exprs transposed(Exprs vectors, int64_t rows, const Namer& name) {
  constexpr int64_t most_direct_sources = 3;
  const int64_t count = std::ssize(vectors) * vectors[0]->lanes;
  const int64_t columns = count / rows;
  if (std::ssize(vectors) <= most_direct_sources) return transposed_at_once(vectors, rows, name);
  if (rows == columns && size_of(vectors[0].dtype()) >= 4) return transposed_square(vectors, name);
  const auto is_power_of_two = [](int64_t n) { return std::has_single_bit(static_cast<uint64_t>(n)); };
  const bool zips = is_power_of_two(rows) && (rows <= columns || !is_power_of_two(columns));
  for (int64_t left = zips ? rows : columns; left > 1; left /= 2)
    vectors = transposed_at_once(vectors, zips ? 2 : count / 2, name);
  return vectors;
}

}  // namespace

Expr picked(const Exprs& vectors, const std::vector<int64_t>& numbers) {
  const int64_t width = vectors[0]->lanes;
  const int64_t lanes = std::ssize(numbers);
  std::set<int64_t> used;
  for (const int64_t number : numbers) used.insert(number / width);
  const int64_t first = *used.begin();
  const int64_t last = *used.rbegin();
  const auto each_lane = [&](const std::function<int64_t(int64_t lane, int64_t source)>& number) {
    Exprs all;
    for (int64_t lane = 0; lane < lanes; ++lane) all.emplace_back(number(lane, numbers[lane] / width));
    return all;
  };
  Expr result = pick(vectors[first], vectors[last], each_lane([&](int64_t lane, int64_t source) {
                       return numbers[lane] % width + (source == first ? 0 : width);
                     }));
  for (const int64_t other : used) {
    if (other == first || other == last) continue;
    const Expr part = pick(vectors[other], vectors[other],
                           each_lane([&](int64_t lane, int64_t) { return numbers[lane] % width; }));
    result =
        pick(result, part,
             each_lane([&](int64_t lane, int64_t source) { return source == other ? lanes + lane : lane; }));
  }
  return result;
}

Expr lanes_of(Expr vector, int64_t first, int64_t count) {
  if (count == vector->lanes) return vector;
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return picked({vector}, numbers);
}

Expr side_by_side(std::span<const Expr> vectors) {
  if (vectors.size() == 1) return vectors[0];
  const Expr first = side_by_side(vectors.first(vectors.size() / 2));
  std::vector<int64_t> numbers(size_t{2} * first->lanes);
  std::iota(numbers.begin(), numbers.end(), 0);
  return picked({first, side_by_side(vectors.last(vectors.size() / 2))}, numbers);
}

Exprs deinterleaved(Exprs records, const Namer& name) {
  const int64_t rows = records[0]->lanes;
  return transposed(std::move(records), rows, name);
}

Exprs interleaved(Exprs fields, const Namer& name) {
  const int64_t rows = std::ssize(fields);
  return transposed(std::move(fields), rows, name);
}

}  // namespace ingot
