#pragma once

#include "compiler/plan/memory_plan.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// The model, compiled for one target. A pair holds several if it is for a fleet, the plainest CPU's first.
struct Variant {
  Target target;
  Program program;
  MemoryPlan memory;
};

std::vector<Variant> empty_variants(const std::vector<Target>& targets);

}  // namespace ingot
