// The answer to --explain.
#pragma once

#include "cli/output/json.hpp"
#include "compiler/driver/explain/explanation.hpp"

namespace ingot::cli {

void print_explanation(const Explanation& explanation);
Json explanation_json(const Explanation& explanation);

}  // namespace ingot::cli
