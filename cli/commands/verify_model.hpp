// Holds an optimised build of a model against its -O0 build for the CPU, and measures what rounding its
// weights or activations costs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands/commands.hpp"
#include "cli/tensors/compare.hpp"

namespace ingot::cli {

struct Verdict {
  std::string name;
  Comparison comparison;
  std::optional<double> rounding_spread;  ///< how far the rounding of sums alone moves it, if that was needed
};

/// What fewer bits do to the results, which no tolerance judges.
struct RoundingCost {
  struct Output {
    std::string name;
    double max_error = 0;
    double relative_error = 0;
  };

  std::string cause;
  int64_t weight_bytes = 0;
  int64_t exact_weight_bytes = 0;
  std::vector<Output> outputs;  ///< all that hold numbers
};

struct Findings {
  std::vector<Verdict> outputs;
  std::vector<std::string> unchecked;
  std::optional<Verdict> first;  ///< the earliest tensor of the model that differs, if any output does
  std::optional<RoundingCost> cost;
};

Findings verify_model(const VerifyCommand& command);

}  // namespace ingot::cli
