#include "compiler/schedule/cpu/conv/conv_grid.hpp"

#include "compiler/schedule/cpu/matmul/knobs.hpp"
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

Exprs position_in(const Shape& image, Expr pixel) {
  const Shape row = part_of(image, 1);
  return concatenated({pixel / element_count(row)}, unflatten(pixel % element_count(row), row));
}

ConvGrid::ConvGrid(Lowering& lowering, const Stage& stage, const Blocking& blocking)
    : lowering_(lowering),
      stage_(stage),
      tile_(blocking.tile),
      sizes_(box_sizes(blocking)),
      blocks_{stage.domain[0],
              {element_count(box_counts()), 1},
              {panels_per_group_ * conv_.groups, blocking.panels}} {}

void ConvGrid::for_each_slice(const Code::Body& body) {
  Code& code = lowering_.code;
  const Node& node = stage_.root();
  const Expr pixels = element_count(sizes_);
  const Expr steps = steps_of(node, element_count(part_of(lowering_.graph.shape(node.inputs[1]), 1)));
  const RowTasks by_rows(blocks_.count(), pixels, tile_,
                         block_cycles(tile_, pixels, blocks_.panels.most(), steps));
  by_rows.tasks().emit(code, [&](Expr block, std::optional<Slice> units) {
    const Shape counts = box_counts();
    const Exprs numbers = unflatten(tasks_.emplace(code, blocks_, block).rows.number, counts);
    for (size_t axis = 0; axis < image_.size(); ++axis)
      box_.push_back({image_[axis], sizes_[axis], code.let_index("box", numbers[axis], counts[axis])});
    pixels_ = by_rows.sliced(code, pixels_of_box(), units);
    body();
  });
}

/// Where an axis is cut, those before it have one position. So a short box is the start of a whole one.
Shape ConvGrid::box_sizes(const Blocking& blocking) const {
  const Expr wanted = rows_per_task(blocking, stage_.domain[0], element_count(image_));
  // Cutting a free axis costs a division for each pixel of a tile, which a shallow product would feel.
  const bool is_shallow =
      estimate(element_count(part_of(lowering_.graph.shape(stage_.root().inputs[1]), 1))) < 256;
  Shape sizes;
  for (size_t axis = 0; axis < image_.size(); ++axis) {
    const Expr pixels = axis == 0 ? wanted : max(wanted, most_rows_per_task);
    const bool stays_whole =
        axis > 0 && axis + 1 == image_.size() && is_shallow && !image_[axis].as_integer();
    const Expr most = max(pixels / max(element_count(part_of(image_, axis + 1)), 1), 1);
    sizes.push_back(stays_whole ? image_[axis] : even_piece(image_[axis], most));
  }
  return sizes;
}

Shape ConvGrid::box_counts() const {
  Shape counts;
  for (size_t axis = 0; axis < image_.size(); ++axis)
    counts.push_back(sizes_[axis] == image_[axis] ? 1 : ceil_div(image_[axis], sizes_[axis]));
  return counts;
}

Piece ConvGrid::pixels_of_box() const {
  // If it is known which axis is cut, so are the heights of the tiles.
  for (size_t axis = 0; axis < box_.size(); ++axis) {
    if (part_of(sizes_, axis + 1) == part_of(image_, axis + 1))
      return {element_count(part_of(image_, axis)), element_count(sizes_), box_[axis].number};
    if (sizes_[axis] != 1) break;
  }
  Expr pixels = 1;
  for (const Piece& piece : box_) pixels = pixels * piece.length();
  return {pixels, element_count(sizes_)};
}

Exprs ConvGrid::position_in_output(Expr pixel) const {
  Exprs position = position_in_box(pixel);
  for (size_t axis = 0; axis < position.size(); ++axis) position[axis] = position[axis] + box_[axis].start();
  return position;
}

Access ConvGrid::source(Expr pixel, Expr channel, const Exprs& tap) const {
  Exprs position = position_in_output(pixel);
  for (size_t axis = 0; axis < position.size(); ++axis)
    position[axis] = conv_.window[axis].source(position[axis], tap[axis]);
  return {stage_.root().inputs[0], concatenated({tasks().matrix, channel}, position)};
}

Expr ConvGrid::group_of(Expr slot) const {
  return conv_.groups == 1 ? 0 : (tasks().panels.start() + slot) / panels_per_group_;
}

Expr ConvGrid::panel_in_group(Expr slot) const {
  return tasks().panels.start() + slot - group_of(slot) * panels_per_group_;
}

Exprs ConvGrid::point_at(Expr pixel, Expr slot, Expr column) const {
  const Expr filter = group_of(slot) * filters_ + panel_in_group(slot) * tile_.columns() + column;
  return concatenated({tasks().matrix, filter}, position_in_output(pixel));
}

void ConvGrid::finish(Expr pixel, Expr slot, const std::function<Expr(Expr)>& sum) const {
  for_each_column(lowering_.code, tile_, panel_in_group(slot), filters_, [&](Expr column) {
    emit_epilogue(lowering_, stage_, point_at(pixel, slot, column), sum(column));
  });
}

void ConvGrid::multiply(const Blocking& blocking, const Factors& factors) const {
  Epilogue epilogue{
      std::bind_front(&ConvGrid::finish, this),
      finishes_in_registers(lowering_.choices, stage_, estimate(element_count(factors.right.depth)))};
  if (prefetches_results(lowering_.choices)) {
    epilogue.prefetch = [&](Expr pixel, Expr slot, int64_t column) {
      prefetch_epilogue(lowering_, stage_, point_at(pixel, slot, column));
    };
  }
  emit_product(lowering_.code, lowering_.target,
               {tile_, pixels(), tasks().panels.length(), blocking.is_row_by_row, factors, epilogue});
}

}  // namespace ingot
