// --config: compile options in a JSON file. schemas/config.schema.json describes it.
#pragma once

#include <string>
#include <vector>

#include "cli/running/shape_flags.hpp"

namespace ingot::cli {

inline constexpr int config_version = 1;

struct Config {
  /// A long flag without its dashes, and its values as they would be typed in the current folder.
  struct Setting {
    std::string flag;
    std::vector<std::string> values;
  };

  std::vector<Setting> settings;
  ShapeChoices shapes;
};

/// Checks keys and types, and leaves it to each flag to judge its values.
Config read_config(const std::string& path);

}  // namespace ingot::cli
