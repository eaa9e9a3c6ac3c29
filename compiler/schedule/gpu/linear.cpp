// Matrix products and convolutions, as products of two factors.
#include "compiler/schedule/gpu/product.hpp"
#include "compiler/schedule/gpu/templates.hpp"
#include "compiler/schedule/gpu/window.hpp"

namespace ingot::gpu {

void emit_matmul(Lowering& lowering, const Stage& stage) {
  const Matrices matrices(lowering.graph, stage, true);
  emit_product(lowering, stage,
               {matrices.count, left_factor(lowering, matrices), right_factor(lowering, matrices),
                [&](Expr matrix, Expr row, Expr column) { return matrices.point(matrix, row, column); }});
}

// A product for each group. Its rows are the output's pixels, its columns the filters, and its depth the taps
// and channels. The left factor is never written out: each tile of it is gathered from the input.
void emit_conv(Lowering& lowering, const Stage& stage) {
  const Node& node = stage.root();
  const int64_t groups = node.as<primitive::Conv>()->groups;
  const Shape& weights = lowering.graph.shape(node.inputs[1]);
  const Expr filters = weights[0] / groups;
  const Expr channels = weights[1];
  const Shape pixels = concatenated({stage.domain[0]}, part_of(stage.domain, 2));
  const Shape depth = concatenated(part_of(weights, 2), {channels});

  const Factor patches{pixels, depth, [&](Expr group, const Exprs& pixel, const Exprs& k) {
                         return under_window(lowering, node, pixel, group * channels + k.back(), k);
                       }};
  const Factor kernels =
      factor_of(lowering, groups, {filters}, depth, [&](Expr group, const Exprs& filter, const Exprs& k) {
        return Access{node.inputs[1],
                      concatenated({group * filters + filter[0], k.back()}, part_of(k, 0, k.size() - 1))};
      });
  emit_product(lowering, stage, {groups, patches, kernels, [&](Expr group, Expr row, Expr column) {
                                   Exprs point = unflatten(row, pixels);
                                   point.insert(point.begin() + 1, group * filters + column);
                                   return point;
                                 }});
}

}  // namespace ingot::gpu
