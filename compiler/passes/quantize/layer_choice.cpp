#include "compiler/passes/quantize/layer_choice.hpp"

#include "compiler/ops/quantized/hadamard.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/parallel.hpp"

namespace ingot {

Grid grid_of(Precision precision, int64_t depth) {
  if (rounds_activations(precision)) return {1, UINT8_MAX, depth, true};
  return precision == Precision::int4_weights ? Grid{0, 15, 32} : Grid{0, UINT8_MAX, 128};
}

std::vector<float> InputCoding::weights(const WeightMatrix& matrix, int64_t first, int64_t count) const {
  std::vector<float> columns = matrix.read(first, count);
  std::vector<float> divisors(matrix.depth(), static_cast<float>(rotation));
  for (int64_t k = 0; k < matrix.depth() && !gains.empty(); ++k)
    divisors[k] *= gains[matrix.first_channel(first) + k / matrix.taps()];
  for (int64_t column = 0; column < count; ++column) {
    const auto weights = std::span(columns).subspan(column * matrix.depth(), matrix.depth());
    for (size_t k = 0; k < weights.size(); ++k) weights[k] /= divisors[k];
    hadamard_transform(weights, rotation);
  }
  return columns;
}

void for_each_band(const WeightMatrix& matrix, const std::function<void(int64_t, int64_t)>& work) {
  constexpr int64_t band = 128;
  const int64_t columns = matrix.columns() / matrix.groups();
  const int64_t bands = ceil_div(columns, band);
  parallel_for(matrix.groups() * bands, [&](size_t task) {
    const auto number = static_cast<int64_t>(task);
    const int64_t first = number % bands * band;
    work(number / bands * columns + first, std::min(band, columns - first));
  });
}

void require_fit(const WeightMatrix& matrix, const LayerChoice& choice, const Rounding& rounding) {
  const auto is_empty_or = [](const auto& items, int64_t size) {
    return items.empty() || std::ssize(items) == size;
  };
  const int64_t blocks = matrix.columns() * grid_of(choice.precision, matrix.depth()).blocks(matrix.depth());
  const int64_t rotatable = matrix.is_convolution() ? 1 : matrix.depth();
  const bool fits = is_empty_or(choice.input.gains, matrix.channels()) &&
                    rotatable % choice.input.rotation == 0 && std::ssize(rounding.scales) == blocks &&
                    std::ssize(rounding.zeros) == blocks &&
                    is_empty_or(rounding.nudges, matrix.columns() * matrix.depth()) &&
                    is_empty_or(rounding.offsets, matrix.columns());
  if (!fits) refuse("the choices for a layer do not fit the shape of its weights");
}

Tensor codes_of(const WeightMatrix& matrix, const LayerChoice& choice, const Rounding& rounding) {
  const int64_t depth = matrix.depth();
  const Grid grid = grid_of(choice.precision, depth);
  Tensor result(DType::uint8, {matrix.columns(), depth});
  for_each_band(matrix, [&](int64_t first, int64_t count) {
    const std::vector<float> reals = choice.input.weights(matrix, first, count);
    const auto codes = result.elements<uint8_t>().subspan(first * depth, count * depth);
    for (int64_t column = 0, block = first * grid.blocks(depth); column < count; ++column) {
      for (int64_t start = 0; start < depth; start += grid.block, ++block) {
        const float inverse = 1 / rounding.scales[block];
        const float zero = rounding.zeros[block];
        const int64_t end = column * depth + std::min(start + grid.block, depth);
        for (int64_t at = column * depth + start; at < end; ++at)
          codes[at] = static_cast<uint8_t>(grid.nearest(reals[at], inverse, zero));
      }
    }
    if (rounding.nudges.empty()) return;
    std::ranges::transform(codes, std::span(rounding.nudges).subspan(first * depth), codes.begin(),
                           std::plus());
  });
  return result;
}

}  // namespace ingot
