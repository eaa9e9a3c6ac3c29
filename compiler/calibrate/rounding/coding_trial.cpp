#include "compiler/calibrate/rounding/coding_trial.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "compiler/ops/quantized/hadamard.hpp"

namespace ingot::calibrate {
namespace {

/// Magnitudes are in the order of their bits, and a maximum of integers vectorizes.
float peak_of(std::span<const float> values) {
  int32_t bits = 0;
  for (const float value : values) bits = std::max(bits, std::bit_cast<int32_t>(value) & INT32_MAX);
  return std::bit_cast<float>(bits);
}

double mean_product(const std::vector<double>& sums, const std::vector<double>& factors, int64_t rows) {
  return std::inner_product(sums.begin(), sums.end(), factors.begin(), 0.0) /
         std::max(static_cast<double>(rows), 1.0);
}

}  // namespace

CodingTrial::CodingTrial(const Layer& layer, InputCoding coding)
    : coding_(std::move(coding)),
      inputs_(layer.form().channels()),
      input_errors_(inputs_.size()),
      weights_(inputs_.size()),
      weight_errors_(inputs_.size()) {
  for (const WeightMatrix& matrix : layer.matrices) {
    // A sample of the columns tells enough.
    constexpr int64_t band = 16;
    const int64_t of_group = matrix.columns() / matrix.groups();
    const int64_t stride = band * std::max<int64_t>(of_group / 256, 1);
    for (int64_t start = 0; start < matrix.columns(); start += of_group) {
      for (int64_t first = start; first < start + of_group; first += stride) {
        const int64_t count = std::min(band, start + of_group - first);
        const double share =
            static_cast<double>(std::min(stride, start + of_group - first)) / static_cast<double>(count);
        std::vector<float> weights = coding_.weights(matrix, first, count);
        const Dense columns{weights.data(), count, matrix.depth()};
        for (int64_t column = 0; column < count; ++column) {
          const double noise = std::pow(peak_of(columns.row(column)) / INT8_MAX, 2) / 12;
          for (int64_t k = 0, channel = matrix.first_channel(first); k < matrix.depth(); ++channel) {
            for (const int64_t end = k + matrix.taps(); k < end; ++k) {
              weights_[channel] += share * columns(column, k) * columns(column, k);
              weight_errors_[channel] += share * noise;
            }
          }
        }
      }
    }
  }
}

std::vector<CodingTrial> CodingTrial::for_each_of(const Layer& layer,
                                                  const std::vector<InputCoding>& codings) {
  std::vector<CodingTrial> trials;
  for (const InputCoding& coding : codings) {
    const bool is_alike = !trials.empty() && trials.back().coding_.gains == coding.gains &&
                          trials.back().coding_.rotation == coding.rotation;
    trials.push_back(is_alike ? trials.back() : CodingTrial(layer, coding));
    trials.back().coding_ = coding;
  }
  return trials;
}

void CodingTrial::add(const Dense& x) {
  const float zero = coding_.range         ? static_cast<float>(coding_.range->zero_point)
                     : coding_.is_unsigned ? 0
                                           : 128;
  const Grid bytes{0, UINT8_MAX};
  const Matrix scratch(3, x.columns);
  const std::span<float> row = scratch.row(0);
  const std::span<float> squares = scratch.row(1);
  const std::span<float> errors = scratch.row(2);
  for (int64_t i = 0; i < x.rows; ++i) {
    std::ranges::transform(x.row(i), coding_.gains, row.begin(), std::multiplies());
    hadamard_transform(row, coding_.rotation);
    const float step =
        coding_.range ? coding_.range->step : std::max(peak_of(row), 1e-30F) / (UINT8_MAX - zero);
    for (size_t k = 0; k < row.size(); ++k) {
      const float error = (bytes.nearest(row[k], 1 / step, zero) - zero) * step - row[k];
      squares[k] += row[k] * row[k];
      errors[k] += error * error;
    }
  }
  std::ranges::transform(inputs_, squares, inputs_.begin(), std::plus());
  std::ranges::transform(input_errors_, errors, input_errors_.begin(), std::plus());
  rows_ += x.rows;
}

double CodingTrial::activation_error() const { return mean_product(input_errors_, weights_, rows_); }

double CodingTrial::weight_error() const {
  constexpr double left_by_feedback = 0.4;
  return left_by_feedback * mean_product(inputs_, weight_errors_, rows_);
}

}  // namespace ingot::calibrate
