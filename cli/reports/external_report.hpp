// What inspect says about a plan's external functions.
#pragma once

#include <ingot/plan.hpp>
#include <string>

#include "cli/output/json.hpp"

namespace ingot::cli {

/// Empty if there are none.
std::string external_calls_text(const runtime::Plan& plan);
Json external_calls_json(const runtime::Plan& plan);

}  // namespace ingot::cli
