#pragma once

#include <string>
#include <vector>

#include "compiler/ir/graph/change.hpp"
#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// Makes outputs continue inputs in place: see Cache. Each of `patterns` is INPUT=OUTPUT, where a * in the
/// first name matches any text, and one in the second repeats it. The node that adds to the input becomes a
/// routine that writes only the new entries, and its readers get a slice of the cache's memory.
Changes bind_caches(Graph& graph, const std::vector<std::string>& patterns, bool is_for_gpu);

}  // namespace ingot
