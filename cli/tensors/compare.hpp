// How far an output is from what was expected.
#pragma once

#include <cstdint>
#include <string>

#include "compiler/support/tensor.hpp"

namespace ingot::cli {

struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

struct Comparison {
  int64_t mismatches = 0;
  double max_error = 0;
  std::string difference;  ///< in words; empty if there is none

  [[nodiscard]] bool matches() const { return difference.empty(); }
};

inline double usual_tolerance(DType dtype) { return is_half(dtype) ? 1e-2 : 1e-4; }

/// The root mean square of the finite elements, or 1 if that is more.
double magnitude(const Tensor& tensor);

/// The root mean square of the difference, over that of `expected`. Elements that are equal, be they
/// infinite, differ by 0. It is infinite if the shapes differ.
double relative_error(const Tensor& actual, const Tensor& expected);

/// Over the elements that are finite in both. It is 0 unless they are floats of one shape.
double largest_finite_difference(const Tensor& a, const Tensor& b);

/// For shapes that differ.
Comparison shape_mismatch(const std::vector<int64_t>& actual, const std::vector<int64_t>& expected);

/// Floats match when |actual - expected| <= absolute + relative * |expected|. NaN matches only NaN, and an
/// infinity only itself. Integers, bools and strings must be equal.
Comparison compare(const Tensor& actual, const Tensor& expected, Tolerance tolerance);

}  // namespace ingot::cli
