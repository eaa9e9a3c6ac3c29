#include "compiler/passes/layout/sampler.hpp"

#include <algorithm>
#include <vector>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

bool reads_floats(Expr index) {
  return std::ranges::any_of(elements_read(index), [](Expr read) { return is_float(read.dtype()); });
}

/// Whether the definition has one nest of reductions at most, whose extents follow no counter but the `axes`.
bool has_plain_taps(Expr definition, const Exprs& axes) {
  Exprs nest;
  bool is_plain = true;
  for_each(Op::reduce, definition, [&](Expr reduction) {
    is_plain =
        is_plain &&
        (nest.empty() || (nest.back()[1] == reduction && nest.back()->combiner() == reduction->combiner()));
    for_each(Op::counter, reduction[0][0],
             [&](Expr counter) { is_plain = is_plain && std::ranges::count(axes, counter) > 0; });
    nest.push_back(reduction);
  });
  return is_plain;
}

}  // namespace

std::optional<Sampler> match_sampler(const Graph& graph, const Node& node) {
  if (!node.is<primitive::Formula>()) return std::nullopt;
  Exprs reads = elements_read(node.definition);
  std::erase_if(reads, [](Expr read) { return std::ranges::none_of(read->operands, reads_floats); });
  if (reads.size() != 1) return std::nullopt;
  const Exprs& indices = reads[0]->operands;
  Exprs axes = axis_counters(graph.shape(node.output()));
  for (int64_t axis = 1; axis + 1 < std::ssize(axes); ++axis) {
    const auto follows = [&](Expr index) { return depends_on(index, axes[axis]); };
    if (axes[axis] == 0 || std::ranges::count_if(indices, follows) != 1) continue;
    const auto index = std::ranges::find_if(indices, follows);
    const auto affine = affine_in(*index, axes[axis]);
    if (!affine || affine->stride != 1) continue;
    axes.erase(axes.begin() + axis);
    if (!has_plain_taps(node.definition, axes)) break;
    return Sampler{node.inputs[reads[0]->payload.integer], index - indices.begin(), axis};
  }
  return std::nullopt;
}

}  // namespace ingot
