#include "compiler/calibrate/rounding/round_weights.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numeric>

namespace ingot::calibrate {
namespace {

/// The next float16, which is stored in half the space, unless that is far.
float storable(float scale) {
  constexpr float least = 0x1p-24F;
  if (scale == 0) return least;
  if (scale < 8 * least || scale > 65504) return std::max(scale, 1e-30F);
  const uint16_t half = to_float16(scale);
  return from_float16(from_float16(half) < scale ? half + 1 : half);
}

/// Some columns of a matrix, as [depth, columns], so that loops along a row are vectors.
class Band {
 public:
  Band(const WeightMatrix& matrix, const InputCoding& coding, Grid grid, int64_t first, int64_t count)
      : grid_(grid),
        first_(first),
        first_factor_(matrix.first_channel(first) * matrix.taps()),
        weights_(Dense{coding.weights(matrix, first, count).data(), count, matrix.depth()}.transposed()),
        scales_(grid.blocks(matrix.depth()), count),
        zeros_(scales_.rows, count) {}

  /// Where codes are few, a grid that clips a block's largest weights may serve the others better.
  void choose_grids(const Curvature* curvature, float headroom) {
    const bool may_clip = curvature != nullptr && grid_.highest < INT8_MAX;
    for (int64_t block = 0; block < scales_.rows; ++block) {
      const int64_t top = block * grid_.block;
      const Dense weights = weights_.some_rows(top, std::min(grid_.block, weights_.rows - top));
      const Matrix ends = ends_of(weights);
      cover(ends, grid_.is_symmetric ? headroom : 1, scales_.row(block), zeros_.row(block));
      if (may_clip)
        try_clipping(block, weights, ends, std::span(curvature->pivots).subspan(first_factor_ + top));
    }
  }

  void store_grids(Rounding& rounding) const {
    for (int64_t column = 0, at = first_ * scales_.rows; column < scales_.columns; ++column) {
      for (int64_t block = 0; block < scales_.rows; ++block, ++at) {
        rounding.scales[at] = scales_(block, column);
        rounding.zeros[at] = static_cast<uint8_t>(zeros_(block, column));
      }
    }
  }

  /// Stores the nudges and the offsets, and adds each column's error to `errors`.
  void round_with_feedback(const Curvature& curvature, Rounding& rounding, std::span<float> errors) const {
    const Matrix nudges(weights_.rows, weights_.columns);
    const std::span<float> offsets = std::span(rounding.offsets).subspan(first_, weights_.columns);
    const size_t of_group = curvature.blocks.size() * weights_.rows / curvature.pivots.size();
    for (const auto& [order, feedback] :
         std::span(curvature.blocks).subspan(first_factor_ / weights_.rows * of_group, of_group)) {
      // A row holds what it has to make up for, and once it is rounded, its own error.
      const Matrix rows(feedback.rows, weights_.columns);
      constexpr int64_t batch = 48;
      for (int64_t end = rows.rows; end > 0; end -= batch) {
        const int64_t start = std::max<int64_t>(end - batch, 0);
        add_product(rows.some_rows(start, end - start), 1,
                    feedback.some_rows(start, end - start).some_columns(end, rows.rows - end),
                    rows.some_rows(end, rows.rows - end));
        for (int64_t i = end; i-- > start;) {
          for (int64_t j = i + 1; j < end; ++j) add_multiple(rows.row(i), feedback(i, j), rows.row(j));
          const int64_t k = order[i] - first_factor_;
          round_row(k, curvature.pivots[order[i]], rows.row(i).data(), nudges.row(k).data(), errors.data());
          add_multiple(offsets, curvature.means[order[i]], rows.row(i));
        }
      }
    }
    const Matrix by_column(nudges.transposed());
    std::transform(by_column.data, by_column.data + nudges.rows * nudges.columns,
                   &rounding.nudges[first_ * nudges.rows],
                   [](float nudge) { return static_cast<uint8_t>(static_cast<int32_t>(nudge)); });
  }

 private:
  /// The lowest and the highest of each column and 0.
  static Matrix ends_of(const Dense& weights) {
    Matrix ends(2, weights.columns);
    for (int64_t k = 0; k < weights.rows; ++k) {
      for (int64_t column = 0; column < weights.columns; ++column) {
        ends.row(0)[column] = std::min(ends.row(0)[column], weights.row(k)[column]);
        ends.row(1)[column] = std::max(ends.row(1)[column], weights.row(k)[column]);
      }
    }
    return ends;
  }

