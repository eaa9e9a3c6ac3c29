#pragma once

#include <string>

#include "compiler/artifact/memory_plan.hpp"
#include "compiler/artifact/weights.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

struct PairContent {
  const Graph& graph;
  const Program& program;
  const MemoryPlan& memory;
  const Weights& weights;
  const Target& target;
  const std::string& linked_code;
};

/// Writes `prefix`.so and `prefix`.json beside any earlier pair, and renames them only when both are whole.
void write_pair(const std::string& prefix, const PairContent& content);

}  // namespace ingot
