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

/// Floats match when |actual - expected| <= absolute + relative * |expected|. NaN matches only NaN, and an
/// infinity only itself. Integers, bools and strings must be equal.
Comparison compare(const Tensor& actual, const Tensor& expected, Tolerance tolerance);

}  // namespace ingot::cli
