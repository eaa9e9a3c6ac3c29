// --weights
#include <algorithm>
#include <cmath>

#include "compiler/ops/quantized/narrow_floats.hpp"
#include "compiler/ops/quantized/quantized_matrix.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"
#include "compiler/support/parallel.hpp"

namespace ingot {
namespace {

bool is_finite(const Tensor& reals) {
  return std::ranges::all_of(reals.elements<float>(), [](float value) { return std::isfinite(value); });
}

/// A scale that covers `span` in `steps`. It is a float16, which is stored in half the space, unless it is
/// too small or large for one to be close.
float scale_for(double span, int steps) {
  const auto scale = static_cast<float>(span / steps);
  const float half = from_float16(to_float16(scale));
  return std::abs(half - scale) <= scale / 1024 ? half : scale;
}

/// Spreads the codes of each block over the range of its weights and zero.
QuantizedTensor quantized(const Tensor& matrix, int64_t column_axis, WeightType type) {
  const int highest = type == WeightType::int4 ? 15 : UINT8_MAX;
  const int64_t block = type == WeightType::int4 ? 32 : 128;
  const MatrixView view(matrix.shape(), axes_besides(column_axis, matrix.shape().size()));
  const int64_t blocks = ceil_div(view.depth(), block);
  const QuantizedTensor result{Tensor(DType::uint8, {view.columns(), view.depth()}),
                               {1},
                               block,
                               Tensor(DType::float32, {view.columns(), blocks}),
                               Tensor(DType::float32, {view.columns(), blocks})};
  const auto reals = matrix.elements<float>();
  const auto codes = result.codes.elements<uint8_t>();
  const auto quantize_block = [&](int64_t column, int64_t number) {
    const int64_t end = std::min((number + 1) * block, view.depth());
    float low = 0;
    float high = 0;
    for (int64_t k = number * block; k < end; ++k) {
      low = std::min(low, reals[view.position(k, column)]);
      high = std::max(high, reals[view.position(k, column)]);
    }
    const float scale = scale_for(double{high} - low, highest);
    const auto nearest = [&](float real, float zero) {
      const float steps = scale == 0 ? zero : real / scale + zero;
      return static_cast<uint8_t>(std::lrint(std::clamp<float>(steps, 0, static_cast<float>(highest))));
    };
    const float zero = nearest(-low, 0);
    for (int64_t k = number * block; k < end; ++k) {
      codes[column * view.depth() + k] = nearest(reals[view.position(k, column)], zero);
    }
    result.scales.elements<float>()[column * blocks + number] = scale;
    result.zeros.elements<float>()[column * blocks + number] = zero;
  };
  parallel_for(ceil_div(view.columns(), strip_columns), [&](size_t strip) {
    const int64_t first = static_cast<int64_t>(strip) * strip_columns;
    for (int64_t number = 0; number < blocks; ++number) {
      for (int64_t column = first; column < std::min(first + strip_columns, view.columns()); ++column) {
        quantize_block(column, number);
      }
    }
  });
  return result;
}

std::optional<Value> as_integers(Builder& builder, const Tensor& weights, const WeightUse& use,
                                 WeightType type) {
  const auto axis = use.column_axis();
  if (!axis || !use.by_product) return std::nullopt;
  const std::vector<int64_t> depth_axes = axes_besides(*axis, weights.shape().size());
  if (!is_worth_narrow_codes(weights.shape(), depth_axes)) return std::nullopt;
  const Tensor reals = rounded_to(DType::float32, weights);
  if (!is_finite(reals)) return std::nullopt;
  return MatrixView(weights.shape(), depth_axes)
      .restore(quantized_matrix(builder, quantized(reals, *axis, type), weights.dtype()));
}

std::optional<Value> as_float16(Builder& builder, const Tensor& weights, bool stays_wide) {
  const auto is_in_range = [](float value) { return std::abs(value) <= 65504 || !std::isfinite(value); };
  if (weights.dtype() != DType::float32 || !std::ranges::all_of(weights.elements<float>(), is_in_range)) {
    return std::nullopt;
  }
  const Tensor halves = rounded_to(DType::float16, weights);
  return stays_wide ? builder.constant(rounded_to(DType::float32, halves))
                    : widened_constant(builder, halves);
}

}  // namespace

Changes convert_weights(Graph& graph, const PassContext& context) {
  if (context.weights == WeightType::as_given) return {};
  // Every -O level must find the same weights to round.
  Changes changes = clean_up(graph, keep_weights_quantized(graph));
  tie_tables(graph);
  replace_weights(graph, [&](Builder& builder, Value weights, const WeightUse& use) -> std::optional<Value> {
    if (!is_float(weights.dtype()) || weights.dtype() == DType::float64 || use.by_left) return std::nullopt;
    const Tensor tensor = *weights.constant();
    const auto integers = context.weights == WeightType::float16
                              ? std::nullopt
                              : as_integers(builder, tensor, use, context.weights);
    return integers ? integers : as_float16(builder, tensor, use.is_packed_by(context.target));
  });
  return changes;
}

}  // namespace ingot
