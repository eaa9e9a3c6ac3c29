// Times one pair, or two against each other.
#pragma once

#include <vector>

#include "cli/running/runner.hpp"
#include "compiler/tune/measurer.hpp"

namespace ingot::cli {

/// The seconds of each call, sorted.
using Times = std::vector<double>;

/// Interpolates between the two nearest samples.
double quantile(const Times& times, double fraction);

void warm_up(Runner& runner);

/// A `repeat` of 0 takes about a second.
Times time_calls(Runner& runner, size_t repeat);

struct Race {
  Times times;
  Times baseline_times;
  double ratio = 1;  ///< of a turn's median to that of the baseline's turn beside it; the median of those
};

/// Times the two in turns, so that other load on the machine slows both alike.
Race race(Runner& runner, Runner& baseline, size_t repeat);

/// For tune. Loads a pair with one call for each of --inputs and --typical-shapes, or with one that is made
/// up.
tune::Loader typical_calls(RunnerFlags common, const std::vector<std::string>& input_files,
                           const std::vector<std::string>& typical_shapes);

}  // namespace ingot::cli
