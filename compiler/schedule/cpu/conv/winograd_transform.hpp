// Winograd's F(side, 3) in one dimension: `side` outputs of a 3-tap filter from side + 2 products.
//
// The filter and the input are evaluated at 0, at pairs of points +p and -p, and at infinity, in that order.
// Each pair shares the sums of its even and its odd terms.
//
// An exact transform is for bytes. Its points are whole, and its filters are scaled until they are whole too.
// Done along two axes, the transforms of any bytes and of signed filters fit in int16. The outputs are
// then the true sums times `scale` squared, wrapped to 32 bits.
#pragma once

#include <array>
#include <vector>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

class WinogradTransform {
 public:
  WinogradTransform(int side, bool is_exact);

  [[nodiscard]] bool is_exact() const { return is_exact_; }
  [[nodiscard]] int64_t side() const { return 2 * std::ssize(points_); }
  [[nodiscard]] int64_t size() const { return side() + 2; }

  [[nodiscard]] Exprs of_input(const Exprs& inputs) const;
  [[nodiscard]] Exprs of_products(const Exprs& products) const;
  [[nodiscard]] Exprs of_filter(const Exprs& taps) const;
  /// For each product, the weights of the filter's three taps.
  [[nodiscard]] std::vector<std::array<double, 3>> filter_matrix() const;

  /// The sum that an output of the transform along two axes stands for.
  [[nodiscard]] Expr true_sum(Expr output) const;
  /// An exact transform loses sums that are this far from zero.
  [[nodiscard]] int64_t sum_limit() const;

 private:
  [[nodiscard]] uint32_t scale() const { return !is_exact_ ? 1 : side() == 2 ? 2 : 24; }
  /// The coefficients, in powers of x^2, of the product of x^2 - p^2 over all points but the one skipped.
  [[nodiscard]] std::vector<double> vanishing_at_points(size_t skipped) const;

  bool is_exact_;
  std::vector<double> points_;
};

}  // namespace ingot
