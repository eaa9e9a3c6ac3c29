#pragma once

#include <ingot/plan.hpp>
#include <nlohmann/json_fwd.hpp>

namespace ingot::runtime {

/// Holds it against the ports of `plan`. A graph that has no interface gets the one that those spell.
Interface read_interface(const nlohmann::json& graph, const EntryPlan& plan);

}  // namespace ingot::runtime
