// What classifiers and regressors do with their scores, which are floats of shape [rows, columns].
#pragma once

#include <cstdint>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

enum class PostTransform : uint8_t {
  none,
  softmax,
  logistic,
  softmax_zero,  ///< a softmax of the scores that are not zero
  probit,
};

Value transformed(Value scores, PostTransform transform);

/// The int64 column of each row's first largest score. No comparison with a NaN holds, so one wins only in
/// the first column.
Value best_columns(Value scores);

/// The entries of the vector `labels` at `classes`, which are integers or bools and must be in range.
Value labels_at(Value labels, Value classes);

/// The scores of two classes, from a column [rows, 1] for each.
Value both_classes(Value first, Value second);

}  // namespace ingot
