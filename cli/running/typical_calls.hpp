// The calls that tune times a model on.
#pragma once

#include "cli/running/runner.hpp"
#include "compiler/tune/measurer.hpp"

namespace ingot::cli {

/// Loads a pair with one call for each of --inputs and --typical-shapes, or with one that is made up.
tune::Loader typical_calls(RunnerFlags common, const std::vector<std::string>& input_files,
                           const std::vector<std::string>& typical_shapes);

}  // namespace ingot::cli
