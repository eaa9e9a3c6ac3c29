// Turns the columns of a table into features. A vector of parameters has an entry for each feature, along the
// last axis, or one for all.
#pragma once

#include <cstdint>
#include <span>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// (x - offsets) * scales, as float32.
Value scaled_features(Value x, Value offsets, Value scales);

/// `x` with `substitutes` in place of `missing`, which may be NaN.
Value imputed(Value x, Expr missing, Value substitutes);

/// 1 above the threshold and 0 elsewhere, in the type of `x`.
Value binarized(Value x, float threshold);

enum class RowNorm : uint8_t {
  max,  ///< the largest element, with its sign, that is not NaN
  l1,
  l2,
};
/// Each row over its norm, unless that is 0, as float32.
Value normalized_rows(Value x, RowNorm norm);

/// A float32 for each of `categories`, along a new last axis. A float in `x` counts as its whole part.
/// Unless it `allows_unknown` categories, which give only zeros, one fails the run.
Value one_hot_categories(Value x, std::span<const int64_t> categories, bool allows_unknown);

/// The uint32 MurmurHash3 of each element, which has 4 or 8 bytes.
Value hash_numbers(Value x, uint32_t seed);

/// The entries along the last axis at a vector of `indices`, none of which may be negative.
Value selected_features(Value x, Value indices);

/// The matrix `x` cut, or filled up with zeros, to `width` columns.
Value with_width(Value x, int64_t width);

}  // namespace ingot
