// Winograd's F(side, taps) along one axis: `side` outputs of a short filter from side + taps - 1 products.
//
// The filter and the input are evaluated at 0 (if that count is even), at pairs of points +p and -p, and at
// infinity, in that order. Each pair shares the sums of its even and its odd terms. F(1, 1) changes nothing.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

class WinogradTransform {
 public:
  using Matrix = std::vector<std::vector<double>>;

  enum class Kind : uint8_t {
    plain,
    /// For bytes. Its points are whole, and its outputs are the true sums times `scale`, wrapped to 32 bits.
    exact,
    /// For inputs that go a, b, b, c, c, d, as after an upsampling. They vanish at -1, which saves a product.
    doubled,
  };

  [[nodiscard]] static bool exists(int64_t side, int64_t taps, Kind kind);
  WinogradTransform(int64_t side, int64_t taps, Kind kind);

  [[nodiscard]] int64_t side() const { return side_; }
  [[nodiscard]] int64_t taps() const { return taps_; }
  [[nodiscard]] int64_t inputs() const { return side_ + taps_ - 1; }
  [[nodiscard]] int64_t points() const { return std::ssize(filter_); }

  [[nodiscard]] Exprs of_input(const Exprs& inputs) const;
  [[nodiscard]] Exprs of_filter(const Exprs& taps) const;
  [[nodiscard]] Exprs of_products(const Exprs& products) const;
  /// For each point, the weights of the filter's taps.
  [[nodiscard]] const Matrix& filter_matrix() const { return filter_; }

  /// How many times the plain sum's rounding error an output has, on random data.
  [[nodiscard]] double error_growth() const { return error_growth_; }
  /// How many times the largest input or tap a transformed one can be.
  [[nodiscard]] double gain() const { return gain_; }
  [[nodiscard]] int64_t scale() const { return scale_; }

 private:
  void add_point(std::vector<double> input, std::vector<double> filter, std::vector<double> output);

  int64_t side_;
  int64_t taps_;
  int64_t scale_ = 1;
  double error_growth_ = 0;
  double gain_ = 0;
  // Each has a row for each point.
  Matrix input_;
  Matrix filter_;
  Matrix output_;
};

}  // namespace ingot
