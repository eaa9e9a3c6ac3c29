// An integer convolution. The band has its channels last, so a line of the left operand is a pixel's
// channels, or those of a whole row of the window.
#include <utility>

#include "compiler/schedule/cpu/conv/band.hpp"
#include "compiler/schedule/cpu/conv/conv_grid.hpp"
#include "compiler/schedule/cpu/matmul/integer/product.hpp"
#include "compiler/schedule/cpu/templates.hpp"

namespace ingot {

void emit_integer_conv(Lowering& lowering, const Stage& stage) {
  const Node& node = stage.root();
  const Window& window = node.as<primitive::Conv>()->window;
  const RightOperand right = filters_of(lowering.graph, node);
  const Expr channels = right.depth.back();
  const bool joins_taps = right.groups == 1 && window.back().dilation == 1;
  IntegerProduct product(lowering, node, right, window.size() - (joins_taps ? 1 : 0),
                         estimate(element_count(part_of(stage.domain, 2))));
  product.tune_tasks(stage.domain[0]);
  ConvGrid grid(lowering, stage, product.blocking());
  grid.for_each_slice([&] {
    const TaskGrid& task = grid.tasks();

    StagedRows left{grid.pixels(), task.rows_key()};
    // If each window is one pixel of the input, a band would hold others for nothing.
    if (right.groups == 1 &&
        std::ranges::all_of(window, [](const WindowAxis& axis) { return axis.size == 1; }) &&
        !has_padding(lowering.graph, node)) {
      left = product.staged(left.rows, left.key, [&](Expr pixel, Expr channel) {
        return grid.source(pixel, channel, Exprs(window.size(), 0));
      });
    } else {
      const Band band(lowering, node, grid.box(), channels * right.groups, false, product.left_type(),
                      IntegerProduct::slack);
      lowering.code.unless_staged(left.key, [&] { band.fill(task.matrix, 0, channels * right.groups); });
      left.at = [&, band](Expr pixel, Expr slot, Exprs k) {
        const Expr channel = grid.group_of(slot) * channels + std::exchange(k.back(), 0);
        return band.under(channel, grid.position_in_box(pixel), k);
      };
    }
    product.emit(left, task.panels, task.panels.number, std::bind_front(&ConvGrid::finish, &grid));
  });
}

}  // namespace ingot
