// Runs calibration's builds on the user's samples.
#pragma once

#include <string>
#include <vector>

#include "compiler/calibrate/measuring/build.hpp"

namespace ingot::cli {

/// Each path that is a file, and the tensor files in each that is a folder.
std::vector<std::string> sample_files(const std::vector<std::string>& paths);

/// Its builds share one pool of threads.
calibrate::Loader sample_loader();

}  // namespace ingot::cli
