// The normalisations that other operators contain.
#pragma once

#include "compiler/frontends/onnx/graph/node.hpp"

namespace ingot {

struct Normalized {
  Value value;
  Value mean;  ///< undefined where none is subtracted
  Value inverse_deviation;
};

/// `x` with a mean of 0 and a variance of 1 over `axes`.
Normalized standardize(Value x, const Ints& axes, float epsilon);
/// `x` with a root mean square of 1 over `axes`.
Normalized divide_by_rms(Value x, const Ints& axes, float epsilon);
/// `x` is [batch, channels, ...]. Each group of channels of each sample is standardized by itself.
Value standardize_groups(Value x, int64_t groups, float epsilon);

/// `x` times the input at `position`, plus the next input if the node has it. Both broadcast to `x`.
Value scale_and_shift(Value x, const OnnxNode& node, size_t position);

}  // namespace ingot
