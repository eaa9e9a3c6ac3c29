// Finding the caches among a graph's values.
#pragma once

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// Null unless `value` is the memory of a cache.
inline const Cache* cache_in(const Graph& graph, ValueId value) {
  for (const Cache& cache : graph.caches) {
    if (graph.outputs[cache.output].value == value) return &cache;
  }
  return nullptr;
}

/// Without the room that a cache has to spare.
inline Shape shape_for_caller(const Graph& graph, ValueId value) {
  Shape shape = graph.shape(value);
  if (const Cache* cache = cache_in(graph, value)) shape[cache->axis] = cache->length;
  return shape;
}

}  // namespace ingot
