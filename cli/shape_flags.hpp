// --input-shapes and --dim.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ingot::cli {

/// As typed.
struct ShapeFlags {
  std::vector<std::string> input_shapes;
  std::vector<std::string> dims;
};

struct ShapeChoices {
  std::map<std::string, std::vector<int64_t>> input_shapes;  ///< -1 leaves a dimension free
  std::map<std::string, int64_t> dims;
};

/// Throws UsageError.
ShapeChoices parse_shape_flags(const ShapeFlags& flags);

}  // namespace ingot::cli
