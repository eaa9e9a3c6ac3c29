// Winograd's F(side, 3) in one dimension: `side` outputs of a 3-tap filter from side + 2 products.
//
// The filter and the input are evaluated at 0, at pairs of points +p and -p, and at infinity, in that order.
// Each pair shares the sums of its even and its odd terms.
#pragma once

#include <array>
#include <vector>

#include "compiler/expr/expr.hpp"

namespace ingot {

class WinogradTransform {
 public:
  explicit WinogradTransform(int side);

  [[nodiscard]] int64_t side() const { return 2 * std::ssize(points_); }
  [[nodiscard]] int64_t size() const { return side() + 2; }

  [[nodiscard]] Exprs of_input(const Exprs& inputs) const;
  [[nodiscard]] Exprs of_products(const Exprs& products) const;
  /// For each product, the weights of the filter's three taps.
  [[nodiscard]] std::vector<std::array<double, 3>> filter_matrix() const;

 private:
  /// The coefficients, in powers of x^2, of the product of x^2 - p^2 over all points but the one skipped.
  [[nodiscard]] std::vector<double> vanishing_at_points(size_t skipped) const;

  std::vector<double> points_;
};

}  // namespace ingot
