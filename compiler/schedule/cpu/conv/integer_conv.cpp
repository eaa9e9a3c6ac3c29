// An integer convolution. The band has its channels last, so a line of the left operand is a pixel's
// channels, or those of a whole row of the window.
#include "compiler/schedule/cpu/conv/band.hpp"
#include "compiler/schedule/cpu/conv/conv_grid.hpp"
#include "compiler/schedule/cpu/matmul/integer/product.hpp"
#include "compiler/schedule/cpu/templates.hpp"

namespace ingot {
namespace {

/// Whether each window is one pixel of the input, so that a band would hold others for nothing.
bool only_skips_pixels(const Graph& graph, const Node& node) {
  const primitive::Conv& conv = *node.as<primitive::Conv>();
  for (size_t axis = 0; axis < conv.window.size(); ++axis) {
    const WindowAxis& along = conv.window[axis];
    const Expr fits = covered_by(along, along.positions) <= graph.shape(node.inputs[0])[axis + 2];
    if (along.size != 1 || along.pad_before != 0 || fits != true) return false;
  }
  return conv.groups == 1;
}

}  // namespace

void emit_integer_conv(Lowering& lowering, const Stage& stage) {
  const Node& node = stage.root();
  const Window& window = node.as<primitive::Conv>()->window;
  const RightOperand right = filters_of(lowering.graph, node);
  const Expr channels = right.depth.back();
  const bool joins_taps = right.groups == 1 && window.back().dilation == 1;
  IntegerProduct product(lowering, node, right, window.size() - (joins_taps ? 1 : 0),
                         estimate(element_count(part_of(stage.domain, 2))));
  product.tune_tasks(stage.domain[0]);
  const ConvGrid grid(lowering, stage, product.blocking());
  const TaskGrid& task = grid.tasks();

  LeftOperand left{grid.pixels(), task.rows_key()};
  if (only_skips_pixels(lowering.graph, node)) {
    left = product.staged(left.rows, left.key, [&](Expr pixel, Expr channel) {
      return grid.source(pixel, channel, Exprs(window.size(), 0));
    });
  } else {
    const Band band(lowering, node, window, task.rows, channels * right.groups, false, product.left_type(),
                    LeftOperand::slack);
    lowering.code.unless_staged(left.key, [&] { band.fill(task.matrix, 0, channels * right.groups); });
    left.start = [&, band](Expr pixel, Expr slot, const Exprs& line) {
      return band.under(grid.group_of(slot) * channels, grid.position_in_band(pixel),
                        concatenated(line, {0}));
    };
  }
  product.emit(left, task.panels, task.panels.number, std::bind_front(&ConvGrid::finish, &grid));
}

}  // namespace ingot