  /// The grids that span `share` of each column's range.
  void cover(const Dense& ends, float share, std::span<float> scales, std::span<float> zeros) const {
    for (int64_t column = 0; column < ends.columns; ++column) {
      const float low = ends(0, column) * share;
      const float high = ends(1, column) * share;
      if (grid_.is_symmetric) {
        scales[column] = std::max(std::max(-low, high) / INT8_MAX, 1e-30F);
        zeros[column] = grid_.middle();
      } else {
        scales[column] = storable((high - low) / grid_.highest);
        zeros[column] = grid_.nearest(-low, 1 / scales[column], 0);
      }
    }
  }

  void try_clipping(int64_t block, const Dense& weights, const Dense& ends,
                    std::span<const float> importance) {
    std::vector<float> least(weights.columns, HUGE_VALF);
    for (const float share : {1.0F, 0.95F, 0.9F, 0.85F, 0.8F}) {
      const Matrix trial(3, weights.columns);
      const std::array rows{trial.row(0), trial.row(1), trial.row(2)};
      const auto& [scales, zeros, errors] = rows;
      cover(ends, share, scales, zeros);
      for (int64_t k = 0; k < weights.rows; ++k) {
        for (int64_t column = 0; column < weights.columns; ++column) {
          const float real = weights.row(k)[column];
          const float code = grid_.nearest(real, 1 / scales[column], zeros[column]);
          const float error = (code - zeros[column]) * scales[column] - real;
          errors[column] += importance[k] * error * error;
        }
      }
      for (int64_t column = 0; column < weights.columns; ++column) {
        if (!(errors[column] < least[column])) continue;
        least[column] = errors[column];
        scales_(block, column) = scales[column];
        zeros_(block, column) = zeros[column];
      }
    }
  }

  void round_row(int64_t k, float pivot, float* __restrict row, float* __restrict nudges,
                 float* __restrict errors) const {
    const float* weights = weights_.row(k).data();
    const float* scales = scales_.row(k / grid_.block).data();
    const float* zeros = zeros_.row(k / grid_.block).data();
    const Grid grid = grid_;
    for (int64_t column = 0; column < weights_.columns; ++column) {
      const float inverse = 1 / scales[column];
      const float wanted = weights[column] + row[column];
      const float code = grid.nearest(wanted, inverse, zeros[column]);
      const float real = (code - zeros[column]) * scales[column];
      nudges[column] = code - grid.nearest(weights[column], inverse, zeros[column]);
      errors[column] += pivot * (wanted - real) * (wanted - real);
      row[column] = weights[column] - real;
    }
  }

  Grid grid_;
  int64_t first_;
  int64_t first_factor_;  ///< of its group
  Matrix weights_;
  Matrix scales_;
  Matrix zeros_;
};

}  // namespace

RoundedLayer round_weights(const Layer& layer, Precision precision, const InputCoding& coding,
                           const Curvature* curvature, float headroom) {
  RoundedLayer result{{precision, coding}};
  for (const WeightMatrix& matrix : layer.matrices) {
    const Grid grid = grid_of(precision, matrix.depth());
    Rounding rounding{matrix.digest()};
    rounding.scales.resize(matrix.columns() * grid.blocks(matrix.depth()));
    rounding.zeros.resize(rounding.scales.size());
    if (curvature != nullptr) {
      rounding.nudges.resize(matrix.columns() * matrix.depth());
      rounding.offsets.resize(matrix.columns());
    }
    std::vector<float> errors(matrix.columns());
    for_each_band(matrix, [&](int64_t first, int64_t count) {
      Band band(matrix, coding, grid, first, count);
      band.choose_grids(curvature, headroom);
      band.store_grids(rounding);
      if (curvature != nullptr)
        band.round_with_feedback(*curvature, rounding, std::span(errors).subspan(first));
    });
    result.error = std::accumulate(errors.begin(), errors.end(), result.error);
    result.choice.matrices.push_back(std::make_shared<const Rounding>(std::move(rounding)));
  }
  return result;
}

}  // namespace ingot::calibrate
