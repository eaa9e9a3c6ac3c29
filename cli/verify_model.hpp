// Holds an optimised build of a model against its -O0 build for the CPU.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "cli/tensors/compare.hpp"

namespace ingot::cli {

struct Verdict {
  std::string name;
  Comparison comparison;
};

struct Findings {
  std::vector<Verdict> outputs;
  std::vector<std::string> unchecked;
  std::optional<Verdict> first;  ///< the earliest tensor of the model that differs, if any output does
};

Findings verify_model(const VerifyCommand& command);

}  // namespace ingot::cli
