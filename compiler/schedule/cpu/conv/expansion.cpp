#include "compiler/schedule/cpu/conv/expansion.hpp"

#include <algorithm>

#include "compiler/ir/loop/long_sums.hpp"
#include "compiler/schedule/cpu/conv/conv_grid.hpp"
#include "compiler/schedule/cpu/conv/taps.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/target/fleet.hpp"

namespace ingot {

Expansion::Expansion(Lowering& lowering, const Target& target, const Stage& stage, ValueId result)
    : lowering_(lowering), stage_(stage), result_(result) {
  const Node& conv = stage.root();
  if (is_pointwise(lowering.graph, conv)) matrices_.emplace(lowering.graph, stage, true);
  filters_ = matrices_ ? right_operand(*matrices_, 0) : filters_of(lowering.graph, conv);
  if (is_integer_product(conv)) integers_.emplace(lowering, conv, filters_, 0, estimate(matrices_->rows));
  tile_ = integers_ ? integers_->blocking().tile : float_tile(with_one_strip(target));
}

Tile Expansion::float_tile(const Target& target) const {
  const int64_t channels = estimate(filters_.columns);
  // After so few steps an activation takes most of the time, and only two vectors can be interleaved.
  const bool takes_pair = !has_short_epilogue(stage_) && estimate(element_count(filters_.depth)) <= 64;
  const Tile usual = choose_tile(target, most_rows_per_task,
                                 takes_pair ? std::min(channels, int64_t{2} * target.lanes) : channels);
  return tuned_tile(lowering_.choices, "tile", target, most_rows_per_task, channels, usual);
}

std::function<Expr(Expr)> Expansion::tabulate(Expr rows, Expr limit,
                                              const std::function<Expr(const Exprs&)>& pixel_of) {
  Code& code = lowering_.code;
  const Shape extents = concatenated({rows}, part_of(pixels_, 1));
  if (matrices_ && static_sizes(part_of(pixels_, 1)))
    return
        [=, &code](Expr row) { return code.let_index("pixel", pixel_of(position_in(extents, row)), limit); };
  const Buffer table = code.buffer("pixels", DType::index, left_.rows.size, Scope::scratch);
  code.unless_staged(left_.key, [&] {
    code.loops("i", extents, [&](const Exprs& i) { code.store(table[flatten(i, extents)], pixel_of(i)); });
  });
  return [&code, table, limit](Expr row) { return code.let_index("pixel", table[row], limit); };
}

void Expansion::prepare(const Band& band, Expr image, Expr skipped, Expr key) {
  const Expr top = band.corner()[0];
  const IndexRange rows =
      clipped(lowering_.code, {top + skipped, top + band.height()}, pixels_[0], pixels_[0]);
  const Expr row_pixels = element_count(part_of(pixels_, 1));
  image_ = image;
  first_row_ = rows.first;
  left_ = {{rows.count() * row_pixels, band.most_height() * row_pixels}, key};
  pixel_in_band_ = tabulate(rows.count(), band.spare_pixel() + 1, [this, band](Exprs position) {
    position[0] = position[0] + first_row_;
    Exprs coordinates = band.corner();
    for (size_t axis = 0; axis < position.size(); ++axis)
      coordinates[axis] = position[axis] - coordinates[axis];
    return select(band.reaches(position), band.pixel_at(coordinates), band.spare_pixel());
  });
  if (!matrices_) {
    left_.at = windows_of(rows.count(), band.most_height());
    return;
  }
  const MatrixPart part{.first_row = (image * pixels_[0] + first_row_) * row_pixels};
  if (integers_) {
    left_ = integers_->staged(left_.rows, key, left_elements(*matrices_, part));
  } else {
    left_.at = left_operand(lowering_, *matrices_, part, left_.rows, key);
  }
}

LeftOperand Expansion::windows_of(Expr rows, Expr most_rows) {
  const Node& conv = stage_.root();
  Box box{{pixels_[0], most_rows}};
  for (const Expr size : part_of(pixels_, 1)) box.push_back({size, size});
  const Expr channels = filters_.depth.back();
  Band input(lowering_, conv, box, channels, has_planar_input(lowering_.graph, conv));
  input.move_to(first_row_, rows);
  lowering_.code.unless_staged(left_.key, [&] { input.fill(image_, 0, channels); });
  const Exprs origin(pixels_.size(), 0);
  const auto corner = tabulate(rows, input.spare_pixel(),
                               [=](const Exprs& position) { return input.pixel_under(position, origin); });
  return [=](Expr row, Expr, const Exprs& k) {
    return input.in_pixel(k.back(), corner(row) + input.pixel_under(origin, k));
  };
}

void Expansion::emit(const Band& band, Expr block) const {
  Code& code = lowering_.code;
  const Finish finish = [&](Expr row, Expr, const auto& sum) {
    Exprs position = position_in(pixels_, row);
    position[0] = position[0] + first_row_;
    const Expr pixel = pixel_in_band_(row);
    for_each_column(code, tile_, block, filters_.columns, [&](Expr column) {
      emit_epilogue(lowering_, stage_, concatenated({image_, block * tile_.columns() + column}, position),
                    sum(column), {result_, band.in_pixel(column, pixel)});
    });
  };
  if (integers_)
    return integers_->emit(left_, {ceil_div(filters_.columns, tile_.columns()), 1, block}, block, finish);
  const Factors factors{micro_kernel_for(lowering_.target, DType::float32), left_.at,
                        Panels(lowering_, filters_, tile_, 1).supply(block, 1, block)};
  if (has_short_epilogue(stage_)) {
    const Epilogue epilogue{
        finish, finishes_in_registers(lowering_.choices, stage_, estimate(element_count(filters_.depth)))};
    return emit_product(code, lowering_.target,
                        {.tile = tile_, .rows = left_.rows, .terms = factors, .result = epilogue});
  }
  // A long epilogue is slow to start, so it takes a stretch of many tiles at once.
  const int64_t stretch = int64_t{16} * tile_.rows;
  const Buffer sums = code.buffer("sums", DType::float32, stretch * tile_.columns(), Scope::scratch);
  for_each_block(code, left_.rows.length(), stretch, [&](Expr first, Expr count) {
    Factors some = factors;
    some.left = [&](Expr row, Expr panel, const Exprs& k) { return left_.at(first + row, panel, k); };
    const RowPlace place = [&](Expr row, Expr) { return sums[row * tile_.columns()]; };
    emit_product(code, lowering_.target,
                 {.tile = tile_, .rows = {count, stretch}, .terms = some, .result = place});
    code.loop("pixel", count, [&](Expr row) {
      finish(first + row, 0, [&](Expr column) { return sums[row * tile_.columns() + column]; });
    });
  });
}

}  // namespace ingot
