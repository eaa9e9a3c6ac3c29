#include "compiler/schedule/cpu/conv/conv_grid.hpp"

#include "compiler/schedule/lowering/point.hpp"

namespace ingot {

RightOperand filters_of(const Graph& graph, const Node& conv) {
  const int64_t groups = conv.as<primitive::Conv>()->groups;
  const ValueId weights = conv.inputs[1];
  const Shape& shape = graph.shape(weights);
  const Expr filters = shape[0] / groups;
  return {groups, concatenated(part_of(shape, 2), {shape[1]}), filters,
          [=](Expr group, const Exprs& k, Expr column) {
            return Access{weights,
                          concatenated({group * filters + column, k.back()}, part_of(k, 0, k.size() - 1))};
          }};
}

ConvGrid::ConvGrid(Lowering& lowering, const Stage& stage, const Blocking& blocking)
    : lowering_(lowering),
      stage_(stage),
      tile_(blocking.tile),
      tasks_(lowering.code, {stage.domain[0],
                             {image_[0], band_rows(blocking)},
                             {panels_per_group_ * conv_.groups, blocking.panels}}) {}

Expr ConvGrid::band_rows(const Blocking& blocking) const {
  const Expr wanted = rows_per_task(blocking, stage_.domain[0], element_count(image_)) / max(row_pixels_, 1);
  return even_piece(image_[0], max(wanted, 1));
}

Piece ConvGrid::pixels() const {
  return {element_count(image_), tasks_.rows.size * row_pixels_, tasks_.rows.number};
}

Exprs ConvGrid::position_in_band(Expr pixel) const {
  return concatenated({pixel / row_pixels_}, unflatten(pixel % row_pixels_, part_of(image_, 1)));
}

Exprs ConvGrid::position_in_output(Expr pixel) const {
  Exprs position = position_in_band(pixel);
  position[0] = position[0] + tasks_.rows.start();
  return position;
}

Access ConvGrid::source(Expr pixel, Expr channel, const Exprs& tap) const {
  Exprs position = position_in_output(pixel);
  for (size_t axis = 0; axis < position.size(); ++axis)
    position[axis] = conv_.window[axis].source(position[axis], tap[axis]);
  return {stage_.root().inputs[0], concatenated({tasks_.matrix, channel}, position)};
}

Expr ConvGrid::group_of(Expr slot) const {
  return conv_.groups == 1 ? 0 : (tasks_.panels.start() + slot) / panels_per_group_;
}

Expr ConvGrid::panel_in_group(Expr slot) const {
  return tasks_.panels.start() + slot - group_of(slot) * panels_per_group_;
}

Exprs ConvGrid::point_at(Expr pixel, Expr slot, Expr column) const {
  const Expr filter = group_of(slot) * filters_ + panel_in_group(slot) * tile_.columns() + column;
  return concatenated({tasks_.matrix, filter}, position_in_output(pixel));
}

void ConvGrid::finish(Expr pixel, Expr slot, const std::function<Expr(Expr)>& sum) const {
  for_each_column(lowering_.code, tile_, panel_in_group(slot), filters_, [&](Expr column) {
    emit_epilogue(lowering_, stage_, point_at(pixel, slot, column), sum(column));
  });
}

void ConvGrid::prefetch(Expr pixel, Expr slot, int64_t column) const {
  prefetch_epilogue(lowering_, stage_, point_at(pixel, slot, column));
}

}  // namespace ingot
