#include "compiler/passes/passes.hpp"

#include <algorithm>
#include <iterator>

namespace ingot {

std::span<const Pass> graph_passes() { return pass_table; }

Changes clean_up(Graph& graph, Changes changes) {
  std::ranges::copy(remove_dead_nodes(graph), std::back_inserter(changes));
  std::ranges::copy(fold_constants(graph), std::back_inserter(changes));
  return changes;
}

}  // namespace ingot
