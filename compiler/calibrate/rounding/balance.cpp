#include "compiler/calibrate/rounding/balance.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

namespace ingot::calibrate {
namespace {

/// Relative to their mean, and never under a tenth of it. A channel that is nearly dead in the samples would
/// otherwise get a huge gain, and swamp all others on the input that wakes it.
std::vector<double> floored(std::vector<double> energies) {
  const double mean = std::reduce(energies.begin(), energies.end()) / static_cast<double>(energies.size());
  for (double& energy : energies) energy = (mean > 0 ? energy / mean : 1) + 0.1;
  return energies;
}

std::vector<double> squared_ranges(const ChannelStatistics& inputs) {
  std::vector<double> squares(inputs.lows.size());
  std::ranges::transform(inputs.lows, inputs.highs, squares.begin(),
                         [](float low, float high) { return std::pow(std::max(-low, high), 2); });
  return squares;
}

}  // namespace

std::vector<double> channel_energies(const Layer& layer) {
  constexpr int64_t band = 64;
  std::vector<double> energies(layer.form().channels());
  for (const WeightMatrix& matrix : layer.matrices) {
    for (int64_t first = 0; first < matrix.columns(); first += band) {
      const int64_t count = std::min(band, matrix.columns() - first);
      const std::vector<float> weights = matrix.read(first, count);
      const float* weight = weights.data();
      for (int64_t column = first; column < first + count; ++column) {
        for (double& energy :
             std::span(energies).subspan(matrix.first_channel(column), matrix.depth() / matrix.taps())) {
          for (int64_t tap = 0; tap < matrix.taps(); ++tap, ++weight) energy += double{*weight} * *weight;
        }
      }
    }
  }
  return energies;
}

std::vector<float> balancing_gains(const std::vector<double>& input_energies,
                                   const std::vector<double>& weight_energies) {
  std::vector<float> gains(input_energies.size());
  std::ranges::transform(floored(input_energies), floored(weight_energies), gains.begin(),
                         [](double input, double weights) { return std::pow(weights / input, 0.25); });
  return gains;
}

InputCoding rotated_coding(const Layer& layer, std::vector<float> gains, int64_t rotation) {
  if (rotation == 1) return {.gains = std::move(gains), .is_unsigned = layer.is_rectified};
  // Without random signs, a row of one sign would gather in the first result.
  gains.resize(layer.form().channels(), 1);
  for (std::mt19937 random; float& gain : gains) gain = random() % 2 == 0 ? gain : -gain;
  return {std::move(gains), rotation};
}

InputCoding fixed_coding(const ChannelStatistics& inputs, std::vector<float> gains, float share) {
  float low = 0;
  float high = 0;
  for (size_t channel = 0; channel < gains.size(); ++channel) {
    low = std::min(low, inputs.lows[channel] * gains[channel] * share);
    high = std::max(high, inputs.highs[channel] * gains[channel] * share);
  }
  const float step = std::max((high - low) / UINT8_MAX, 1e-30F);
  return {.gains = std::move(gains), .range = {{step, static_cast<uint8_t>(std::lrint(-low / step))}}};
}

std::vector<InputCoding> likely_codings(const Layer& layer, const ChannelStatistics& inputs,
                                        int64_t rotation) {
  const std::vector<double> weights = channel_energies(layer);
  const std::vector<float> by_size = balancing_gains(inputs.squares, weights);
  std::vector<InputCoding> codings;
  if (rotation > 1) codings.push_back(rotated_coding(layer, by_size, rotation));
  if (!layer.form().is_convolution()) codings.push_back(rotated_coding(layer, by_size, 1));

  const std::vector<double> ranges = squared_ranges(inputs);
  std::vector<float> equalizing;
  for (const double square : floored(ranges)) equalizing.push_back(static_cast<float>(1 / std::sqrt(square)));
  for (const std::vector<float>& gains : {balancing_gains(ranges, weights), equalizing}) {
    for (const float share : {1.25F, 1.0F, 0.8F, 0.6F, 0.4F})
      codings.push_back(fixed_coding(inputs, gains, share));
  }
  return codings;
}

}  // namespace ingot::calibrate
