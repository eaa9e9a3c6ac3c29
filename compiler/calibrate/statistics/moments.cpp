#include "compiler/calibrate/statistics/moments.hpp"

#include <algorithm>
#include <utility>

#include "compiler/ops/quantized/hadamard.hpp"

namespace ingot::calibrate {

void ChannelStatistics::add(const Dense& x) {
  rows += x.rows;
  for (int64_t i = 0; i < x.rows; ++i) {
    const std::span<const float> row = x.row(i);
    for (size_t channel = 0; channel < row.size(); ++channel) {
      lows[channel] = std::min(lows[channel], row[channel]);
      highs[channel] = std::max(highs[channel], row[channel]);
      squares[channel] += double{row[channel]} * row[channel];
    }
  }
}

bool ChannelStatistics::are_usable() const {
  return rows > 0 && std::ranges::all_of(squares, [](double sum) { return sum < 1e30; });
}

Covariance::Covariance(int64_t groups, int64_t depth, int64_t columns) : sums_(groups * depth) {
  const int64_t most = std::clamp<int64_t>(8 * columns / groups, 256, 4608);
  const int64_t size = round_up(ceil_div(depth, ceil_div(depth, most)), largest_hadamard_size);
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t k = 0; k < depth; k += size) {
      const int64_t length = std::min(size, depth - k);
      blocks_.push_back({group * depth + k, Matrix(length, length)});
    }
  }
}

void Covariance::add(const Dense& factors) {
  if (factors.rows == 0) return;
  if (origin_.empty()) {
    origin_.resize(sums_.size());
    for (int64_t i = 0; i < factors.rows; ++i)
      add_multiple(origin_, 1 / static_cast<float>(factors.rows), factors.row(i));
  }
  const Matrix moved(factors);
  for (int64_t i = 0; i < moved.rows; ++i) {
    const std::span<float> row = moved.row(i);
    add_multiple(row, -1, origin_);
    for (size_t k = 0; k < row.size(); ++k) sums_[k] += row[k];
  }
  rows_ += moved.rows;
  for (const auto& [first, matrix] : blocks_) add_gram_matrix(matrix, moved.some_columns(first, matrix.rows));
}

std::vector<float> Covariance::means() const {
  std::vector<float> means = origin_;
  for (size_t k = 0; k < means.size(); ++k)
    means[k] += static_cast<float>(sums_[k] / static_cast<double>(rows_));
  return means;
}

std::vector<Covariance::Block> Covariance::take_blocks() {
  const float share = 1 / static_cast<float>(rows_);
  std::vector<float> shifts(sums_.begin(), sums_.end());
  for (float& shift : shifts) shift *= share;
  for (const auto& [first, matrix] : blocks_) {
    for (int64_t i = 0; i < matrix.rows; ++i) {
      for (int64_t j = i; j < matrix.rows; ++j)
        matrix.row(i)[j] = matrix.row(i)[j] * share - shifts[first + i] * shifts[first + j];
    }
    const Matrix mirrored(matrix.transposed());
    for (int64_t i = 0; i < matrix.rows; ++i)
      std::ranges::copy(mirrored.row(i).first(i), matrix.row(i).begin());
  }
  return std::exchange(blocks_, {});
}

}  // namespace ingot::calibrate
