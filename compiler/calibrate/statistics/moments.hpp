// What is kept of a layer's inputs. Its size does not depend on how many there have been.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/calibrate/statistics/dense.hpp"

namespace ingot::calibrate {

struct ChannelStatistics {
  explicit ChannelStatistics(int64_t channels) : lows(channels), highs(channels), squares(channels) {}

  /// A column for each channel.
  void add(const Dense& x);
  /// Whether there were rows, and their squares fit a float.
  [[nodiscard]] bool are_usable() const;

  int64_t rows = 0;
  std::vector<float> lows;  ///< the range includes 0
  std::vector<float> highs;
  std::vector<double> squares;  ///< their sum
};

/// Of the factors that a layer's weights multiply. Only squares along its diagonal are kept: one for each
/// group of a convolution, or several where one would be much larger than the weights.
class Covariance {
 public:
  struct Block {
    int64_t first = 0;
    Matrix matrix;
  };

  Covariance(int64_t groups, int64_t depth, int64_t columns);

  /// A row holds the factors of one group after the other.
  void add(const Dense& factors);

  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] std::vector<float> means() const;
  /// Leaves none behind.
  std::vector<Block> take_blocks();

 private:
  int64_t rows_ = 0;
  std::vector<float> origin_;  ///< near the means, so that the sums do not cancel
  std::vector<double> sums_;
  std::vector<Block> blocks_;
};

}  // namespace ingot::calibrate
