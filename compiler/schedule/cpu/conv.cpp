// A convolution as a product: its rows are the output's pixels, its columns the filters, and its depth the
// taps and channels. The left operand is read in place from a band of the input.
#include "compiler/schedule/cpu/band.hpp"
#include "compiler/schedule/cpu/panels.hpp"
#include "compiler/schedule/cpu/task_grid.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/point.hpp"

namespace ingot {

void emit_conv(Lowering& lowering, const Stage& stage) {
  Code& code = lowering.code;
  const Node& node = stage.root();
  const Window& window = node.as<primitive::Conv>()->window;
  const int64_t groups = node.as<primitive::Conv>()->groups;
  const ValueInfo& input = lowering.graph[node.inputs[0]];
  const Shape& weights = lowering.graph.shape(node.inputs[1]);
  const Expr filters = weights[0] / groups;
  const Expr channels = weights[1];
  const Shape depth = concatenated(part_of(weights, 2), {channels});
  const Shape pixels = part_of(stage.domain, 2);
  const Expr row_pixels = element_count(part_of(pixels, 1));

  const Blocking blocking = choose_blocking(lowering.target, estimate(element_count(pixels)),
                                            estimate(filters), estimate(element_count(depth)), groups);
  const Tile tile = blocking.tile;
  const Expr wanted_rows =
      max(rows_per_task(blocking, stage.domain[0], element_count(pixels)) / max(row_pixels, 1), 1);
  const Expr band_rows = even_piece(pixels[0], wanted_rows);
  const Expr panels_per_group = ceil_div(filters, tile.columns());
  const TaskGrid grid(code, stage.domain[0], {pixels[0], band_rows},
                      {panels_per_group * groups, blocking.panels});
  const auto group_of = [&](Expr slot) {
    return groups == 1 ? 0 : (grid.panels.start() + slot) / panels_per_group;
  };

  Product product{.tile = tile,
                  .rows = {element_count(pixels), band_rows * row_pixels, grid.rows.number},
                  .is_row_by_row = blocking.is_row_by_row};
  const auto position_of = [&](Expr row) {
    return concatenated({row / row_pixels}, unflatten(row % row_pixels, part_of(pixels, 1)));
  };
  const auto in_output = [&](Exprs position) {
    position[0] = position[0] + grid.rows.start();
    return position;
  };

  bool has_padding = false;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const Expr fits = covered_by(window[axis], window[axis].positions) <= input.type.shape[axis + 2];
    has_padding = has_padding || window[axis].pad_before != 0 || fits != true;
  }
  std::optional<Band> band;
  if (has_padding || !lowering.fusion.is_stored[node.inputs[0]]) {
    const bool is_planar = innermost_axis(input.type.shape, input.layout).value_or(1) != 1;
    band.emplace(lowering, node, window, grid.rows, channels * groups, is_planar);
    code.unless_staged(grid.rows_key(), [&] { band->fill(grid.matrix, 0, channels * groups); });
  }
  product.left = [&](Expr row, Expr slot, const Exprs& k) {
    const Expr channel = group_of(slot) * channels + k.back();
    if (band) return band->under(channel, position_of(row), k);
    Exprs indices{grid.matrix, channel};
    const Exprs position = in_output(position_of(row));
    for (size_t axis = 0; axis < window.size(); ++axis) {
      indices.push_back(window[axis].source(position[axis], k[axis]));
    }
    return lowering.read({node.inputs[0], indices});
  };

  const RightOperand right{groups, depth, filters, [&](Expr group, const Exprs& k, Expr column) {
                             return Access{node.inputs[1], concatenated({group * filters + column, k.back()},
                                                                        part_of(k, 0, k.size() - 1))};
                           }};
  product.right = Panels(lowering, right, tile, blocking.panels)
                      .supply(grid.panels.start(), grid.panels.length(), grid.panels.number);

  product.finish = [&](Expr row, Expr slot, const auto& sum) {
    const Expr panel = grid.panels.start() + slot - group_of(slot) * panels_per_group;
    for_each_column(code, tile, panel, filters, [&](Expr column) {
      const Expr filter = group_of(slot) * filters + panel * tile.columns() + column;
      emit_epilogue(lowering, stage, concatenated({grid.matrix, filter}, in_output(position_of(row))),
                    sum(column));
    });
  };
  emit_product(code, product);
}

}  // namespace ingot
