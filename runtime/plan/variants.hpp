// A graph for a fleet holds a plan for each of several CPUs.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace ingot::runtime {

/// Makes `graph` the plan for the best of its CPUs whose code this machine can run, or else leaves it that of
/// the plainest. Gives the names of all of them, or none if the graph is not for a fleet.
std::vector<std::string> take_best_variant(nlohmann::json& graph);

}  // namespace ingot::runtime
