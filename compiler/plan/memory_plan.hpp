// Where each intermediate value lives. Values that are never alive at the same time share memory.
#pragma once

#include <unordered_map>

#include "compiler/plan/program.hpp"

namespace ingot {

struct MemoryPlan {
  std::unordered_map<ValueId, int64_t> offsets;  ///< in its device's arena, for values of a fixed size
  std::unordered_map<ValueId, int64_t> blocks;   ///< for the others: a heap block that grows as needed
  int64_t arena_bytes = 0;
  int64_t gpu_arena_bytes = 0;
  int64_t block_count = 0;
};

MemoryPlan plan_memory(const Graph& graph, const Program& program);

}  // namespace ingot
