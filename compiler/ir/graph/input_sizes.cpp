#include "compiler/ir/graph/input_sizes.hpp"

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {

bool follows_from_inputs(const Graph& graph, Expr formula) {
  bool follows = true;
  for_each(Op::size, formula, [&](Expr size) {
    follows = follows && std::ranges::any_of(graph.inputs, [&](const Port& input) {
                return std::ranges::any_of(graph.shape(input.value),
                                           [&](Expr dim) { return depends_on(dim, size); });
              });
  });
  return follows;
}

}  // namespace ingot
