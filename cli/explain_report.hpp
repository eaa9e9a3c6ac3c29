// The answer to --explain.
#pragma once

#include "cli/json.hpp"
#include "compiler/explain/explanation.hpp"

namespace ingot::cli {

void print_explanation(const Explanation& explanation);
Json explanation_json(const Explanation& explanation);

}  // namespace ingot::cli
