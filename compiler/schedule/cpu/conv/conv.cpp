// A float32 convolution. The left operand of its product is read in place, from the input or from a band of
// it.
#include "compiler/schedule/cpu/conv/band.hpp"
#include "compiler/schedule/cpu/conv/conv_grid.hpp"
#include "compiler/schedule/cpu/matmul/knobs.hpp"
#include "compiler/schedule/cpu/templates.hpp"

namespace ingot {

void emit_conv(Lowering& lowering, const Stage& stage) {
  const Node& node = stage.root();
  const auto& [window, groups] = *node.as<primitive::Conv>();
  const ValueInfo& input = lowering.graph[node.inputs[0]];
  const RightOperand right = filters_of(lowering.graph, node);
  const Expr channels = right.depth.back();
  const Expr all_channels = channels * groups;
  const ProductExtent extent{estimate(stage.domain[0]), estimate(element_count(part_of(stage.domain, 2))),
                             estimate(right.columns), groups};
  const Blocking blocking =
      tuned_blocking(lowering.choices, lowering.target, extent, estimate(element_count(right.depth)));
  const ConvGrid grid(lowering, stage, blocking);
  const TaskGrid& task = grid.tasks();

  bool has_padding = false;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const Expr fits = covered_by(window[axis], window[axis].positions) <= input.type.shape[axis + 2];
    has_padding = has_padding || window[axis].pad_before != 0 || fits != true;
  }
  std::optional<Band> band;
  if (has_padding || !lowering.fusion.is_stored[node.inputs[0]]) {
    const bool is_planar = innermost_axis(input.type.shape, input.layout).value_or(1) != 1;
    band.emplace(lowering, node, window, task.rows, all_channels, is_planar);
    lowering.code.unless_staged(task.rows_key(), [&] { band->fill(task.matrix, 0, all_channels); });
  }

  Product product{.tile = blocking.tile, .rows = grid.pixels(), .is_row_by_row = blocking.is_row_by_row};
  product.finishes_in_registers =
      finishes_in_registers(lowering.choices, stage, estimate(element_count(right.depth)));
  product.left = [&](Expr pixel, Expr slot, const Exprs& k) {
    const Expr channel = grid.group_of(slot) * channels + k.back();
    return band ? band->under(channel, grid.position_in_band(pixel), k)
                : lowering.read(grid.source(pixel, channel, k));
  };
  product.right = Panels(lowering, right, blocking.tile, blocking.panels)
                      .supply(task.panels.start(), task.panels.length(), task.panels.number);
  product.finish = std::bind_front(&ConvGrid::finish, &grid);
  if (prefetches_results(lowering.choices)) product.prefetch = std::bind_front(&ConvGrid::prefetch, &grid);
  emit_product(lowering.code, product);
}

}  // namespace ingot
