#include "compiler/ops/nn/normalization.hpp"

#include "compiler/ops/core/basics.hpp"

namespace ingot {

Normalized standardize(Value x, const Ints& axes, float epsilon) {
  const Value average = mean(x, axes);
  const Normalized scaled = divide_by_rms(x - average, axes, epsilon);
  return {scaled.value, average, scaled.inverse_deviation};
}

Normalized divide_by_rms(Value x, const Ints& axes, float epsilon) {
  const Value inverse = 1 / sqrt(mean(x * x, axes) + epsilon);
  return {x * inverse, {}, inverse};
}

Value standardize_groups(Value x, int64_t groups, float epsilon) {
  const Expr size = channels_per_group(x.builder(), x.dim(1), groups);
  const Value grouped = reshape(x, concatenated({x.dim(0), groups, size}, part_of(x.shape(), 2)));
  return reshape(standardize(grouped, axes_from(grouped, 2), epsilon).value, x.shape());
}

Moments moments(Value x, const Ints& axes) {
  const Value average = mean(x, axes);
  const Value centred = x - average;
  return {average, centred, mean(centred * centred, axes)};
}

Value batch_norm(Value x, Value scale, Value bias, Value mean, Value variance, float epsilon) {
  const Value factor = scale / sqrt(variance + epsilon);
  return x * factor + (bias - mean * factor);
}

Value local_response_norm(Value x, int64_t size, float bias, float alpha, float beta) {
  const Expr channels = x.dim(1);
  const Value squares = compute(x.builder(), x.shape(), [&](const Exprs& i) {
    return sum(size, [&](Expr tap) {
      const Exprs at = with_entry(i, 1, i[1] + tap - (size - 1) / 2);
      return when(at[1] >= 0 && at[1] < channels, x(at) * x(at), 0);
    });
  });
  return x * elementwise(Op::pow, {bias + squares * (alpha / static_cast<double>(size)), -beta});
}

}  // namespace ingot
