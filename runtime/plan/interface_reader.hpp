#pragma once

#include <ingot/plan.hpp>

#include "runtime/plan/json/value.hpp"

namespace ingot::runtime {

/// Holds it against the ports of `plan`. A graph that has no interface gets the one that those spell.
Interface read_interface(const json::Json& graph, const EntryPlan& plan);

}  // namespace ingot::runtime
