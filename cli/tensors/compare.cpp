#include "cli/tensors/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "cli/tensors/convert.hpp"
#include "compiler/support/narrow_types.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

double distance(double actual, double expected) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  const double error = std::abs(actual - expected);
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

std::vector<int64_t> index_of(int64_t position, const std::vector<int64_t>& shape) {
  std::vector<int64_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) index[axis] = position % shape[axis];
  return index;
}

Comparison compare_strings(const Tensor& actual, const Tensor& expected) {
  if (actual.dtype() != expected.dtype()) {
    return {actual.size(), std::numeric_limits<double>::infinity(),
            fmt::format("expected type {}, got {}", name_of(expected.dtype()), name_of(actual.dtype()))};
  }
  Comparison result;
  int64_t first = 0;
  for (int64_t position = actual.size(); position-- > 0;) {
    if (actual.elements<std::string>()[position] == expected.elements<std::string>()[position]) continue;
    ++result.mismatches;
    first = position;
  }
  if (result.mismatches == 0) return result;
  result.difference =
      fmt::format("{} of {} differ, first at {}: expected {}, got {}", result.mismatches,
                  counted(actual.size(), "string"), list_text(index_of(first, actual.shape())),
                  element_text(expected, first), element_text(actual, first));
  return result;
}

}  // namespace

double magnitude(const Tensor& tensor) {
  if (!is_float(tensor.dtype()) || tensor.size() == 0) return 1;
  long double squares = 0;
  for (int64_t position = 0; position < tensor.size(); ++position) {
    if (const long double value = tensor.real_at(position); std::isfinite(value)) squares += value * value;
  }
  return std::max(1.0, static_cast<double>(std::sqrt(squares / tensor.size())));
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return std::numeric_limits<double>::infinity();
  double errors = 0;
  double squares = 0;
  for (int64_t position = 0; position < actual.size(); ++position) {
    const double wanted = expected.real_at(position);
    errors += std::pow(distance(actual.real_at(position), wanted), 2);
    if (std::isfinite(wanted)) squares += wanted * wanted;
  }
  return errors == 0 ? 0 : std::sqrt(errors / squares);
}

double largest_finite_difference(const Tensor& a, const Tensor& b) {
  if (!is_real(a.dtype()) || a.shape() != b.shape()) return 0;
  double largest = 0;
  for (int64_t position = 0; position < a.size(); ++position) {
    const double difference = distance(a.real_at(position), b.real_at(position));
    if (std::isfinite(difference)) largest = std::max(largest, difference);
  }
  return largest;
}

Comparison shape_mismatch(const std::vector<int64_t>& actual, const std::vector<int64_t>& expected) {
  return {std::max(checked_element_count(actual), checked_element_count(expected)),
          std::numeric_limits<double>::infinity(),
          fmt::format("expected shape {}, got {}", list_text(expected), list_text(actual))};
}

Comparison compare(const Tensor& actual, const Tensor& expected, Tolerance tolerance) {
  if (actual.shape() != expected.shape()) return shape_mismatch(actual.shape(), expected.shape());
  Comparison result;
  if (actual.dtype() == DType::string || expected.dtype() == DType::string) {
    return compare_strings(actual, expected);
  }

  const bool both_integral = !is_real(actual.dtype()) && !is_real(expected.dtype());
  if (!is_real(actual.dtype())) tolerance = {};
  int64_t worst = 0;
  double worst_error = -1;
  for (int64_t position = 0; position < actual.size(); ++position) {
    const double wanted = expected.real_at(position);
    const double error = distance(actual.real_at(position), wanted);
    result.max_error = std::max(result.max_error, error);
    const double allowed =
        std::isfinite(wanted) ? tolerance.absolute + (tolerance.relative * std::abs(wanted)) : 0;
    // A double cannot tell neighbouring 64-bit integers apart.
    const bool same_bits = !both_integral || actual.integer_at(position) == expected.integer_at(position);
    if (error <= allowed && same_bits) continue;
    ++result.mismatches;
    if (error > worst_error) {
      worst = position;
      worst_error = error;
    }
  }
  if (result.mismatches != 0) {
    result.difference =
        fmt::format("{} of {} differ, most at {}: expected {}, got {}", result.mismatches,
                    counted(actual.size(), "element"), list_text(index_of(worst, actual.shape())),
                    element_text(expected, worst), element_text(actual, worst));
  }
  return result;
}

}  // namespace ingot::cli
