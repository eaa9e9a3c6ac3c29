// A float32 convolution. The left operand of its product is read in place, from the input or from a band of
// it.
#include "compiler/schedule/cpu/conv/band.hpp"
#include "compiler/schedule/cpu/conv/conv_grid.hpp"
#include "compiler/schedule/cpu/conv/single_pixel.hpp"
#include "compiler/schedule/cpu/matmul/knobs.hpp"
#include "compiler/schedule/cpu/templates.hpp"

namespace ingot {

void emit_conv(Lowering& lowering, const Stage& stage) {
  const Node& node = stage.root();
  const int64_t groups = node.as<primitive::Conv>()->groups;
  const RightOperand right = filters_of(lowering.graph, node);
  const Expr channels = right.depth.back();
  // A single tap with a stride is a matrix product of some of the pixels.
  if (groups == 1 && element_count(right.depth) == channels && !has_padding(lowering.graph, node))
    return emit_matmul(lowering, stage);

  const Expr all_channels = channels * groups;
  const ProductExtent extent{estimate(stage.domain[0]), estimate(element_count(part_of(stage.domain, 2))),
                             estimate(right.columns), estimate(element_count(right.depth)), groups};
  const Blocking blocking =
      blocking_for_single_pixel(tuned_blocking(lowering.choices, lowering.target, extent), stage, extent);
  ConvGrid grid(lowering, stage, blocking);
  grid.for_each_slice([&] {
    const TaskGrid& task = grid.tasks();

    std::optional<Band> band;
    if (has_padding(lowering.graph, node) || !lowering.fusion.is_stored[node.inputs[0]]) {
      band.emplace(lowering, node, grid.box(), all_channels, has_planar_input(lowering.graph, node));
      lowering.code.unless_staged(task.rows_key(), [&] { band->fill(task.matrix, 0, all_channels); });
    }

    const auto left = [&](Expr pixel, Expr slot, const Exprs& k) {
      const Expr channel = grid.group_of(slot) * channels + k.back();
      return band ? band->under(channel, grid.position_in_box(pixel), k)
                  : lowering.read(grid.source(pixel, channel, k));
    };
    const Panels panels(lowering, right, blocking.tile, blocking.panels);
    grid.multiply(blocking, {micro_kernel_for(lowering.target, DType::float32), left,
                             panels.supply(task.panels.start(), task.panels.length(), task.panels.number)});
  });
}

}  // namespace ingot
