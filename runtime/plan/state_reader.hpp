// Reads the states of a JSON graph.
#pragma once

#include <ingot/plan.hpp>
#include <vector>

#include "runtime/plan/json/value.hpp"

namespace ingot::runtime {

std::vector<StatePlan> read_states(const json::Json& graph);

/// For a graph that lists no states: each cache is one.
void add_states_of_caches(Plan& plan);

/// Refuses a port or a cache that does not fit its state.
void check_state_ports(const Plan& plan);

}  // namespace ingot::runtime
