// How to walk a stage that rearranges its data, so that all of its loads and stores are whole vectors.
#pragma once

#include <optional>
#include <vector>

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// A tile is a vector along one loop, for each of a few rows of a second, and for all rounds of the short
/// ones. What is strided along the first is contiguous along the others, so `group_strided_accesses`
/// transposes it.
struct MapTiling {
  size_t along = 0;
  int lanes = 1;
  std::optional<size_t> across;
  int rows = 1;
  std::vector<size_t> unrolled;
  /// The interior of `along`, where no access tests for a border.
  Expr begin;
  Expr end;
  /// Whether all accesses run through `along` and the loops inside it as one, so that vectors can too.
  bool is_flat = false;
};

/// Whether `places` run through memory side by side along `counter`, in runs that are worth a vector.
bool is_plain_along(const Exprs& places, Expr counter);

/// For loops with these `counters`, the innermost last, whose body has `places` and takes `operations`. Gives
/// nothing if tiles would need gathers that the loops as they stand do not.
std::optional<MapTiling> choose_tiling(const Target& target, const Exprs& counters, const Exprs& places,
                                       int64_t operations);

}  // namespace ingot
