// --input-shapes and --dim.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ingot::cli {

struct ShapeChoices {
  std::map<std::string, std::vector<int64_t>> input_shapes;  ///< -1 leaves a dimension free
  std::map<std::string, int64_t> dims;
  bool guesses_the_rest = false;  ///< a dimension that is still free is 1 if it comes first, and else 128
};

/// As typed.
struct ShapeFlags {
  std::vector<std::string> input_shapes;
  std::vector<std::string> dims;
  ShapeChoices defaults;  ///< from --config, for the names that were not typed
};

/// Throws UsageError.
ShapeChoices parse_shape_flags(const ShapeFlags& flags);

}  // namespace ingot::cli
