#include "compiler/calibrate/rounding/curvature.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/ops/quantized/hadamard.hpp"

namespace ingot::calibrate {
namespace {

/// Codes factors from number `first` on.
void code(std::span<float> factors, int64_t first, const InputCoding& coding, int64_t taps) {
  for (int64_t k = 0; k < std::ssize(factors) && !coding.gains.empty(); ++k)
    factors[k] *= coding.gains[taps == 1 ? first + k : (first + k) / taps];
  hadamard_transform(factors, coding.rotation);
}

/// What is added to the diagonal. The fewer rows there were, the less their correlations are trusted. A tied
/// embedding is also looked up in, for which every weight matters alike.
std::vector<float> damping(std::vector<float> variances, int64_t rows, bool is_table) {
  const auto size = static_cast<float>(variances.size());
  std::vector<float> sorted = variances;
  std::ranges::sort(sorted);
  const float mean = std::reduce(sorted.begin(), sorted.end()) / size;
  const float floor = std::max({(is_table ? 2 : 0.01F) * sorted[sorted.size() / 2], 1e-5F * mean, 1e-30F});
  const float share = 0.01F + 0.5F * size / static_cast<float>(rows);
  for (float& variance : variances) variance = share * std::max(variance, 0.0F) + floor;
  return variances;
}

}  // namespace

Curvature::Curvature(const Layer& layer, const InputCoding& coding, Covariance& covariance)
    : means(covariance.means()) {
  const int64_t taps = layer.form().taps();
  code(means, 0, coding, taps);
  pivots.resize(means.size());
  for (auto& [first, matrix] : covariance.take_blocks()) {
    const int64_t size = matrix.rows;
    for (int side = 0; side < 2; ++side) {
      if (side == 1) matrix = Matrix(matrix.transposed());
      for (int64_t k = 0; k < size; ++k) code(matrix.row(k), first, coding, taps);
    }

    std::vector<int64_t> order = first_integers(size);
    std::ranges::sort(order, {}, [&, &matrix = matrix](int64_t k) { return std::pair(matrix(k, k), k); });
    Matrix sorted(size, size);
    std::vector<float> variances(size);
    for (int64_t i = 0; i < size; ++i) {
      for (int64_t j = i; j < size; ++j) sorted(i, j) = matrix(order[i], order[j]);
      variances[i] = sorted(i, i);
    }
    const std::vector<float> least = damping(variances, covariance.rows(), layer.reads_table);
    for (int64_t k = 0; k < size; ++k) sorted(k, k) += least[k];
    factor_cholesky(sorted, least);

    for (int64_t k = 0; k < size; ++k) {
      const float root = sorted(k, k);
      for (float& element : sorted.row(k).subspan(k)) element /= root;
      order[k] += first;
      pivots[order[k]] = root * root;
    }
    blocks.push_back({std::move(order), std::move(sorted)});
  }
}

}  // namespace ingot::calibrate
