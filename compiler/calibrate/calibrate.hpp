// Chooses how to quantize a model: docs/internals/quantizer.md.
#pragma once

#include <string>
#include <vector>

#include "compiler/calibrate/candidates.hpp"

namespace ingot::calibrate {

struct Request {
  Precision lowest = Precision::int8;
  WeightType other_weights = WeightType::as_given;  ///< of whatever no layer's choice covers
  std::vector<std::string> samples;                 ///< a file for each
  std::string source;                               ///< what the user has called those
  double budget = 0;
  Loader load;
  Progress progress;
};

/// The cheapest choices that were measured to be within the budget. The float build always is.
Choices choose_with_samples(const std::string& model_path, const CompileOptions& options,
                            const Request& request);

/// int8 wherever that is faster, with an error that is not known.
Choices choose_without_samples(const std::string& model_path, const CompileOptions& options);

}  // namespace ingot::calibrate
