// Reads a JSON graph into the plan of <ingot/plan.hpp>.
#pragma once

#include <ingot/plan.hpp>

#include "runtime/plan/size_function.hpp"

namespace ingot::runtime {

enum class Purpose : uint8_t {
  run,       // buffers that share a block become one, so that all of them follow the block when it moves
  describe,  // they stay apart, and calls say which they write
};

/// Reads and checks the JSON graph at `path`, and gives a plan for each entry. The library is not looked at.
std::vector<Plan> read_plans(const std::string& path, Purpose purpose = Purpose::run);

/// Refuses a name that no entry has.
size_t find_entry(std::span<const Plan> plans, std::string_view name);

}  // namespace ingot::runtime
