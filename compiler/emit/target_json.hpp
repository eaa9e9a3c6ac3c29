#pragma once

#include <nlohmann/json_fwd.hpp>

#include "compiler/plan/program.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// The graph's "target": what a machine must offer to run the program.
nlohmann::json target_json(const Target& target, const Program& program);

}  // namespace ingot
