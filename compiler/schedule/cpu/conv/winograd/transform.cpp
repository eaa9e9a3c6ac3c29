#include "compiler/schedule/cpu/conv/winograd/transform.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace ingot {
namespace {

using Row = std::vector<double>;
using Kind = WinogradTransform::Kind;

constexpr int64_t most_points = 11;

/// Those above zero, from a search for the least error. It is several times under that of 1, 2, 3 and so on.
Row positive_points(int64_t count, Kind kind) {
  switch (count) {
    case 3:
    case 4: return {1};
    case 5: return {0.375, 1.25};
    case 6: return kind == Kind::plain ? Row{2.0 / 3, 1.5} : Row{1, 2};
    case 7: return {0.3125, 0.8125, 1.75};
    case 8: return {0.5, 1, 2};
    case 9: return {0.25, 0.6875, 1.0625, 2.375};
    case 10: return {0.40625, 0.75, 1.375, 2.5};
    case 11: return {0.1875, 0.59375, 0.875, 1.375, 2.5};
    default: return {};
  }
}

/// Multiplies a polynomial by x^power + constant.
void multiply(Row& coefficients, size_t power, double constant) {
  coefficients.insert(coefficients.begin(), power, 0);
  for (size_t i = 0; i + power < coefficients.size(); ++i)
    coefficients[i] += constant * coefficients[i + power];
}

Row powers(double base, int64_t count, double factor = 1) {
  Row row{factor};
  while (std::ssize(row) < count) row.push_back(row.back() * base);
  return row;
}

Row only_last(int64_t count, double value) {
  Row row(count);
  row.back() = value;
  return row;
}

double inner_product(const Row& a, const Row& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double sum_of_magnitudes(const Row& row) {
  return std::accumulate(row.begin(), row.end(), 0.0, [](double sum, double x) { return sum + std::abs(x); });
}

/// Whether the row after this one differs from it only in signs, as those of +p and -p do.
bool starts_pair(const WinogradTransform::Matrix& rows, size_t row) {
  return row + 1 < rows.size() &&
         std::ranges::equal(rows[row], rows[row + 1], [](double a, double b) { return a == b || a == -b; });
}

struct Term {
  double factor = 0;
  Expr value;
};

/// Their sum, in one operation for each but the first. That leaves a factor, unless one of them has none.
Term factored_sum(std::vector<Term> terms) {
  std::erase_if(terms, [](const Term& term) { return term.factor == 0; });
  if (terms.empty()) return {};
  const auto first = std::ranges::min_element(
      terms, {}, [](const Term& term) { return term.factor == 1 ? 0 : std::abs(term.factor); });
  Term sum = *first;
  terms.erase(first);
  for (const auto& [factor, value] : terms) {
    const double ratio = factor / sum.factor;
    sum.value = ratio == 1    ? sum.value + value
                : ratio == -1 ? sum.value - value
                              : fma(value, ratio, sum.value);
  }
  return sum;
}

Expr sum_of(std::vector<Term> terms) {
  const Term sum = factored_sum(std::move(terms));
  return sum.factor == 1 ? sum.value : sum.value * sum.factor;
}

Exprs evaluated(const WinogradTransform::Matrix& rows, const Exprs& values) {
  Exprs results;
  while (results.size() < rows.size()) {
    const size_t row = results.size();
    const bool is_pair = starts_pair(rows, row);
    std::vector<Term> equal;
    std::vector<Term> opposite;
    for (size_t i = 0; i < values.size(); ++i)
      (!is_pair || rows[row][i] == rows[row + 1][i] ? equal : opposite).push_back({rows[row][i], values[i]});
    const Term even = factored_sum(equal);
    const Term odd = factored_sum(opposite);
    results.push_back(sum_of({even, odd}));
    if (is_pair) results.push_back(sum_of({even, {-odd.factor, odd.value}}));
  }
  return results;
}

}  // namespace

bool WinogradTransform::exists(int64_t side, int64_t taps, Kind kind) {
  if (side == 1 || taps == 1) return side == taps;
  if (kind == Kind::plain) return side + taps - 1 <= most_points;
  return taps == 3 && side % 2 == 0 && side <= (kind == Kind::exact ? 4 : 6);
}

// Lagrange's interpolation, transposed. A point's input row is the polynomial that vanishes at all other
// points.
WinogradTransform::WinogradTransform(int64_t side, int64_t taps, Kind kind) : side_(side), taps_(taps) {
  if (kind == Kind::exact && side > 1) scale_ = side == 2 ? 2 : 24;
  const Row positives = positive_points(inputs(), kind);
  const bool has_zero = inputs() % 2 == 0;
  const auto vanishing_but_at = [&](double point) {
    Row polynomial{1};
    if (has_zero && point != 0) multiply(polynomial, 1, 0);
    for (const double other : positives) {
      if (other != std::abs(point)) multiply(polynomial, 2, -other * other);
    }
    if (point != 0 && std::isfinite(point)) multiply(polynomial, 1, point);
    polynomial.resize(inputs());
    return polynomial;
  };
  // The output's transform does the division, which leaves the least to do for the filters.
  const auto add_finite = [&](double point) {
    const Row polynomial = vanishing_but_at(point);
    const double factor = static_cast<double>(scale_) / inner_product(polynomial, powers(point, inputs()));
    add_point(polynomial, powers(point, taps), powers(point, side, factor));
  };
  if (has_zero) add_finite(0);
  for (const double point : positives) {
    add_finite(point);
    if (kind != Kind::doubled || point != 1) add_finite(-point);
  }
  add_point(vanishing_but_at(INFINITY), only_last(taps, 1), only_last(side, static_cast<double>(scale_)));
}

void WinogradTransform::add_point(Row input, Row filter, Row output) {
  const double variance =
      inner_product(input, input) * inner_product(filter, filter) * inner_product(output, output);
  error_growth_ = std::sqrt(error_growth_ * error_growth_ +
                            variance / static_cast<double>(side_ * taps_ * scale_ * scale_));
  gain_ = std::max({gain_, sum_of_magnitudes(input), sum_of_magnitudes(filter)});
  input_.push_back(std::move(input));
  filter_.push_back(std::move(filter));
  output_.push_back(std::move(output));
}

Exprs WinogradTransform::of_input(const Exprs& inputs) const { return evaluated(input_, inputs); }

Exprs WinogradTransform::of_filter(const Exprs& taps) const { return evaluated(filter_, taps); }

Exprs WinogradTransform::of_products(const Exprs& products) const {
  Exprs outputs;
  for (int64_t i = 0; i < side_; ++i) {
    std::vector<Term> terms;
    for (size_t point = 0; point < output_.size(); ++point) {
      Term term{output_[point][i], products[point]};
      if (starts_pair(output_, point)) {
        ++point;
        term.value =
            output_[point][i] == term.factor ? term.value + products[point] : term.value - products[point];
      }
      terms.push_back(term);
    }
    outputs.push_back(sum_of(terms));
  }
  return outputs;
}

}  // namespace ingot
