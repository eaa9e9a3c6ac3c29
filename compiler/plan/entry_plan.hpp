// From a program to its plan: gives each value a buffer, and adds the steps that work out sizes and allocate.
#pragma once

#include <ingot/plan.hpp>

#include "compiler/plan/memory_plan.hpp"

namespace ingot {

/// In the module's weights, by PackedWeights::key.
using WeightOffsets = std::unordered_map<std::string, int64_t>;

/// A constant, in the order that it has.
PackedWeights as_weights(const Graph& graph, ValueId constant);
/// Graph::strings, which must be there.
PackedWeights string_table_of(const Graph& graph);

/// `functions` are the module's.
runtime::EntryPlan plan_entry(const Graph& graph, const Program& program, const MemoryPlan& memory,
                              const WeightOffsets& weights, std::span<const std::string> functions);

}  // namespace ingot
