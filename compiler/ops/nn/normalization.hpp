// Normalisations, of float32 or float64. The statistics keep their axes, with size 1.
#pragma once

#include "compiler/ops/core/checks.hpp"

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

struct Moments {
  Value mean;
  Value centred;  ///< the input less the mean
  Value variance;
};
Moments moments(Value x, const Ints& axes);

/// A batch normalisation by statistics that are given. All four broadcast against `x`.
Value batch_norm(Value x, Value scale, Value bias, Value mean, Value variance, float epsilon);

/// x / (bias + alpha m)^beta, where m is the mean square over `size` neighbours along axis 1.
Value local_response_norm(Value x, int64_t size, float bias, float alpha, float beta);

}  // namespace ingot
