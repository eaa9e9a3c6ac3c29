// The error that one coding of a layer's input causes in its results.
#pragma once

#include <vector>

#include "compiler/calibrate/layers.hpp"
#include "compiler/calibrate/statistics/dense.hpp"
#include "compiler/passes/quantize/layer_choice.hpp"

namespace ingot::calibrate {

/// Errors are mean squares, summed over a row of results. Those of different channels are taken to be
/// independent.
class CodingTrial {
 public:
  /// One for each. Neighbours that differ only in their range share the work on the weights.
  static std::vector<CodingTrial> for_each_of(const Layer& layer, const std::vector<InputCoding>& codings);

  /// Rounds the rows, which have a column for each channel.
  void add(const Dense& x);

  [[nodiscard]] double activation_error() const;
  /// About what int8 weights add to that.
  [[nodiscard]] double weight_error() const;

 private:
  CodingTrial(const Layer& layer, InputCoding coding);

  InputCoding coding_;
  int64_t rows_ = 0;
  // Sums of squares, for each channel of the coded input.
  std::vector<double> inputs_;
  std::vector<double> input_errors_;
  std::vector<double> weights_;
  std::vector<double> weight_errors_;
};

}  // namespace ingot::calibrate
