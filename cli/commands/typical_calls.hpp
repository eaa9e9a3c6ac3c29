// The calls that tune times a model on.
#pragma once

#include "cli/commands/commands.hpp"
#include "compiler/tune/measurer.hpp"

namespace ingot::cli {

/// Loads a pair with one call for each of --inputs and --typical-shapes, or with one that is made up.
tune::Loader typical_calls(const TuneCommand& command);

}  // namespace ingot::cli
