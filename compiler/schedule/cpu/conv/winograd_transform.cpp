#include "compiler/schedule/cpu/conv/winograd_transform.hpp"

#include <bit>
#include <cmath>

namespace ingot {
namespace {

constexpr size_t no_point = SIZE_MAX;

Expr add_scaled(Expr sum, double factor, Expr term) {
  if (factor == 1) return sum + term;
  return factor == -1 ? sum - term : fma(term, factor, sum);
}

/// The sum of coefficients[j] * inputs[first + 2 j]. The last coefficient is 1.
Expr every_other(const std::vector<double>& coefficients, const Exprs& inputs, size_t first) {
  Expr sum = inputs[first + 2 * (coefficients.size() - 1)];
  for (size_t j = 0; j + 1 < coefficients.size(); ++j) {
    sum = add_scaled(sum, coefficients[j], inputs[first + 2 * j]);
  }
  return sum;
}

}  // namespace

// Points near 1 round several times less than the textbook's 1 and 2.
WinogradTransform::WinogradTransform(int side, bool is_exact)
    : is_exact_(is_exact),
      points_(side == 2  ? std::vector{1.0}
              : is_exact ? std::vector{1.0, 2.0}
                         : std::vector{2.0 / 3, 1.5}) {}

std::vector<double> WinogradTransform::vanishing_at_points(size_t skipped) const {
  std::vector<double> coefficients{1};
  for (size_t i = 0; i < points_.size(); ++i) {
    if (i == skipped) continue;
    coefficients.insert(coefficients.begin(), 0);
    for (size_t j = 0; j + 1 < coefficients.size(); ++j) {
      coefficients[j] -= points_[i] * points_[i] * coefficients[j + 1];
    }
  }
  return coefficients;
}

Exprs WinogradTransform::of_input(const Exprs& inputs) const {
  Exprs values{every_other(vanishing_at_points(no_point), inputs, 0)};
  for (size_t i = 0; i < points_.size(); ++i) {
    const Expr even = every_other(vanishing_at_points(i), inputs, 2);
    const Expr odd = every_other(vanishing_at_points(i), inputs, 1);
    values.push_back(add_scaled(even, points_[i], odd));
    values.push_back(add_scaled(even, -points_[i], odd));
  }
  values.push_back(every_other(vanishing_at_points(no_point), inputs, 1));
  return values;
}

Exprs WinogradTransform::of_products(const Exprs& products) const {
  const Expr last = products.back() * (is_exact_ ? 2 : 1);  // see filter_matrix
  Exprs outputs;
  for (int64_t power = 0; power < side(); ++power) {
    Expr sum = power == 0 ? products.front() : power + 1 == side() ? last : Expr();
    for (size_t i = 0; i < points_.size(); ++i) {
      const Expr pair = add_scaled(products[2 * i + 1], power % 2 == 0 ? 1 : -1, products[2 * i + 2]);
      const double factor = std::pow(points_[i], power);
      sum = sum.defined() ? add_scaled(sum, factor, pair) : pair * factor;
    }
    outputs.push_back(sum);
  }
  return outputs;
}

Exprs WinogradTransform::of_filter(const Exprs& taps) const {
  Exprs values;
  for (const std::array<double, 3>& weights : filter_matrix()) {
    Expr value;
    for (const size_t tap : {0, 2, 1}) {  // the even ones first, since a pair of points shares their sum
      if (weights[tap] == 0) continue;
      value = value.defined() ? fma(taps[tap], weights[tap], value) : taps[tap] * weights[tap];
    }
    values.push_back(value);
  }
  return values;
}

std::vector<std::array<double, 3>> WinogradTransform::filter_matrix() const {
  std::vector<std::array<double, 3>> rows{{1 / vanishing_at_points(no_point)[0], 0, 0}};
  for (const double point : points_) {
    double scale = 2 * point * point;
    for (const double other : points_) scale *= other == point ? 1 : point * point - other * other;
    rows.push_back({1 / scale, point / scale, point * point / scale});
    rows.push_back({1 / scale, -point / scale, point * point / scale});
  }
  rows.push_back({0, 0, 1});
  if (!is_exact_) return rows;
  rows.back()[2] = 0.5;  // or its products would overflow int16
  for (auto& row : rows) {
    for (double& weight : row) weight = std::round(weight * scale());
  }
  return rows;
}

/// A wrapped product can still be divided by an odd number, by way of that number's inverse.
Expr WinogradTransform::true_sum(Expr output) const {
  if (!is_exact_) return output;
  const int twos = std::countr_zero(scale() * scale());
  const uint32_t odd = scale() * scale() >> twos;
  uint32_t inverse = 1;
  while (inverse * odd != 1) inverse *= 2 - inverse * odd;
  return output * static_cast<int32_t>(inverse) >> twos;
}

int64_t WinogradTransform::sum_limit() const {
  return int64_t{1} << (31 - std::countr_zero(scale() * scale()));
}

}  // namespace ingot
