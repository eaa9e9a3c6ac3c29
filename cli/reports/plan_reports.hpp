// What inspect says about a plan.
#pragma once

#include <ingot/plan.hpp>
#include <string>

#include "cli/output/json.hpp"

namespace ingot::cli {

/// An entry's plan, without the steps and calls of its general version if it has two.
runtime::Plan usual_plan(runtime::Plan plan);

/// Empty if there are none.
std::string external_calls_text(const runtime::Plan& plan);
Json external_calls_json(const runtime::Plan& plan);

/// For a GPU: which calls stay on the CPU, and where a run must wait.
std::string placement_text(const runtime::Plan& plan);
void add_placement(const runtime::Plan& plan, Json::Fields& report);

}  // namespace ingot::cli
